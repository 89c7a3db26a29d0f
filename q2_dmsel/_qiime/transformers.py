"""How the plugin's artifacts are made from Python objects, and viewed as them."""

from collections.abc import Callable

import pandas as pd
import qiime2
from qiime2.plugin import Plugin

from .._io.exports import write_tsv
from .._results.posterior import Posterior, load
from . import formats, wide

_METADATA_VIEWS = {
    formats.DMSelSelectionFormat: wide.selection_by_feature,
    formats.DMSelPredictionsFormat: wide.predictions_by_sample,
    formats.DMSelScoresFormat: wide.numbered_rows,
    formats.DMSelTruthFormat: wide.truth_by_feature,
}


def register_transformers(plugin: Plugin) -> None:
    @plugin.register_transformer
    def save_posterior(posterior: Posterior) -> formats.DMSelPosteriorFormat:
        file = formats.DMSelPosteriorFormat()
        posterior.save(str(file))
        return file

    @plugin.register_transformer
    def load_posterior(file: formats.DMSelPosteriorFormat) -> Posterior:
        return load(str(file))

    @plugin.register_transformer
    def save_variables(metadata: qiime2.Metadata) -> formats.DMSelVariablesFormat:
        file = formats.DMSelVariablesFormat()
        metadata.save(str(file))
        return file

    @plugin.register_transformer
    def load_variables(file: formats.DMSelVariablesFormat) -> qiime2.Metadata:
        return qiime2.Metadata.load(str(file))

    for result_format, widen in _METADATA_VIEWS.items():
        _register_result(plugin, result_format, widen)


def _register_result(
    plugin: Plugin, result_format: type[formats.ResultFormat], widen: Callable[[pd.DataFrame], pd.DataFrame]
) -> None:
    def write(table: pd.DataFrame) -> formats.ResultFormat:
        file = result_format()
        write_tsv(table, str(file))
        return file

    def read(file: formats.ResultFormat) -> pd.DataFrame:
        return file.frame()

    def as_metadata(file: formats.ResultFormat) -> qiime2.Metadata:
        return qiime2.Metadata(widen(file.frame()))

    # The framework tells transformers apart by their annotations.
    write.__annotations__["return"] = read.__annotations__["file"] = as_metadata.__annotations__["file"] = result_format
    for transformer in (write, read, as_metadata):
        plugin.register_transformer(transformer)

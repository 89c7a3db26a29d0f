"""Semantic types, and the formats that hold them. The files are those that the `dmsel` command writes."""

from typing import ClassVar

import h5py
import pandas as pd
from q2_types.feature_data import FeatureData
from q2_types.sample_data import SampleData
from qiime2.metadata import Metadata, MetadataFileError
from qiime2.plugin import SemanticType, ValidationError, model

from .._errors import InputError, listing
from .._io.exports import as_written
from .._io.store import FILENAME
from .._results.posterior import load
from .._results.selection import select_associations
from .._results.wording import overview

DMSelPosterior = SemanticType("DMSelPosterior")
DMSelSelection = SemanticType("DMSelSelection", variant_of=FeatureData.field["type"])
DMSelPredictions = SemanticType("DMSelPredictions", variant_of=SampleData.field["type"])
DMSelScores = SemanticType("DMSelScores")
DMSelVariables = SemanticType("DMSelVariables", variant_of=SampleData.field["type"])
DMSelTruth = SemanticType("DMSelTruth", variant_of=FeatureData.field["type"])


class DMSelPosteriorFormat(model.BinaryFileFormat):
    """The HDF5 store of a fit."""

    def _validate_(self, level: str) -> None:
        if not h5py.is_hdf5(str(self)):  # `load` would also take a .qza
            raise ValidationError("It is not an HDF5 file. Give the output of `dmsel fit` or `dmsel fit-outcome`.")
        try:
            posterior = load(str(self))
            _check_shares(select_associations(posterior), ["probability"])
            if level == "max":
                overview(posterior)
                for name in list(posterior.groups):  # reading a group verifies its checksums
                    posterior.group(name)
                    del posterior.groups[name]
        except InputError as error:
            raise ValidationError(str(error)) from error
        except (LookupError, TypeError, ValueError) as error:
            raise ValidationError(f"The store lacks a part, or its parts do not fit together: {error!r}.") from error


class ResultFormat(model.TextFileFormat):
    """A result table as TSV. It may have more columns than those that a subclass names."""

    key: ClassVar[tuple[str, ...]]  # text that identifies a row
    texts: ClassVar[tuple[str, ...]] = ()
    numbers: ClassVar[tuple[str, ...]] = ()
    shares: ClassVar[tuple[str, ...]] = ()
    flags: ClassVar[tuple[str, ...]] = ()

    def frame(self, rows: int | None = None) -> pd.DataFrame:
        """Read the table. IDs such as 007 and NA stay text."""
        texts = dict.fromkeys(self.key + self.texts, str)
        table = pd.read_csv(
            str(self), sep="\t", dtype=texts, keep_default_na=False, na_values=[""], nrows=rows, low_memory=False
        )
        for name in table.columns[[dtype.kind == "O" for dtype in table.dtypes]]:
            cells = table[name].fillna("").astype(str)
            table[name] = cells.map({cell: as_written(cell) for cell in cells.unique()})
        return table

    def _validate_(self, level: str) -> None:
        try:
            table = self.frame(1000 if level == "min" else None)
        except ValueError as error:
            raise ValidationError(f"It is not a tab-separated table: {error}") from error
        required = self.key + self.texts + self.numbers + self.shares + self.flags
        if absent := [name for name in required if name not in table]:
            raise ValidationError(f"It lacks the columns {listing(absent)}.")
        if table.empty:
            raise ValidationError("It has no rows.")
        for names, kinds, content in (
            (self.numbers + self.shares, "iuf", "numbers"),
            (self.flags, "b", "True or False"),
        ):
            if wrong := [name for name in names if table[name].dtype.kind not in kinds]:
                raise ValidationError(f"The column {wrong[0]!r} must hold only {content}.")
        _check_shares(table, list(self.shares))
        if (table[self.key[0]] == "").any():
            raise ValidationError(f"A row has no {self.key[0]}.")
        if len(repeated := table.loc[table.duplicated(list(self.key)), list(self.key)]):
            raise ValidationError(f"There is more than one row for {listing(list(filter(None, repeated.iloc[0])))}.")


class DMSelSelectionFormat(ResultFormat):
    """A row for each feature and contrast."""

    key = ("feature_id", "term", "contrast")
    texts = ("taxon",)
    numbers = ("direction", "effect", "effect_low", "effect_high")
    shares = ("probability", "q_value")
    flags = ("selected", "settled")


class DMSelPredictionsFormat(ResultFormat):
    """A row for each sample and outcome."""

    key = ("sample_id", "term")
    numbers = ("prediction", "prediction_low", "prediction_high", "observed")


class DMSelScoresFormat(ResultFormat):
    """A row for each cross-validated outcome."""

    key = ("term",)
    texts = ("measure",)
    numbers = ("score", "baseline", "samples", "folds")


class DMSelTruthFormat(ResultFormat):
    """A row for each feature and term of a simulated study."""

    key = ("feature_id", "term")
    numbers = ("effect",)
    flags = ("associated",)


class DMSelVariablesFormat(model.TextFileFormat):
    """The metadata of a simulated study."""

    def _validate_(self, level: str) -> None:
        try:
            Metadata.load(str(self))
        except MetadataFileError as error:
            raise ValidationError(str(error)) from error


def _check_shares(table: pd.DataFrame, names: list[str]) -> None:
    for name in names:
        if not table[name].between(0, 1).all():
            raise ValidationError(f"Every {name} must be between 0 and 1.")


DMSelPosteriorDirFmt = model.SingleFileDirectoryFormat("DMSelPosteriorDirFmt", FILENAME, DMSelPosteriorFormat)
DMSelSelectionDirFmt = model.SingleFileDirectoryFormat("DMSelSelectionDirFmt", "selection.tsv", DMSelSelectionFormat)
DMSelPredictionsDirFmt = model.SingleFileDirectoryFormat(
    "DMSelPredictionsDirFmt", "predictions.tsv", DMSelPredictionsFormat
)
DMSelScoresDirFmt = model.SingleFileDirectoryFormat("DMSelScoresDirFmt", "scores.tsv", DMSelScoresFormat)
DMSelTruthDirFmt = model.SingleFileDirectoryFormat("DMSelTruthDirFmt", "truth.tsv", DMSelTruthFormat)
DMSelVariablesDirFmt = model.SingleFileDirectoryFormat("DMSelVariablesDirFmt", "metadata.tsv", DMSelVariablesFormat)

TYPES = [DMSelPosterior, DMSelSelection, DMSelPredictions, DMSelScores, DMSelTruth, DMSelVariables]
ARTIFACT_CLASSES = [
    (DMSelPosterior, DMSelPosteriorDirFmt),
    (FeatureData[DMSelSelection], DMSelSelectionDirFmt),
    (SampleData[DMSelPredictions], DMSelPredictionsDirFmt),
    (DMSelScores, DMSelScoresDirFmt),
    (FeatureData[DMSelTruth], DMSelTruthDirFmt),
    (SampleData[DMSelVariables], DMSelVariablesDirFmt),
]

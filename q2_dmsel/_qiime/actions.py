"""The plugin's methods, visualizer and pipelines. Only what QIIME 2 adds to an action is written here."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import biom
import pandas as pd
from q2_types.feature_data import Differential, FeatureData
from q2_types.feature_table import BIOMV210Format, FeatureTable, Frequency, RelativeFrequency
from q2_types.sample_data import SampleData
from q2_types.tree import NewickFormat
from qiime2 import Metadata
from qiime2.core import exceptions
from qiime2.plugin import Bool, Choices, Citations, Plugin, TypeMap, Visualization

import q2_dmsel as dmsel

from .._errors import InputError, listing
from .._io.tables import load_table
from .._io.trees import read_tree
from .._results.posterior import Posterior
from .._results.wording import agreement
from .._sampling.progress import is_watched
from .._signature import Action, File
from . import formats, pages, wide
from .examples import EXAMPLES
from .signatures import annotated, call, declare, exposed, named_function


class Output(NamedTuple):
    name: str
    type: Any
    view: Any
    help: str


_POSTERIOR = Output("posterior", formats.DMSelPosterior, Posterior, "The draws, the prepared data and the options.")
_SELECTION = Output(
    "selection",
    FeatureData[formats.DMSelSelection],
    pd.DataFrame,
    "Every association, selected or not. As metadata it has a row per feature: filter with \"selected='True'\".",
)
_DIFFERENTIALS = Output(
    "differentials", FeatureData[Differential], pd.DataFrame, "Each effect times its probability, for ranking features."
)
_PREDICTIONS = Output(
    "predictions", SampleData[formats.DMSelPredictions], pd.DataFrame, "Predictions with intervals; usable as metadata."
)
_SIMULATION = [
    Output("table", FeatureTable[Frequency], biom.Table, "The simulated counts."),
    Output(
        "metadata", SampleData[formats.DMSelVariables], Metadata, "The covariates or the outcome; usable as metadata."
    ),
    Output("truth", FeatureData[formats.DMSelTruth], pd.DataFrame, "The true effects; usable as metadata."),
]
_REPORT = Output("visualization", Visualization, None, "The report.")
# The one warning that the command line shows without --verbose. Older frameworks have none.
_ALWAYS_SHOWN = getattr(exceptions, "RachisWarning", None)
_ANY_ABUNDANCES = {"table": FeatureTable[Frequency | RelativeFrequency]}


def register_actions(plugin: Plugin, citations: Citations) -> None:
    counts, outcomes, fdr = ([citations[key]] for key in ("wadsworth2017", "verster2022", "newton2004"))
    per_sample, held_out = TypeMap(
        {Bool % Choices(False): formats.DMSelScores, Bool % Choices(True): _PREDICTIONS.type}
    )
    scores = Output("scores", held_out, pd.DataFrame, "The scores, or each sample's predictions; usable as metadata.")

    _method(plugin, dmsel.fit, [_POSTERIOR], counts, finish=_logged)
    _method(plugin, dmsel.fit_outcome, [_POSTERIOR], outcomes, finish=_logged, **_ANY_ABUNDANCES)
    _method(plugin, dmsel.extend, [_POSTERIOR._replace(name="extended_posterior")], [], finish=_logged)
    _method(plugin, dmsel.select, [_SELECTION, _DIFFERENTIALS], fdr, finish=_with_differentials)
    _method(plugin, dmsel.predict, [_PREDICTIONS], [], **_ANY_ABUNDANCES)
    _method(plugin, dmsel.cross_validate, [scores], outcomes, per_sample=per_sample, **_ANY_ABUNDANCES)
    _method(plugin, dmsel.calibrate, [_POSTERIOR._replace(name="calibrated_posterior")], [], finish=_logged)
    _method(plugin, dmsel.simulate, _SIMULATION, counts + outcomes, finish=_with_metadata)
    _visualizer(plugin, dmsel.summarize, pages.write_report, fdr)
    _visualizer(plugin, dmsel.power, pages.write_power, [], **_ANY_ABUNDANCES)
    _pipeline(plugin, "analyze", dmsel.fit, counts + fdr)
    _pipeline(plugin, "analyze_outcome", dmsel.fit_outcome, outcomes + fdr, **_ANY_ABUNDANCES)


def _logged(posterior: Posterior) -> Posterior:
    """Put the closing summary in the log of a `--verbose` run. On a terminal the action has shown it already."""
    if not is_watched():
        print(posterior)
    if _ALWAYS_SHOWN and not posterior.converged:
        warnings.warn(agreement(posterior), _ALWAYS_SHOWN, stacklevel=1)
    return posterior


def _with_differentials(selection: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    return selection, wide.differentials(selection)


def _with_metadata(simulation: dmsel.Simulation) -> tuple[biom.Table, Metadata, pd.DataFrame]:
    return simulation.table, Metadata(wide.sample_variables(simulation.metadata)), simulation.truth


def _method(
    plugin: Plugin,
    action: Action[Any],
    outputs: list[Output],
    citations: list[Any],
    finish: Callable[[Any], Any] = lambda result: result,
    **types: Any,
) -> None:
    def run(**values: Any) -> Any:
        return finish(call(action, values))

    options, views = exposed(action), tuple(output.view for output in outputs)
    plugin.methods.register_function(
        function=annotated(named_function(action.__name__, run, options), options, views),
        **declare(options, types),
        **_declare_outputs(outputs),
        **_describe(action.__name__, action.description, citations),
    )


def _visualizer(
    plugin: Plugin,
    action: Action[Any],
    write: Callable[[Path, dict[str, Any]], None],
    citations: list[Any],
    **types: Any,
) -> None:
    def run(output_dir: str, **values: Any) -> None:
        write(Path(output_dir), values)

    options = exposed(action)
    plugin.visualizers.register_function(
        function=annotated(named_function(action.__name__, run, options, first="output_dir"), options, None),
        **declare(options, types),
        **_describe(action.__name__, action.description, citations),
    )


def _pipeline(plugin: Plugin, name: str, fit: Action[Any], citations: list[Any], **types: Any) -> None:
    def run(ctx: Any, **values: Any) -> tuple[Any, ...]:
        def step(action: Action[Any]) -> Any:
            given = {option.name: values[option.name] for option in exposed(action)}
            return ctx.get_action("dmsel", action.__name__)(**given)

        if values["tree"] is not None:
            _check_tree(values["tree"].view(NewickFormat), values["table"].view(BIOMV210Format))
        (values["posterior"],) = step(fit)
        return values["posterior"], *step(dmsel.select), *step(dmsel.summarize)

    options = [option for option in exposed(fit, dmsel.select, dmsel.summarize) if option.marker != File("posterior")]
    title, _, details = fit.description.partition("\n\n")
    steps = f"Runs {fit.__name__.replace('_', '-')}, select and summarize."
    plugin.pipelines.register_function(
        function=named_function(name, run, options, first="ctx"),
        **declare(options, types),
        **_declare_outputs([_POSTERIOR, _SELECTION, _DIFFERENTIALS, _REPORT]),
        **_describe(name, f"{title.rstrip('.')}, and report it.\n\n{steps} {details}", citations),
    )


def _check_tree(tree: NewickFormat, table: BIOMV210Format) -> None:
    """Refuse a foreign tree before sampling: a pipeline that fails in its last step keeps nothing."""
    tips = [str(tip.name) for tip in read_tree(str(tree)).tips()]
    features = load_table(str(table)).feature_ids
    if set(tips).isdisjoint(features + [name.replace(" ", "_") for name in features]):
        raise InputError(f"No tip of the tree ({listing(tips, 3)}) is a feature of the table ({listing(features, 3)}).")


def _declare_outputs(outputs: list[Output]) -> dict[str, Any]:
    return {
        "outputs": [(output.name, output.type) for output in outputs],
        "output_descriptions": {output.name: output.help for output in outputs},
    }


def _describe(name: str, description: str, citations: list[Any]) -> dict[str, Any]:
    title, _, details = description.partition("\n\n")
    examples = {example.__name__: example for example in EXAMPLES[name]}
    return {"name": title, "description": " ".join(details.split()), "citations": citations, "examples": examples}

"""The entry point that QIIME 2 loads."""

from qiime2.plugin import Citations, Plugin

import q2_dmsel

from ._qiime import formats
from ._qiime.actions import register_actions
from ._qiime.transformers import register_transformers

citations = Citations.load("citations.bib", package="q2_dmsel")

plugin = Plugin(
    name="dmsel",
    version=q2_dmsel.__version__,
    website="",
    package="q2_dmsel",
    short_description=q2_dmsel.__doc__,
    description=(
        "Finds which covariates go with which taxa, and which taxa go with a measurement, with the posterior "
        "probability of each association and a Bayesian false discovery rate."
    ),
    citations=[citations["wadsworth2017"], citations["verster2022"]],
)

plugin.register_semantic_types(*formats.TYPES)
for artifact_class, directory_format in formats.ARTIFACT_CLASSES:
    plugin.register_formats(directory_format.file.format, directory_format)
    plugin.register_semantic_type_to_format(artifact_class, directory_format)
register_transformers(plugin)
register_actions(plugin, citations)

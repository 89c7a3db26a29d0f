"""The report as one HTML page, with its styles, script, figures and tables inside."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from .._version import __version__
from .answer import headline
from .digest import Digest
from .sections import SECTIONS


def render(digest: Digest) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["commands"] = _mark_commands
    sections = [section for build in SECTIONS if (section := build(digest)).blocks]
    return environment.get_template("report.html").render(
        headline=headline(digest), sections=sections, model=digest.posterior.model, version=__version__
    )


def _mark_commands(text: str) -> Markup:
    """Escape a sentence, and set the commands that it names in backticks as code."""
    return Markup(re.sub(r"`([a-z_. -]+)`", r"<code>\1</code>", str(escape(text))))

"""Show me."""

from typing import Annotated

from .._options import Cut, FilePath, PosteriorSource, TreeSource
from .._signature import Action, File


@Action
def summarize(
    posterior: PosteriorSource, output: Annotated[FilePath, File("output")], cut: Cut, *, tree: TreeSource = None
) -> None:
    """Write a report of a fit.

    The report is one HTML file that works offline. It gives the answer in plain words, figures and tables to
    download, checks of the model and the sampler, everything that was dropped, and a methods paragraph.

    Parameters
    ----------
    posterior
        The result of a fit.
    output
        The HTML file to write.
    tree
        A phylogeny of the features, to order the map of associations by. The default order is the taxonomy's.

    Examples
    --------
    >>> dmsel.summarize(posterior, "report.html", fdr=0.05, tree="tree.nwk")  # doctest: +SKIP
    """
    from .._io.outputs import atomic_output
    from .._report.digest import Digest
    from .._report.page import render
    from .._results.wording import warn_if_unsettled

    digest = Digest(posterior, cut, tree)
    warn_if_unsettled(digest.posterior)
    page = render(digest)
    with atomic_output(output) as partial:
        partial.write_text(page, encoding="utf-8")

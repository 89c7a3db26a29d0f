"""Phylogenies: Newick files and QIIME 2 artifacts."""

from io import StringIO
from typing import TYPE_CHECKING, Any

from .._errors import InputError
from .cells import check_names
from .files import read_file

if TYPE_CHECKING:
    import skbio


def read_tree(source: Any) -> "skbio.TreeNode":
    """Return a tree whose named tips are unique. Underscores in names are kept, as they are in feature IDs."""
    import skbio

    tree, name = source, "the tree"
    if not isinstance(source, skbio.TreeNode):
        contents = read_file(source, "tree", "tree.nwk")
        name, text = contents.name, StringIO(contents.utf8().decode(), newline=None)
        try:
            tree = skbio.io.read(text, format="newick", into=skbio.TreeNode, verify=False, convert_underscores=False)
        except skbio.io.NewickFormatError as error:
            raise InputError(f"Cannot read {name} as Newick: {str(error)[:200]}") from error
    tips = [str(tip.name) for tip in tree.tips() if tip.name is not None]
    if not tips:
        raise InputError(f"There are no named tips in {name}.")
    check_names(tips, "tip name", name)
    return tree

"""The figure functions, and the order of taxa in them."""

import dataclasses
import io
import subprocess
import sys
from itertools import combinations, pairwise

import matplotlib as mpl
import numpy as np
import pytest
import skbio
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from report_support import counts_posterior, crowded_posterior, hostile_posterior, outcome_posterior

import q2_dmsel as dmsel
from q2_dmsel import plots
from q2_dmsel._report.lineup import by_taxonomy, by_tree
from q2_dmsel._report.sheet import Sheet, fitted, text_width

FOR_OUTCOMES = {"credible_sets", "observed_against_predicted"}
OF_ANY_FIT = [name for name in plots.__all__ if name not in ("calibration", "power")]
quick = settings(max_examples=60)


def names_from_the_top(figure, prefix):
    texts = sorted(figure.texts, key=lambda text: -text.get_position()[1])
    return [text.get_text() for text in texts if text.get_text().startswith(prefix)]


def points(axes):
    return np.concatenate([line.get_xydata() for line in axes.lines if line.get_marker() in ("o", "x", "^", "v")])


def newick(text):
    return skbio.TreeNode.read(io.StringIO(text), convert_underscores=False)


def assert_text_is_inside_and_apart(figure):
    figure.draw_without_rendering()
    level = [text for text in figure.texts if text.get_rotation() % 90 == 0]
    boxes = {text: text.get_window_extent().padded(-1.5) for text in figure.texts}
    assert not [t for t, box in boxes.items() if not all(figure.bbox.contains(*corner) for corner in box.corners())]
    assert not [(a, b) for a, b in combinations(level, 2) if boxes[a].overlaps(boxes[b])]


@pytest.mark.parametrize("name", OF_ANY_FIT)
def test_each_figure_saves_with_its_text_inside_and_apart(name):
    figure = getattr(plots, name)(outcome_posterior() if name in FOR_OUTCOMES else counts_posterior())
    assert isinstance(figure, Figure) and figure.axes
    assert_text_is_inside_and_apart(figure)
    figure.savefig(stream := io.BytesIO(), format="pdf")
    assert stream.getvalue().startswith(b"%PDF")


def test_crowded_figures_stay_readable():
    posterior = crowded_posterior(features=300, terms=100, hits=400)
    for name in set(OF_ANY_FIT) - FOR_OUTCOMES:
        assert_text_is_inside_and_apart(getattr(plots, name)(posterior))


def test_effects_are_drawn_where_the_table_puts_them():
    posterior = counts_posterior()
    table = dmsel.select(posterior).query("selected")
    per_sd = table.query("term == 'dose'")["effect"].item() * posterior.study.metadata["dose"].std()
    drawn = points(plots.effects(posterior).axes[-1])[:, 0]
    assert len(drawn) == 2 and np.isclose(drawn, per_sd).any()
    assert np.isin(drawn, table.query("term == 'group'")["effect"]).any()


def test_raw_data_are_the_samples():
    study = counts_posterior().study
    figure = plots.raw_data(counts_posterior())
    panel = figure.axes[[text.get_text() for text in figure.texts if "Genus" in text.get_text()].index("Genus0")]
    assert np.allclose(points(panel), np.c_[study.metadata["dose"], np.log10(study.counts[:, 0] / study.depths)])


def test_the_curve_of_discoveries_agrees_with_select():
    posterior = crowded_posterior(features=40, terms=5, hits=30)
    curve = plots.discoveries(posterior).axes[0].lines[0].get_xydata()[::20]
    with pytest.warns(dmsel.UnsettledWarning):
        assert [dmsel.select(posterior, fdr=fdr)["selected"].sum() for fdr in curve[:, 0]] == list(curve[:, 1])
    assert len(set(curve[:, 1])) > 2


def test_the_map_follows_the_taxonomy_or_the_tree():
    def order(**options):
        figure = plots.association_map(counts_posterior(), threshold=0, **options)
        return "".join(name[5] for name in names_from_the_top(figure, "Genus"))

    assert order() == "04261537"
    assert order(tree=newick("((f0007,other),((f0001,f0005),(f0003,(f0000,f0002))));")) == "71530246"


def test_a_sum_of_features_is_placed_by_its_members():
    study = dataclasses.replace(
        counts_posterior().study, feature_ids=["one", "two", "x y"], feature_groups={"one": ["d", "e"], "two": ["a"]}
    )
    assert list(by_tree(study, newick("((a,x_y),(d,e));")).features) == [1, 2, 0]


@quick
@given(st.recursive(st.just(None), lambda nodes: st.lists(nodes, min_size=1, max_size=3), max_leaves=14), st.data())
def test_pruning_keeps_the_depth_of_each_common_ancestor(shape, data):
    def grow(children):
        return skbio.TreeNode(children=[grow(child) for child in children or []])

    tree = grow([shape, None])
    tips = list(tree.tips())
    for number, tip in enumerate(tips):
        tip.name = f"t{number}"
    kept = sorted(data.draw(st.sets(st.integers(0, len(tips) - 1), min_size=2)))
    study = dataclasses.replace(counts_posterior().study, feature_ids=[tip.name for tip in tips])
    lineup = by_tree(study, tree).among(np.array(kept))
    shared = [set(map(id, tips[a].ancestors())) & set(map(id, tips[b].ancestors())) for a, b in pairwise(kept)]
    assert list(lineup.features) == kept
    assert list(lineup.forks) == [len(ancestors) - 1 for ancestors in shared]
    assert sorted(y for _, (x, y) in lineup.branches() if x == 1) == list(range(len(kept)))


def test_branches_join_relatives_first():
    study = dataclasses.replace(counts_posterior().study, lineages=["a; b; c", "", "a; x", "a; b; d"])
    lineup = by_taxonomy(study)
    assert list(lineup.features) == [0, 3, 2, 1]
    assert {(start, end) for start, end in lineup.branches() if start[0] == end[0]} == {
        ((0.5, 0), (0.5, 1)),
        ((0, 0.5), (0, 2)),
    }


@quick
@given(st.text(max_size=80), st.floats(0.3, 3))
def test_any_name_fits_its_room_and_gives_valid_svg(text, room):
    from xml.etree import ElementTree

    assert text_width(fitted(text, room)) <= room + 1e-6
    sheet = Sheet(1)
    sheet.write(0, 0.5, text, room)
    drawn = "".join(ElementTree.fromstring(sheet.to_svg()).find("{*}g").itertext())
    assert drawn.strip() == fitted(text, room).strip()


@pytest.mark.filterwarnings("ignore:Glyph")
def test_names_are_never_mathematics_and_the_users_settings_stay():
    with mpl.rc_context({"font.size": 30, "text.parse_math": True}):
        before = mpl.rcParams.copy()
        for draw in (plots.effects, plots.raw_data, plots.association_map):
            draw(hostile_posterior(), threshold=0).savefig(io.BytesIO(), format="png")
        assert dict.items(mpl.rcParams) == dict.items(before)


def test_a_figure_that_the_posterior_cannot_give_is_refused():
    with pytest.raises(dmsel.InputError, match="no credible sets"):
        plots.credible_sets(counts_posterior())
    with pytest.raises(dmsel.InputError, match="no fitted outcomes"):
        plots.observed_against_predicted(counts_posterior())
    with pytest.raises(dmsel.InputError, match="no predictive check"):
        plots.predictive_check(outcome_posterior())
    with pytest.raises(dmsel.InputError, match="fdr must be"):
        plots.effects(counts_posterior(), fdr=5)


def test_pyplot_is_never_imported(tmp_path):
    counts_posterior().save(tmp_path / "posterior.h5")
    script = (
        "import sys, q2_dmsel as dmsel; dmsel.summarize('posterior.h5', 'report.html');"
        "dmsel.plots.effects('posterior.h5').savefig('effects.png'); sys.exit('matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0

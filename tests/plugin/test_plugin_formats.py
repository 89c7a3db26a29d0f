"""What the plugin's formats refuse, and what its artifacts look like as Metadata."""

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plugin_support import QUICK, actions, qiime2
from qiime2.plugin import ValidationError
from support import small_study

import q2_dmsel as dmsel

SELECTION = "FeatureData[DMSelSelection]"


@pytest.fixture(scope="module")
def posterior():
    return dmsel.fit(*small_study(), "dose + group", **QUICK)


@pytest.fixture
def store(posterior, tmp_path):
    posterior.save(tmp_path / "any-name.h5")
    return tmp_path / "any-name.h5"


def imported(kind, source):
    artifact = qiime2.Artifact.import_data(kind, source if isinstance(source, pd.DataFrame) else str(source))
    artifact.validate("max")
    return artifact


def selection_of(features, terms, chosen=()):
    table = pd.MultiIndex.from_product([features, terms], names=["feature_id", "term"]).to_frame(index=False)
    selected = np.array([pair in chosen for pair in zip(table["feature_id"], table["term"])])
    return table.assign(
        contrast="",
        taxon=table["feature_id"],
        probability=np.where(selected, 0.9, 0.1),
        q_value=np.where(selected, 0.1, 0.8),
        selected=selected,
        direction=1,
        effect=2.0,
        effect_low=1.0,
        effect_high=3.0,
        settled=True,
    )


def test_the_files_of_the_dmsel_command_can_be_imported(posterior, store, tmp_path):
    expected = dmsel.select(posterior, output=tmp_path / "selection.tsv")
    made = actions()["select"](imported("DMSelPosterior", store)).selection
    pd.testing.assert_frame_equal(
        made.view(pd.DataFrame), imported(SELECTION, tmp_path / "selection.tsv").view(pd.DataFrame)
    )
    assert made.view(qiime2.Metadata).get_ids("selected='True'") == set(expected.query("selected")["feature_id"])


def edited(change):
    def damage(path):
        with h5py.File(path, "r+") as file:
            change(file)

    return damage


def flip_bytes_in_the_draws(path):
    with h5py.File(path) as file:
        start = file["posterior/effect"].id.get_chunk_info(0).byte_offset
    data = bytearray(path.read_bytes())
    data[start + 20] ^= 0xFF
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_text("feature\tcount\n"), "not an HDF5 file"),
        (lambda path: path.write_bytes(path.read_bytes()[:-2000]), "damaged or incomplete"),
        (lambda path: h5py.File(path, "w").close(), "not a q2-dmsel posterior"),
        (lambda path: path.write_bytes(_as_qza(path)), "not an HDF5 file"),
        (edited(lambda file: file.attrs.modify("format_version", 99)), "Upgrade q2-dmsel"),
        (edited(lambda file: file.pop("study")), "damaged or incomplete"),
        (edited(lambda file: file.pop("associations/probability")), "lacks a part"),
        (edited(lambda file: file["associations/probability"].__setitem__((0, 0), 1.5)), "between 0 and 1"),
        (flip_bytes_in_the_draws, "damaged or incomplete"),
    ],
)
def test_a_bad_store_is_refused(store, damage, message):
    damage(store)
    with pytest.raises(ValidationError, match=message):
        imported("DMSelPosterior", store)


def _as_qza(path):
    imported("DMSelPosterior", path).save(str(path.with_suffix(".qza")))
    return path.with_suffix(".qza").read_bytes()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="q_value"), "lacks the columns 'q_value'"),
        (lambda table: table[:0], "no rows"),
        (lambda table: table.assign(effect="large"), "'effect' must hold only numbers"),
        (lambda table: table.assign(selected="yes"), "'selected' must hold only True or False"),
        (lambda table: table.assign(probability=-0.1), "between 0 and 1"),
        (lambda table: table.assign(feature_id=""), "no feature_id"),
        (lambda table: pd.concat([table, table[:1]]), "more than one row for 'a', 'dose'"),
        (lambda table: table.iloc[:0, :0], "not a tab-separated table"),
    ],
)
def test_a_bad_selection_is_refused(tmp_path, change, message):
    change(selection_of(["a", "b"], ["dose"])).to_csv(tmp_path / "selection.tsv", sep="\t", index=False)
    with pytest.raises(ValidationError, match=message):
        imported(SELECTION, tmp_path / "selection.tsv")


@settings(max_examples=8)
@given(st.data())
def test_where_finds_the_selected_features_whatever_the_names(data):
    features = ["007", "7", "1e3", "NA", "-x", "=1+1", 'say "a"', "k__A;g__[B]", "μ"]
    terms = ["pH", "ph", "fat [g]", "a:b", "+x", "id"]
    chosen = data.draw(st.sets(st.tuples(st.sampled_from(features), st.sampled_from(terms))))
    view = imported(SELECTION, selection_of(features, terms, chosen)).view(qiime2.Metadata)
    assert set(view.ids) == set(features)
    assert view.get_ids("selected='True'") == {feature for feature, _ in chosen}
    for term, label in (("fat [g]", "fat (g)"), ("+x", "+x")):
        assert view.get_ids(f"[{label} probability] > 0.5") == {feature for feature, own in chosen if own == term}


def test_where_works_with_more_terms_than_sqlite_has_columns():
    terms = [f"m{number}" for number in range(500)]
    view = imported(SELECTION, selection_of(["a", "b"], terms, {("b", "m499")})).view(qiime2.Metadata)
    assert view.get_ids("[m499 selected]='True'") == view.get_ids("selected_terms='m499'") == {"b"}

import contextlib
import gzip

import biom
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from input_examples import FEATURES, LINEAGES, SAMPLES, assert_same, counts, metadata, prepare, write

from q2_dmsel._design.formula import parse_formula
from q2_dmsel._errors import InputError
from q2_dmsel._io.metadata import read_metadata
from q2_dmsel._io.numbers import parse_number
from q2_dmsel._io.tables import read_table

words = st.text("ab01.-_ ,;:\"'é©菌=<$", min_size=1, max_size=6).map(str.strip).filter(bool)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@st.composite
def saved(draw, frame):
    """The bytes of a frame, as some program might save it."""
    sep = draw(st.sampled_from("\t,;"))
    text = frame.to_csv(
        sep=sep,
        decimal="," if sep == ";" else ".",
        lineterminator=draw(st.sampled_from(["\n", "\r\n", "\r"])),
        quoting=draw(st.sampled_from([0, 1])),
    )
    title = draw(st.sampled_from(["", "# a remark\n", "My study\n\n"]))
    data = (title + text).encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))
    return gzip.compress(data) if draw(st.booleans()) else data


@given(st.data(), st.lists(words, min_size=2, max_size=6, unique=True), st.integers(2, 6), st.booleans())
def test_tables_survive_saving(folder, data, samples, features, samples_in_rows):
    cells = st.lists(st.integers(0, 10**9) | st.just(0), min_size=features, max_size=features)
    values = data.draw(st.lists(cells, min_size=len(samples), max_size=len(samples)))
    frame = pd.DataFrame(values, samples, [f"taxon {number}" for number in range(features)])
    read = read_table(write(folder, data.draw(saved(frame if samples_in_rows else frame.T))), samples)
    assert (read.sample_ids, read.feature_ids, read.dense().tolist()) == (samples, list(frame.columns), values)


@given(st.data(), st.lists(words, min_size=2, max_size=6, unique=True), st.lists(words, min_size=1, unique=True))
def test_metadata_survives_saving(folder, data, ids, names):
    cells = st.lists(words | st.just(""), min_size=len(ids), max_size=len(ids))
    columns = {name: data.draw(cells) for name in names}
    read = read_metadata(write(folder, data.draw(saved(pd.DataFrame(columns, pd.Index(ids, name="sample-id"))))))
    assert read.ids == ids
    assert {name: column.texts() for name, column in read.columns.items()} == columns


@given(st.floats(-1e12, 1e12), st.integers(0, 6), st.sampled_from([",.", ".,", " ,", "'."]))
def test_numbers_in_any_locale(number, digits, marks):
    text = f"{number:,.{digits}f}".translate(str.maketrans(",.", marks))
    assert parse_number(text, marks[1]) == float(f"{number:.{digits}f}")


@given(st.permutations(SAMPLES), st.permutations(SAMPLES), st.permutations(FEATURES), st.randoms(), st.booleans())
def test_order_never_matters(table_rows, metadata_rows, features, random, sparse):
    table = counts().loc[table_rows, features]
    table = biom.Table(table.T.to_numpy(), features, table_rows) if sparse else table
    sheet = metadata().loc[metadata_rows, random.sample(list(metadata()), 3)]
    options = {"formula": ".", "taxonomy": pd.Series(LINEAGES, FEATURES), "level": random.choice([None, 3])}
    assert_same(prepare(table, sheet, **options), prepare(**options))


@given(st.lists(st.sampled_from(SAMPLES), max_size=4), st.integers(0, 7000), st.floats(0, 1))
def test_whatever_goes_is_listed(incomplete, min_depth, min_prevalence):
    sheet = metadata()
    sheet.loc[incomplete, "age"] = np.nan
    with contextlib.suppress(InputError):  # too little is left
        study = prepare(sheet=sheet, formula="age", min_depth=min_depth, min_prevalence=min_prevalence)
        assert sorted([*study.sample_ids, *study.feature_ids, *study.dropped["name"]]) == SAMPLES + FEATURES
        np.testing.assert_array_equal(study.counts, counts().loc[study.sample_ids, study.feature_ids])


@given(st.lists(st.text("ab1-. _é", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=5, unique=True))
def test_column_names_work_as_typed(names):
    assert [term.name for term in parse_formula(" + ".join(names), names)] == names


@settings(max_examples=300)
@given(st.lists(st.sampled_from(["diet", "age", "sex", "log(", "rank(", "days(", "C(", *"+-*:().`~1 "]), max_size=8))
def test_any_formula_gives_a_design_or_a_message(tokens):
    with contextlib.suppress(InputError):
        design = prepare(formula="".join(tokens)).selectable
        assert design.terms and np.isfinite(design.matrix).all()


@settings(max_examples=300)
@given(st.booleans(), st.lists(st.tuples(st.integers(0, 400), st.integers(0, 400), st.text('\t\n,;"# 0x', max_size=3))))
def test_any_damage_gives_a_study_or_a_message(folder, in_table, edits):
    text = (counts().T if in_table else metadata()).to_csv(sep="\t")
    for start, length, inserted in edits[:3]:
        text = text[:start] + inserted + text[start + (length if length > 300 else length % 3) :]
    path = write(folder, text)
    with contextlib.suppress(InputError):
        study = prepare(path) if in_table else prepare(sheet=path)
        assert np.isfinite(study.counts).all() and np.isfinite(study.selectable.matrix).all()

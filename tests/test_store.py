"""The HDF5 store."""

import dataclasses
import os
import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies
from support import MODELS, assert_same_posterior, fit_any, small_study, write_study

import q2_dmsel as dmsel
from q2_dmsel._io import store
from q2_dmsel._io.outputs import atomic_output, remove_partials
from q2_dmsel._io.store import Variable, read_store, write_store


@pytest.fixture(scope="module")
def posterior():
    table, metadata = small_study()
    metadata.loc["s0003", "dose"] = np.nan
    return dmsel.fit(table.assign(empty=0), metadata, "dose * group", adjust="noise", subject="mouse", model="dm")


@pytest.fixture
def path(posterior, tmp_path):
    posterior.save(tmp_path / "posterior.h5")
    return tmp_path / "posterior.h5"


shapes = numpy_strategies.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)
texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"))
any_array = numpy_strategies.arrays(st.sampled_from([bool, np.int64, np.float32, np.float64]), shapes)
any_array |= numpy_strategies.arrays(object, shapes, elements=texts)


@settings(max_examples=50)
@given(arrays=st.lists(any_array, max_size=4), header=st.dictionaries(texts, texts | st.integers() | st.none()))
def test_any_arrays_come_back_unchanged(tmp_path_factory, arrays, header):
    path = tmp_path_factory.getbasetemp() / "round-trip.h5"
    group = {f"v{k}": Variable(tuple(f"a{k}{d}" for d in range(a.ndim)), a) for k, a in enumerate(arrays)}
    write_store(path, header, {"g": group})
    read_header, groups = read_store(path)
    read = groups["g"]()
    assert read_header == header
    assert list(read) == list(group)
    for name, (axes, values) in group.items():
        assert (read[name].axes, read[name].values.dtype) == (axes, values.dtype)
        np.testing.assert_array_equal(read[name].values, values)


def test_the_study_comes_back_whole(posterior, path):
    loaded = dmsel.load(path).study
    assert set(loaded.dropped["name"]) == {"s0003", "empty"}
    for name, value in dataclasses.asdict(posterior.study).items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(loaded, name), value)
        else:
            np.testing.assert_equal(dataclasses.asdict(loaded)[name], value)


@pytest.mark.filterwarnings("ignore::q2_dmsel.UnsettledWarning")
@pytest.mark.parametrize("model", MODELS)
def test_arviz_and_xarray_open_it_with_named_axes(model, tmp_path):
    arviz, xarray = pytest.importorskip("arviz"), pytest.importorskip("xarray")
    path = tmp_path / "posterior.h5"
    posterior = fit_any(model, *small_study(), draws=100, output=path)
    effect = arviz.from_netcdf(str(path)).posterior["effect"]
    assert effect.dims == ("chain", "draw", "feature", "contrast")
    np.testing.assert_array_equal(effect.sel(feature="f0001"), posterior.draws["effect"][:, :, 1])
    for engine in ("h5netcdf", "netcdf4"):
        with xarray.open_datatree(path, engine=engine) as tree:
            assert not [axis for node in tree.load().subtree for axis in node.dims if "phony" in axis]
            assert tree["associations"]["settled"].dtype == bool


def test_select_reads_only_the_summaries(path):
    loaded = dmsel.load(path)
    dmsel.select(loaded)
    assert {name for name, group in loaded.groups.items() if not callable(group)} == {"associations", "diagnostics"}


def test_a_loaded_posterior_outlives_its_file_and_can_replace_it(posterior, path):
    first, second = dmsel.load(path), dmsel.load(path)
    first.save(path)
    path.unlink()
    assert_same_posterior(second, posterior)


def test_files_that_are_no_store_are_named_for_what_they_are(path, tmp_path):
    (tmp_path / "text").write_text("feature\tprobability\n")
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes(path.read_bytes()[:-100])
    h5py.File(tmp_path / "foreign", "w").close()
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = store.FORMAT_VERSION + 1
    for name, message in {
        "text": "is not a q2-dmsel posterior",
        "empty": "is not a q2-dmsel posterior",
        "cut": "damaged or incomplete",
        "foreign": "is an HDF5 file, but not",
        "posterior.h5": "Upgrade q2-dmsel",
        "absent": "no file",
    }.items():
        with pytest.raises(dmsel.InputError, match=message):
            dmsel.load(tmp_path / name)


def test_a_selection_in_place_of_its_posterior_is_named(posterior, tmp_path):
    with pytest.raises(dmsel.InputError, match="posterior cannot be of type DataFrame"):
        dmsel.summarize(dmsel.select(posterior), tmp_path / "report.html")


def test_the_home_folder_can_be_written_as_a_tilde(posterior, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    posterior.save("~/posterior.h5")
    dmsel.select("~/posterior.h5", output="~/selection.tsv")
    assert sorted(os.listdir(tmp_path)) == ["posterior.h5", "selection.tsv"]
    assert_same_posterior(dmsel.load("~/posterior.h5"), posterior)


def test_an_input_that_is_written_with_a_tilde_is_not_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_study(tmp_path, *small_study())
    with pytest.raises(dmsel.InputError, match="also an input"):
        dmsel.fit("~/table.tsv", "~/metadata.tsv", "dose", model="dm", output=tmp_path / "metadata.tsv")


@pytest.mark.parametrize("name", ["[a].h5", "long" * 40])
def test_what_a_killed_process_left_is_removed(name, tmp_path):
    abandoned = atomic_output(tmp_path / name)
    assert abandoned.__enter__().exists()
    remove_partials(tmp_path / name)
    assert not os.listdir(tmp_path)


def test_a_changed_byte_in_the_results_is_noticed(path):
    with h5py.File(path) as file:
        offset = file["associations/probability"].id.get_chunk_info(0).byte_offset
    content = bytearray(path.read_bytes())
    content[offset + 10] ^= 1
    path.write_bytes(content)
    with pytest.raises(dmsel.InputError, match="damaged"):
        dmsel.select(path)


def test_a_crash_while_writing_leaves_the_old_file(posterior, path, monkeypatch):
    before = path.read_bytes()
    monkeypatch.setattr(store, "_write_group", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        posterior.save(path)
    assert path.read_bytes() == before
    assert os.listdir(path.parent) == [path.name]


def test_a_full_disk_leaves_the_old_file_and_one_message(path):
    resource = pytest.importorskip("resource")
    output = path.with_name("longer.h5")
    output.write_text("the previous result")
    finished = subprocess.run(
        [sys.executable, "-m", "q2_dmsel", "extend", path, "--draws", "10", "--output", output],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 1
    assert finished.stderr.splitlines() == [f"Error: Cannot write {output}: File too large."]
    assert output.read_text() == "the previous result"
    assert not list(path.parent.glob(".*"))


def test_replacing_a_file_keeps_its_permissions_and_its_links(posterior, path):
    path.chmod(0o600)
    link = path.with_name("link.h5")
    link.symlink_to(path)
    posterior.save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600

import gzip

import biom
import h5py
import numpy as np
import pandas as pd
import pytest
from input_examples import FEATURES, LINEAGES, SAMPLES, assert_same, counts, dropped, prepare, write, write_artifact

from q2_dmsel._errors import InputError
from q2_dmsel._io import files, table
from q2_dmsel._io.qza import qza_member
from q2_dmsel._io.tables import read_table


def as_biom():
    return biom.Table(counts().T.to_numpy(), FEATURES, SAMPLES, [{"taxonomy": line.split("; ")} for line in LINEAGES])


def write_hdf5(folder):
    with h5py.File(folder / "table.biom", "w") as file:
        as_biom().to_hdf5(file, "test")
    return folder / "table.biom"


def tsv(frame=None, **options):
    return (counts().T if frame is None else frame).to_csv(**{"sep": "\t", "lineterminator": "\n"} | options)


def mothur(label="0.03"):
    frame = counts().rename_axis("Group").reset_index()
    frame.insert(0, "label", label)
    frame.insert(2, "numOtus", 5)
    return tsv(frame, index=False)


def bracken():
    columns = {"taxonomy_id": range(5), "taxonomy_lvl": "S"}
    for name, row in counts().iterrows():
        columns |= {f"{name}.bracken_num": row, f"{name}.bracken_frac": row / row.sum()}
    return tsv(pd.DataFrame(columns).rename_axis("name"))


def grouped(mark):
    return counts().T.apply(lambda column: column.map(lambda count: f"{count:,}".replace(",", mark)))


TEXTS = {
    "features in rows": tsv(),
    "samples in rows": tsv(counts()),
    "R's write.csv": tsv(counts(), sep=",", quoting=2),
    "R's write.table": tsv(sep=" ", quoting=2, index_label=False),
    "header one short": tsv(sep=",", index_label=False),
    "row numbers": tsv(counts().T.rename_axis("OTU").reset_index(), sep=","),
    "mothur": mothur(),
    "mothur with trailing tabs": mothur().replace("\n", "\t\n"),
    "Bracken": bracken(),
    "HUMAnN's sample names": tsv(counts().T.add_suffix("_Abundance-RPKs").rename_axis("# Gene Family")),
    "counts as 12.0": tsv(counts().T.astype(float)),
    "counts as 12,0": tsv(counts().T.astype(float), sep=";", decimal=","),
    "thousands with commas": tsv(grouped(",")),
    "thousands with points": tsv(grouped(".")),
    "thousands with spaces": tsv(grouped("\u00a0"), sep=";"),
    "title and empty rows": "Counts, run 3\nExported:\t2024\n\n" + tsv().replace("\n", "\n\t\t\n"),
    "empty columns": "".join(f"\t{line}\t\t\n" for line in tsv().splitlines()),
    "spaces": tsv().replace("\t", " \t "),
    "totals": tsv(counts().assign(Total=counts().sum(axis=1)).T.assign(Sum=lambda frame: frame.sum(axis=1))),
    "header repeated": tsv(counts().T[:2]) + tsv(counts().T[2:]),
    "annotation column": tsv(counts().T.assign(sequence="ACGT")),
    "Windows": b"\xef\xbb\xbf" + tsv(lineterminator="\r\n").encode(),
    "UTF-16": tsv().encode("utf-16"),
    "gzip": gzip.compress(tsv().encode()),
}


@pytest.mark.parametrize("contents", TEXTS.values(), ids=TEXTS)
def test_text_tables_give_the_clean_study(tmp_path, contents):
    assert_same(prepare(write(tmp_path, contents)), prepare())


WITH_LINEAGES = {
    "biom.Table": lambda folder: as_biom(),
    "HDF5": write_hdf5,
    "gzipped HDF5": lambda folder: write(folder, gzip.compress(write_hdf5(folder).read_bytes())),
    "JSON": lambda folder: write(folder, as_biom().to_json("test")),
    "artifact": lambda folder: write_artifact(folder, "T", "feature-table.biom", write_hdf5(folder).read_bytes()),
    "biom convert": lambda folder: write(folder, as_biom().to_tsv("taxonomy", "taxonomy", "; ".join)),
    "QIIME 1": lambda folder: write(folder, as_biom().to_tsv("taxonomy", "Consensus Lineage", ";".join)),
}


@pytest.mark.parametrize("source", WITH_LINEAGES.values(), ids=WITH_LINEAGES)
def test_biom_forms_keep_their_lineages(tmp_path, source):
    study = prepare(source(tmp_path))
    assert_same(study, prepare())
    assert study.lineages == LINEAGES


def test_workbook_with_a_cover_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "table.xlsx") as book:
        pd.DataFrame({"Read me": ["counts follow"]}).to_excel(book, sheet_name="cover", index=False)
        counts().T.to_excel(book, sheet_name="counts", startrow=2, startcol=1)
    study = prepare(tmp_path / "table.xlsx")
    assert_same(study, prepare())
    assert "'counts'" in study.notes[0]


@pytest.mark.parametrize("frame", [counts().T, counts().astype(str), counts().astype(pd.SparseDtype(int, 0))])
def test_other_dataframes(frame):
    assert_same(prepare(frame), prepare())


def test_reading_leaves_the_source_alone():
    source = as_biom().sort_order(FEATURES[::-1], axis="observation")
    before = source.copy()
    prepare(source).counts[:] = 0
    assert source == before


def test_biom_stays_sparse(tmp_path):
    assert read_table(write_hdf5(tmp_path)).sorted().is_sparse


def test_dada2_is_oriented_without_metadata(tmp_path):
    frame = counts().set_axis(["ACGT" * 10 + "A" * extra for extra in range(5)], axis=1)
    assert read_table(write(tmp_path, tsv(frame, sep=","))).sample_ids == SAMPLES


METAPHLAN = """#mpa_vJan21
clade_name\tNCBI_tax_id\tA_profile\tB_profile
UNCLASSIFIED\t-1\t10.0\t0.0
k__Bacteria\t2\t90.0\t100.0
k__Bacteria|p__Firmicutes\t2|1239\t60.00001\t100.0
k__Bacteria|p__Firmicutes|g__Blautia\t2|1239|7\t33.33333\t75.5
k__Bacteria|p__Firmicutes|g__Dorea\t2|1239|8\t26.66667\t24.5
k__Bacteria|p__Bacteroidota\t2|976\t29.99999\t0.0
"""


def test_stacked_ranks_count_once(tmp_path):
    read = read_table(write(tmp_path, METAPHLAN), ["A", "B"])
    names = [name.split("|")[-1] for name in read.feature_ids]
    assert names == ["UNCLASSIFIED", "g__Blautia", "g__Dorea", "p__Bacteroidota"]
    np.testing.assert_allclose(read.depths(), 100, atol=1e-4)
    assert not read.is_counts


def test_reads_classified_no_further_stay_with_their_taxon():
    read = read_table(pd.DataFrame({"d__A": [10, 8], "d__A|p__B": [7, 8]}, ["x", "y"]))
    assert dict(zip(read.feature_ids, read.dense().T.tolist())) == {"d__A|p__B": [7, 8], "d__A": [3, 0]}


@pytest.mark.parametrize("columns", [{"A": [1, 9], "A;B": [7, 8]}, {"A;B": 9, "A;B;C": 2, "A;D;E": 5, "A;D;F": 1}])
def test_separate_assignments_are_not_taken_for_stacked_ranks(columns):
    frame = pd.DataFrame(columns, ["x", "y"])
    np.testing.assert_array_equal(read_table(frame).dense(), frame)


def test_humann_strata_are_dropped_and_listed():
    frame = counts().rename(columns={"otu3": "otu0|g__Dorea.s__Dorea_longicatena", "otu4": "otu0|unclassified"}) / 7
    study = prepare(frame, outcome=["age"])
    assert study.feature_ids == FEATURES[:3]
    assert len(dropped(study, "feature")) == 2


def with_cell(value):
    frame = counts().T.astype(object)
    frame.loc["otu2", "S03"] = value
    return frame


@pytest.mark.parametrize("value", [-1, np.inf, "", "NA", "nan", "twelve", "#DIV/0!", 1e300])
@pytest.mark.parametrize("as_file", [True, False])
def test_a_bad_cell_is_named(tmp_path, value, as_file):
    with pytest.raises(InputError) as error:
        prepare(write(tmp_path, tsv(with_cell(value))) if as_file else with_cell(value).T)
    assert "'otu2'" in str(error.value) and "'S03'" in str(error.value)


REFUSED = {
    "duplicated: 'otu0'": tsv(counts().T.rename(index={"otu1": "otu0"})),
    "duplicated: 'S00'": tsv(counts().T.rename(columns={"S01": "S00"})),
    "duplicated: 'otu3'": as_biom().to_json("test").replace("otu4", "otu3"),
    "several labels": mothur() + mothur("0.05"),
    "Both the rows and the columns": tsv(counts().set_axis(SAMPLES[:5], axis=1)),
    "No sample ID": tsv(counts().T.add_prefix("run1.")),
    "needs raw read counts": tsv(counts().T / counts().T.sum()),
    "no features: 'diet'": tsv(counts().assign(diet="chow", age=3)),
    "also columns of the metadata: 'age'": tsv(counts().assign(age=3)),
    "'S03' has text": tsv(counts().T.assign(S03="failed")),
    "column of feature IDs first": tsv(index=False),
    "quotation mark": tsv().replace("otu1", '"otu1').replace("otu3", 'otu3"'),
    "more cells than the header": tsv() + "otu9" + "\t1" * 13,
    "'otu4' and 'S11' is empty": tsv().rsplit("\t", 1)[0],
    "another decimal mark": tsv((counts().T + 0.5).assign(S03="1,5")),
    "it is empty": "\n",
    "no samples or no features": tsv(counts().T[:0]),
    "damaged or incomplete": gzip.compress(tsv().encode())[:-20],
    "as BIOM": as_biom().to_json("test")[:-40],
    "Save it as .xlsx": b"\xd0\xcf\x11\xe0\xa1\xb1",
    "write.csv": gzip.compress(b"X\n\x00\x00\x00\x03"),
    "not text": bytes(range(256)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_cause(tmp_path, cause):
    with pytest.raises(InputError, match=cause):
        prepare(write(tmp_path, REFUSED[cause]))


def test_missing_and_wrong_files(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "absent.biom")
    with pytest.raises(InputError, match="directory"):
        read_table(tmp_path)
    with pytest.raises(InputError, match="of type ndarray"):
        read_table(np.ones((3, 3)))
    with pytest.raises(InputError, match=r"type FeatureData\[Taxonomy\]"):
        read_table(write_artifact(tmp_path, "FeatureData[Taxonomy]", "taxonomy.tsv", "x"))
    h5py.File(tmp_path / "other.h5", "w").close()
    with pytest.raises(InputError, match="no BIOM table"):
        read_table(tmp_path / "other.h5")


def test_damaged_hdf5(tmp_path):
    path = write_hdf5(tmp_path)
    with pytest.raises(InputError, match="damaged"):
        read_table(write(tmp_path, path.read_bytes()[:3000]))
    with h5py.File(path, "r+") as file:
        file["sample/matrix/indices"][0] = 10**6
    with pytest.raises(InputError, match="damaged"):
        read_table(path)


def test_size_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "MAX_NON_ZEROS", 20)
    for path in (write_hdf5(tmp_path), write(tmp_path, tsv())):
        with pytest.raises(InputError, match="limit of 20 non-zero"):
            read_table(path)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        read_table(write(tmp_path, gzip.compress(b"0" * 5000)))


def test_qza_member(tmp_path):
    path = write_artifact(tmp_path, "Kind", "posterior.h5", b"payload")
    with qza_member(path, "posterior.h5") as file:
        assert file.read() == b"payload"
    with pytest.raises(InputError, match="type Kind"), qza_member(path, "tree.nwk"):
        pass
    with pytest.raises(InputError, match="artifact"), qza_member(write(tmp_path, "text"), "posterior.h5"):
        pass

import numpy as np
import pandas as pd
import pytest
from input_examples import SAMPLES, assert_same, counts, dropped, metadata, prepare, write

from q2_dmsel._errors import InputError
from q2_dmsel._io.metadata import read_metadata


def tsv(frame=None, header="sample-id", below="", **options):
    frame = (metadata() if frame is None else frame).rename_axis(header)
    return frame.to_csv(**{"sep": "\t", "lineterminator": "\n"} | options).replace("\n", "\n" + below, 1)


TEXTS = {
    "QIIME 2": "# a remark\n" + tsv(below="#q2:types\tcategorical\tNumeric\t\n# another\tone\n"),
    "QIIME 1": tsv(header="#SampleID", below="#A description\n"),
    "another ID header": tsv(header="Tube"),
    "another ID header with #": "# a remark\n" + tsv(header="#Tube"),
    "CSV": tsv(sep=","),
    "no ID header": tsv(header=None, sep=","),
    "header one short": tsv(index_label=False),
    "decimal commas": "sep=;\n" + tsv(sep=";", decimal=","),
    "decimal commas in quotes": tsv(sep=",", decimal=","),
    "title": "Mouse study\nExported:\t2024-01-02\n\t\t\t\n" + tsv(header="Tube"),
    "title above an ID header": "Study;;;\nby;A. Author;;\n" + tsv(sep=";"),
    "empty rows and columns": "".join(f",{line},,\n,,,\n" for line in tsv(sep=",").splitlines()),
    "spaces": tsv().replace("\t", " \t\u00a0"),
    "row numbers": tsv(metadata().reset_index(), header=None),
    "IDs last": tsv(metadata().assign(tube=SAMPLES), index=False),
    "extra samples": tsv() + "blank\twater\tnone\t\n",
    "byte-order mark": tsv(lineterminator="\r\n").encode("utf-8-sig"),
    "UTF-16": tsv().encode("utf-16"),
    "Windows-1252": tsv().encode("cp1252"),
    "old Macintosh": tsv(lineterminator="\r").encode("macroman"),
    "separate accents": tsv().replace("ü", "u\u0308"),
    "letter case": tsv().replace("chow", "Chow", 1).replace("high fat", "HIGH  FAT", 1),
}


@pytest.mark.parametrize("contents", TEXTS.values(), ids=TEXTS)
def test_metadata_files_give_the_clean_study(tmp_path, contents):
    assert_same(prepare(sheet=write(tmp_path, contents)), prepare())


def test_workbook(tmp_path):
    sheet = metadata(date=pd.date_range("2021-03-01", periods=12), cage=[1, 2, 3, 4] * 3)
    sheet.to_excel(tmp_path / "metadata.xlsx", startrow=1)
    formula = "age + days(date) + cage"
    assert_same(prepare(sheet=tmp_path / "metadata.xlsx", formula=formula), prepare(sheet=sheet, formula=formula))


@pytest.mark.parametrize("frame", [metadata().reset_index(), metadata().astype(str), metadata().convert_dtypes()])
def test_other_dataframes(frame):
    assert_same(prepare(sheet=frame), prepare())


@pytest.mark.parametrize("text", ["ph\na,7.1\nb,6\nc,5", "Soils\nplot,ph\na,7.1\nb,6\nc,5", ",ph\na,NA\nb,6\nc,5"])
def test_one_column(tmp_path, text):
    read = read_metadata(write(tmp_path, text))
    assert (read.ids, list(read.columns)) == (["a", "b", "c"], ["ph"])


def test_ids_that_look_like_numbers_stay_text(tmp_path):
    ids = ["007", "7", "1.10", "1.1", "2E5", "200000", "NA", "true", "1e3", "0", "00", "-1"]
    table = write(tmp_path, counts().set_axis(ids).T.to_csv(), "table.csv")
    study = prepare(table, write(tmp_path, tsv(metadata().set_axis(ids)[::-1])))
    assert study.metadata.age.to_dict() == dict(zip(ids, metadata().age))
    assert dict(zip(study.sample_ids, study.counts[:, 0])) == dict(zip(ids, counts().otu0))


def test_row_numbers_are_not_taken_for_numeric_ids():
    ids = list(range(12))
    sheet = metadata().set_axis(ids[::-1]).rename_axis("SampleID").reset_index()
    assert prepare(counts().set_axis(ids), sheet).metadata.age["11"] == metadata().age.iloc[0]


def test_a_measurement_is_not_taken_for_numeric_ids():
    with pytest.raises(InputError, match="No sample ID"):
        prepare(counts().set_axis(range(12)), metadata(order=range(12)))


def test_samples_without_metadata():
    with pytest.raises(InputError, match=r"'S00', 'S01'.*drop.unmatched"):
        prepare(sheet=metadata()[2:])
    assert list(dropped(prepare(sheet=metadata()[2:], drop_unmatched=True), "sample")) == ["S00", "S01"]
    with pytest.raises(InputError, match="'S03' is not 's03'"):
        prepare(sheet=metadata().rename(index={"S03": "s03"}))


@pytest.mark.parametrize("word", ["", "NA", "nan", "missing", "Not Collected", "missing: control sample", "#N/A", "-"])
def test_missing_numbers_drop_their_samples(tmp_path, word):
    study = prepare(sheet=write(tmp_path, tsv(metadata(age=[word, *range(11)]))))
    assert dropped(study, "sample") == {"S00": "no value for 'age'"}
    assert study.selectable.recipe[1]["kind"] == "numeric"


def levels(cells, folder, types="", formula="x", **options):
    study = prepare(sheet=write(folder, tsv(metadata(x=cells)[["x"]], below=types)), formula=formula, **options)
    return study.selectable.recipe[0].get("levels")


def test_what_makes_a_category(tmp_path):
    codes = ["1", "2", "10"] * 4
    assert levels(codes, tmp_path) is None
    assert levels(codes, tmp_path, "#q2:types\tcategorical\n") == ["1", "10", "2"]
    assert levels(codes, tmp_path, formula="category(x)") == ["1", "10", "2"]
    assert levels(codes, tmp_path, reference_levels=["x::2"]) == ["1", "10", "2"]
    assert prepare(sheet=metadata(x=pd.Categorical([1.0, 2.0] * 6)), formula="x").selectable.contrasts == ["2 vs 1"]


def test_words_that_may_be_levels(tmp_path):
    assert levels(["None", "low", "NA"] * 4, tmp_path) == ["low", "None"]
    assert levels(["EU", "AS", "NA"] * 4, tmp_path) == ["AS", "EU", "NA"]
    assert levels(["a", "missing"] * 6, tmp_path, "#q2:missing\tno-missing\n") == ["a", "missing"]
    assert levels(["AA", "Aa", "aa"] * 4, tmp_path, formula="category(x)") == ["AA", "Aa", "aa"]


@pytest.mark.parametrize(
    ("name", "kind"),
    [("batch", "category"), ("host_subject_id", "category"), ("litter_size", "numeric"), ("lipid", "numeric")],
)
def test_numbered_groups_are_known_by_name(name, kind):
    study = prepare(sheet=metadata(**{name: [18.0, 36.0, 4.0, 5.0] * 3}), adjust=name)
    assert study.adjust.recipe[0]["kind"] == kind


def test_measurements_that_qiime2_exported_as_categorical(tmp_path):
    ids = [f"s{number}" for number in range(40)]
    table = pd.DataFrame(200, ids, ["a", "b"])

    def read(cells):
        sheet = write(tmp_path, tsv(pd.DataFrame({"x": cells}, ids), below="#q2:types\tcategorical\n"))
        return prepare(table, sheet, "x")

    assert read(["NA", *np.arange(39) % 20 / 2]).selectable.recipe[0]["kind"] == "numeric"
    with pytest.raises(InputError, match="Declare it numeric"):
        read(["NA", *np.arange(39) % 20])
    with pytest.raises(InputError, match="holds dates"):
        read([f"2021-03-{10 + day % 20}" for day in range(40)])


AMBIGUOUS_COLUMNS = {
    "'x' holds numbers, but 'high' for the sample 'S02'": ["1", "2", "high", *range(9)],
    "'x' holds numbers, but '<0.1'": ["<0.1", *range(11)],
    "'x' is infinite for the sample 'S00'": [np.inf, *range(11)],
    "'x' has 12 different texts.*'a' for 'S00'": list("abcdefghijkl"),
    "'x' mixes numbers with text": [f"{weight} kg" for weight in range(12)],
    r"holds dates.*days\(x\)": ["2021-03-01", "2021-03-08", "2021-04-02"] * 4,
    r"holds dates.*category\(x\)": ["3/1/21", "3/8/21", "4/2/21"] * 4,
    "differ only in letter case": ["F", "f", "M"] * 4,
    "may be 1234 or 1.234": ["1,234", "2,500", "17"] * 4,
}


@pytest.mark.parametrize("cause", AMBIGUOUS_COLUMNS)
def test_unclear_columns_are_refused(cause):
    with pytest.raises(InputError, match=cause):
        prepare(sheet=metadata(x=AMBIGUOUS_COLUMNS[cause]), formula="x")


def test_other_columns_settle_or_question_a_mark(tmp_path):
    study = prepare(sheet=write(tmp_path, tsv(metadata(x=["1,234", "17"] * 6))), formula="x")
    assert set(study.metadata.x) == {1234, 17}
    with pytest.raises(InputError, match=r"may be 1\.234 or 1234"):
        prepare(sheet=write(tmp_path, tsv(metadata(x=["1.234", "17"] * 6), decimal=",")), formula="x")


@pytest.mark.parametrize("style", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%Y", "%Y-%m-%dT%H:%M:%SZ", "%Y%m%d"])
def test_dates_as_days(style):
    dates = pd.date_range("2021-03-01", periods=12, freq="9D")
    study = prepare(sheet=metadata(x=dates.strftime(style)), formula="days(x)")
    np.testing.assert_array_equal(np.diff(study.metadata.x), 9)
    assert study.selectable.recipe[0]["unit"] == "per day of x"


def test_unclear_dates_are_refused():
    with pytest.raises(InputError, match="day or the month first"):
        prepare(sheet=metadata(x=["01/02/2024", "03/04/2024"] * 6), formula="days(x)")
    with pytest.raises(InputError, match="'soon' for the sample 'S01'"):
        prepare(sheet=metadata(x=["2024-01-02", "soon"] * 6), formula="days(x)")


REFUSED = {
    "duplicated: 'S00'": tsv().replace("S01", " S00"),
    "duplicated: 'age'": tsv().replace("sex", "age"),
    "ID after 'S00' is empty": tsv().replace("S01", ""),
    "column name after 'age' is empty": tsv(header="Tube").replace("sex", ""),
    "more cells than the header": tsv() + "S99\ta\t1\tF\textra\n",
    "above the header": "#q2:types\tcategorical\n" + tsv(),
    "directly below the header": tsv() + "#q2:types\tcategorical\n",
    "Did you mean 'numeric'": tsv(below="#q2:types\t\tnumerical\n"),
    "no metadata directive": tsv(below="#q2:kinds\n"),
    "holds numbers, but 'chow'": tsv(below="#q2:types\tnumeric\n"),
    "no samples": "id\tdiet\n# nothing\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_cause(tmp_path, cause):
    with pytest.raises(InputError, match=cause):
        prepare(sheet=write(tmp_path, REFUSED[cause]))

import numpy as np
import pandas as pd
import pytest
from input_examples import FEATURES, LINEAGES, SAMPLES, counts, dropped, metadata, prepare, write, write_artifact

from q2_dmsel._design import prepare as preparing
from q2_dmsel._design.align import align
from q2_dmsel._design.labels import taxon_labels
from q2_dmsel._design.new_samples import held_out_samples, prepare_new_samples
from q2_dmsel._errors import InputError
from q2_dmsel._io.taxonomy import read_taxonomy
from q2_dmsel._io.trees import read_tree
from q2_dmsel._options import Preparation

TAXONOMY = pd.Series(LINEAGES, FEATURES)


def test_default_filters_list_what_they_drop():
    table = counts().assign(never=0, once=[0] * 11 + [50])
    table.loc["S00"], table.loc["S01"] = 0, [1, 1, 1, 1, 1, 0, 0]
    study = prepare(table)
    assert dropped(study, "sample") == {"S00": "empty", "S01": "fewer than 100 reads (min_depth)"}
    assert list(dropped(study, "feature")) == ["never", "once"]
    np.testing.assert_array_equal(study.depths, table.sum(axis=1)[2:])
    assert list(prepare(table, min_prevalence=0, min_depth=0).dropped["name"]) == ["S00", "never"]


def test_abundance_filter():
    shares = counts().div(counts().sum(axis=1), axis=0).mean()
    assert prepare(min_abundance=0.2).feature_ids == list(shares.index[shares >= 0.2])


def test_too_little_or_too_much_left(monkeypatch):
    with pytest.raises(InputError, match=r"Too few samples.*12 fewer than"):
        prepare(min_depth=10**6)
    with pytest.raises(InputError, match="needs at least 2"):
        prepare(min_abundance=0.9)
    monkeypatch.setattr(preparing, "MAX_DENSE_CELLS", 50)
    with pytest.raises(InputError, match="Raise min_prevalence"):
        prepare()


def test_subjects_are_text_and_may_carry_an_adjustment():
    study = prepare(sheet=metadata(mouse=["007", "7", "1.10", "1.1"] * 3), adjust="sex", subject=["mouse"])
    assert study.subjects.tolist() == [[0, 1, 2, 3] * 3]


def test_relative_abundances_serve_outcomes():
    shares = counts().div(counts().sum(axis=1), axis=0)
    study = prepare(100 * shares, outcome=["age"])
    assert not study.is_counts
    np.testing.assert_allclose(study.counts, shares)


def test_many_outcomes():
    ramp = np.arange(12.0)
    gaps = {"m_1": np.where(ramp < 2, np.nan, ramp), "m_2": np.where(ramp < 1, np.nan, ramp**2)}
    study = prepare(sheet=metadata(**gaps, m_3=gaps["m_2"], m_4=np.where(ramp < 1, np.nan, 1)), outcome=["m_*"])
    assert study.outcomes == ["m_1", "m_2"]
    assert set(dropped(study, "column")) == {"m_3", "m_4"}
    assert list(dropped(study, "sample")) == ["S00"]
    np.testing.assert_array_equal(study.outcome_values("m_1"), gaps["m_1"][1:])
    assert "'S01'" in study.notes[0]


def test_binary_outcomes():
    sheet = metadata(sex=["NA", *"MF" * 5, "M"], ill=[0, 1, 1] * 4)
    study = prepare(sheet=sheet, outcome=["sex", "ill", "age"], reference_levels=["sex::M"])
    assert [study.outcome_contrast(name) for name in study.outcomes] == ["F vs M", "1 vs 0", ""]
    np.testing.assert_array_equal(study.outcome_values("sex")[:3], [np.nan, 0, 1])
    np.testing.assert_array_equal(study.outcome_values("ill"), sheet.ill)


@pytest.mark.parametrize(
    ("outcome", "cause"),
    [
        ("diet", "text with 3 levels"),
        ("flat", "constant"),
        ("rare", "too few samples"),
        ("male", "determined by the adjustment"),
        ("sex", "also be in adjust"),
        ("m_*", "no metadata column"),
        ("fla?", "No outcome is left"),
    ],
)
def test_unusable_outcomes(outcome, cause):
    sheet = metadata(flat=3.0, rare=[1, 2, 3, 4] + [np.nan] * 8, male=[2, 5] * 6)
    with pytest.raises(InputError, match=cause):
        prepare(sheet=sheet, outcome=[outcome], adjust="sex")


def test_summing_goes_by_the_full_lineage():
    study = prepare(taxonomy=TAXONOMY, level="genus")
    table = counts()
    assert dict(zip(study.feature_ids, study.counts.sum(axis=0))) == {
        "k__Bacteria;p__Firmicutes;g__uncultured": table.otu0.sum() + table.otu1.sum(),
        "k__Bacteria;p__Bacteroidota;g__uncultured": table.otu2.sum(),
        "k__Bacteria;p__Bacteroidota;g__Prevotella": table.otu3.sum(),
        "k__Bacteria;p__Firmicutes;__": table.otu4.sum(),
    }
    assert study.taxa[:2] == ["Prevotella", "Bacteroidota (uncultured)"]
    assert prepare(taxonomy=TAXONOMY, level=3).feature_ids == study.feature_ids


@pytest.mark.parametrize(
    "above", ["Bacteria;Firmicutes;Clostridia;Eubacteriales", "Firmicutes;Clostridia;Eubacteriales"]
)
def test_ranks_without_prefixes(above):
    lineages = [f"{above};Lachnospiraceae;{genus};species{n}" for n, genus in enumerate("AABBB")]
    assert prepare(taxonomy=pd.Series(lineages, FEATURES), level="Genus").taxa == ["A", "B"]


def test_lineages_in_ids_may_skip_ranks():
    names = ["d__B|p__F|g__X|s__a", "d__B|p__F|g__X|s__b", "d__B|g__Y|s__c", "d__B|g__Y|s__d", "d__B|s__e"]
    study = prepare(counts().set_axis(names, axis=1), level="genus")
    assert study.feature_ids == ["d__B;__;__", "d__B;__;g__Y", "d__B;p__F;g__X"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"taxonomy": TAXONOMY, "level": "gneus"}, "Did you mean 'genus'"),
        ({"taxonomy": TAXONOMY, "level": "species"}, "does not have the level"),
        ({"taxonomy": TAXONOMY, "level": 9}, "up to 3 ranks"),
        ({"taxonomy": pd.Series(["a;b"] * 5, FEATURES), "level": "genus"}, "as a number"),
        ({"taxonomy": TAXONOMY.add_prefix("x")}, "No feature ID"),
        ({"taxonomy": TAXONOMY.rename({"otu4": "otu0"})}, "two lineages"),
        ({"level": 2}, "Give a taxonomy"),
    ],
)
def test_unusable_levels(options, cause):
    with pytest.raises(InputError, match=cause):
        prepare(**options)


@pytest.mark.parametrize(
    "text",
    [
        "Feature ID\tTaxon\tConfidence\n#q2:types\tcategorical\tnumeric\n007\tBacteria;Dorea\t0.9\nb\tBacteria\t1\n",
        "007\tBacteria; Dorea\t0.9\nb\tBacteria\t1\n",
        "OTU\tSize\tTaxonomy\n007\t12\tBacteria(100);Dorea(87);\nb\t3\tBacteria(100);\n",
        '"","Kingdom","Genus"\n"007","Bacteria","Dorea"\n"b","Bacteria",NA\n',
        "Rank1\tRank2\n007\tBacteria\tDorea\nb\tBacteria\tNA\n",
    ],
)
def test_taxonomy_files(tmp_path, text):
    for path in (write(tmp_path, text), write_artifact(tmp_path, "T", "taxonomy.tsv", text)):
        assert read_taxonomy(path).to_dict() == {"007": "Bacteria; Dorea", "b": "Bacteria"}


def test_labels_are_short_and_unique():
    lineages = ["g__Dorea; s__longicatena", "g__Blautia; s__", "g__Blautia", ""]
    labels = taxon_labels(["a", "0123456789abcdef" * 2, "c", "ACGT" * 40], lineages)
    assert labels[:3] == ["Dorea longicatena", "Blautia (01234567)", "Blautia (c)"]
    assert len(labels[3]) == 8


def test_trees(tmp_path):
    newick = "((otu_1:1,'otu 2':2):1,007:3);\r\n"
    for path in (write(tmp_path, newick), write_artifact(tmp_path, "Phylogeny[Rooted]", "tree.nwk", newick)):
        assert [tip.name for tip in read_tree(path).tips()] == ["otu_1", "otu 2", "007"]
    for text, cause in [("((a,b);", "as Newick"), ("(a,a);", "duplicated"), ("id\tx\n", "as Newick")]:
        with pytest.raises(InputError, match=cause):
            read_tree(write(tmp_path, text))


def test_new_samples_are_coded_as_the_fitted_ones():
    sheet = metadata(y=np.sin(np.arange(12)), date=pd.date_range("2021-03-01", periods=12), mouse=list("abcd") * 3)
    study = prepare(sheet=sheet, outcome=["y"], adjust="diet + rank(age)*sex + days(date)", subject=["mouse"])
    new = prepare_new_samples(study, counts().iloc[[7, 2], ::-1], sheet.drop(columns=["y", "mouse"]))
    np.testing.assert_allclose(new.adjust.matrix, study.adjust.matrix[[2, 7]])
    np.testing.assert_array_equal(new.counts, study.counts[[2, 7]])
    assert np.isnan(new.outcome_values("y")).all()


def test_new_samples_are_matched_by_feature():
    table = counts().rename(columns={"otu1": "novel"})
    new = prepare_new_samples(prepare(outcome=["age"]), table.T)
    np.testing.assert_array_equal(new.counts, counts().assign(otu1=0))
    np.testing.assert_array_equal(new.depths, table.sum(axis=1))
    assert any("lacks 1 of the 5" in note for note in new.notes)
    assert dropped(new, "feature") == {"novel": "not fitted"}


def test_new_samples_are_summed_to_the_fitted_rank():
    study = prepare(outcome=["age"], taxonomy=TAXONOMY, level="genus")
    collapsed = pd.DataFrame(study.counts, SAMPLES, study.feature_ids)
    for table, taxonomy in [(counts(), None), (counts().add_prefix("x"), TAXONOMY.add_prefix("x")), (collapsed, None)]:
        np.testing.assert_array_equal(prepare_new_samples(study, table, taxonomy=taxonomy).counts, study.counts)


def test_new_counts_become_shares_for_a_fit_of_shares():
    study = prepare(counts() / 7, outcome=["age"])
    np.testing.assert_allclose(prepare_new_samples(study, counts()).counts, study.counts)


@pytest.mark.parametrize(
    ("table", "sheet", "cause"),
    [
        (counts(), None, "need metadata"),
        (counts(), metadata(diet="keto"), "never saw: 'keto'"),
        (counts(), metadata().drop(columns="diet"), "no metadata column 'diet'"),
        (counts().add_prefix("x"), metadata(), "none of the fitted features"),
        (counts() / 7, metadata(), "used counts"),
    ],
)
def test_unusable_new_samples(table, sheet, cause):
    with pytest.raises(InputError, match=cause):
        prepare_new_samples(prepare(outcome=["age"], adjust="diet"), table, sheet)


def test_a_fold_learns_nothing_from_the_other_samples():
    table, sheet = counts().assign(late=[0] * 9 + [5] * 3), metadata(site=[*"aabbabbba", *"ccc"])
    aligned = align(table, sheet, Preparation(adjust="site"), outcome=["age"])
    fold, alone = preparing.build_study(aligned, SAMPLES[:9]), prepare(table[:9], sheet, outcome=["age"], adjust="site")
    assert fold.feature_ids == FEATURES
    np.testing.assert_array_equal(fold.adjust.matrix, alone.adjust.matrix)
    held_out = held_out_samples(aligned, fold, SAMPLES[9:])
    np.testing.assert_array_equal(held_out.counts, counts()[9:])
    np.testing.assert_array_equal(held_out.adjust.matrix, 0)  # a level that the fold lacks
    np.testing.assert_array_equal(held_out.outcome_values("age"), sheet.age[9:])

import json

import numpy as np
import pandas as pd
import pytest
from input_examples import counts, dropped, metadata, prepare
from scipy.stats import rankdata

from q2_dmsel._design.formula import parse_formula
from q2_dmsel._errors import InputError

COLUMNS = ["a", "b", "c", "body-site", "body", "age (years)", "p.H", "x10", "x2", "IL-1+", "=cmd|x"]


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("~ 1 + a+b + a", ["a", "b"]),
        ("a*b", ["a", "b", "a:b"]),
        ("(a + b):c + c:a", ["a:c", "b:c"]),
        ("a*b*c - a:b:c - b", ["a", "a:b", "c", "a:c", "b:c"]),
        ("body-site + body", ["body-site", "body"]),
        ("log(age (years)):p.H", ["log(age (years)):p.H"]),
        ("IL-1+ + `=cmd|x`", ["IL-1+", "=cmd|x"]),
        ("sqrt(rank(a)) + C(b)", ["sqrt(rank(a))", "b"]),
        ("log(a) + . - body-site - IL-1+ - `=cmd|x` - age (years)", ["log(a)", "b", "body", "c", "p.H", "x2", "x10"]),
    ],
)
def test_expansion(formula, terms):
    assert [term.name for term in parse_formula(formula, COLUMNS)] == terms


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("body-stie", "Did you mean 'body-site'"),
        ("a +", "ends too early"),
        ("(a + b", "ends too early"),
        ("a + `b", "never closed"),
        ("a + (1|b)", "option subject"),
        ("a ~ b", "right of '~'"),
        ("a, b", "Join terms"),
        ("a - b", "removes 'b'"),
        ("log(a + 1)", "no arithmetic"),
        ("log(a:b)", "no arithmetic"),
        ("exp(a)", "no transform 'exp'"),
        ("__import__('os').getcwd()", "no transform '__import__'"),
        ("a*b*c*x2*x10", "more than 4 columns"),
        ("(" * 500 + "a" + ")" * 500, "nests"),
    ],
)
def test_refusals(formula, cause):
    with pytest.raises(InputError, match=cause):
        parse_formula(formula, COLUMNS)


def test_expansion_is_limited():
    with pytest.raises(InputError, match="more than 10,000 terms"):
        parse_formula(".*.*.", {f"x{number}" for number in range(5000)})
    ids = [f"s{number}" for number in range(600)]
    sheet = pd.DataFrame({name: [f"level {row % 200}" for row in range(600)] for name in "ab"}, ids)
    with pytest.raises(InputError, match="39,601 columns"):
        prepare(pd.DataFrame(100, ids, ["x", "y"]), sheet, "a:b")


def effects(study, response):
    """Least-squares effects in the user's units, by term and contrast."""
    design = study.selectable
    coefficients = np.linalg.lstsq(design.matrix, np.asarray(response - response.mean()), rcond=None)[0]
    blocks = np.split(coefficients, design.term_starts[1:-1])
    rows = zip(design.contrast_terms, design.contrasts, design.contrast_weights)
    return {(design.terms[t], label): weights[: len(blocks[t])] @ blocks[t] for t, label, weights in rows}


def test_effects_are_in_the_users_units():
    sheet = metadata(dose=np.arange(1.0, 13) ** 2)
    response = 0.5 * sheet.age - 2 * np.log(sheet.dose) + sheet.diet.map({"chow": 0, "high fat": 3, "Müsli": 1})
    study = prepare(sheet=sheet, formula="diet + age + log(dose)")
    assert effects(study, response) == pytest.approx(
        {
            ("diet", "high fat vs chow"): 3,
            ("diet", "Müsli vs chow"): 1,
            ("diet", "Müsli vs high fat"): -2,
            ("age", ""): 0.5,
            ("log(dose)", ""): -2,
        }
    )
    assert [recipe["unit"] for recipe in study.selectable.recipe] == ["", "per unit of age", "per unit of log(dose)"]


def test_interactions_are_differences_of_effects():
    sheet = metadata()
    male, fat = sheet.sex == "M", sheet.diet == "high fat"
    slopes = effects(prepare(formula="sex*age"), sheet.age * (1 + 3 * male))
    assert slopes["sex:age", "M vs F"] == pytest.approx(3)
    assert slopes["age", ""] == pytest.approx(2.5)  # averaged over the sexes
    cells = effects(prepare(formula="sex*diet"), 5.0 * (male & fat))
    assert cells["sex:diet", "(M vs F) × (high fat vs chow)"] == pytest.approx(5)
    assert cells["sex:diet", "(M vs F) × (Müsli vs chow)"] == pytest.approx(0, abs=1e-9)


def test_columns_are_centred_and_scaled():
    design = prepare(formula="diet*age + rank(age) + sex").selectable
    np.testing.assert_allclose(design.matrix.mean(axis=0), 0, atol=1e-12)
    variances = [block.var(axis=0, ddof=1).mean() for block in np.split(design.matrix, design.term_starts[1:-1], 1)]
    np.testing.assert_allclose(variances, 1)
    assert json.loads(json.dumps(design.recipe)) == design.recipe


def test_rank_averages_ties():
    sheet = metadata(x=[5, 1, 5, 9, 1e9, 2, 5, 0, 0, 3, 4, 7])
    assert effects(prepare(sheet=sheet, formula="rank(x)"), rankdata(sheet.x)) == pytest.approx({("rank(x)", ""): 1})


def test_the_reference_changes_only_labels_and_signs():
    sheet = metadata(site=["gut: upper", "a::b", "skin"] * 4)
    first, second = (
        prepare(sheet=sheet, formula="site*age", reference_levels=levels).selectable
        for levels in (["site::a::b"], ["site::gut: upper"])
    )
    np.testing.assert_array_equal(first.matrix, second.matrix)
    assert (first.contrasts[0], second.contrasts[0]) == ("gut: upper vs a::b", "a::b vs gut: upper")
    np.testing.assert_array_equal(first.contrast_weights[0], -second.contrast_weights[0])


def test_many_levels_are_compared_with_the_reference():
    study = prepare(sheet=metadata(x=list("abcdefgabcde")), formula="x", reference_levels=["x::c"])
    assert study.selectable.contrasts == [f"{level} vs c" for level in "abdefg"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"formula": "age + flat"}, "'flat' is constant"),
        ({"formula": "age + months"}, "'months' is the same as 'age'"),
        ({"formula": "diet + food"}, "'food' is the same as 'diet'"),
        ({"formula": "fatty", "adjust": "age + diet"}, "'fatty' is determined by the adjustment for 'diet' "),
        ({"formula": "sex", "adjust": "age + months"}, "'months' is determined by the adjustment for 'age'"),
        ({"formula": "age", "adjust": "age"}, "both the formula and adjust"),
        ({"formula": "log(fatty)"}, "log of 0 .*'S00'.*log1p"),
        ({"formula": "log(diet)"}, "needs numbers"),
        ({"formula": " "}, "empty"),
        ({"reference_levels": ["diet::chwo"]}, "Did you mean 'chow'"),
        ({"reference_levels": ["deit::chow"]}, "Did you mean 'diet'"),
        ({"reference_levels": ["chow"]}, "column::level"),
        ({"subject": ["flat"]}, "cannot serve as subject"),
    ],
)
def test_terms_that_cannot_be_fitted(options, cause):
    sheet = metadata(flat=0.1, months=12 * metadata().age + 3, food=list("zyx") * 4, fatty=[0, 1, 0] * 4)
    with pytest.raises(InputError, match=cause):
        prepare(sheet=sheet, **options)


def test_the_dot_drops_idle_columns_and_lists_them():
    sheet = metadata(flat=[np.nan] + [1] * 11, blank=np.nan, months=12 * metadata().age, mouse=list("abcd") * 3)
    study = prepare(sheet=sheet, formula=".", adjust="sex", subject=["mouse"])
    assert study.selectable.terms == ["age", "diet"]
    assert set(dropped(study, "column")) == {"flat", "blank", "months"}
    assert len(study.sample_ids) == 12
    assert prepare(sheet=sheet, formula=". + months").selectable.terms == ["diet", "mouse", "sex", "months"]


def test_the_dot_says_how_to_leave_out_a_column():
    with pytest.raises(InputError, match=r"'\. - barcode'"):
        prepare(sheet=metadata(barcode=list("ABCDEFGHIJKL")), formula=".")


def test_more_covariates_than_samples():
    sheet = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 40)), counts().index).add_prefix("x")
    assert prepare(sheet=sheet, formula=".").selectable.terms == list(sheet.columns)
    with pytest.raises(InputError, match="use up"):
        prepare(sheet=sheet, formula="x0", adjust=".")

"""The hand-written vector maths against NumPy and SciPy."""

import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special, stats

from q2_dmsel._kernels import maths_probe

quick = settings(max_examples=60)


def vectors(low, high):
    return arrays(np.float64, st.integers(1, 300), elements=st.floats(low, high))


@quick
@given(vectors(-700, 700))
def test_exp_and_log(x):
    np.testing.assert_allclose(maths_probe.exp_and_log(x)[0], np.exp(x), rtol=1e-15)
    np.testing.assert_allclose(maths_probe.exp_and_log(np.exp(x))[1], np.log(np.exp(x)), rtol=2e-15)


@quick
@given(vectors(-1e6, 1e6))
def test_sums(x):
    total, dot = maths_probe.total_and_dot(x, x)
    assert math.isclose(total, math.fsum(x), abs_tol=1e-13 * abs(x).sum())
    assert math.isclose(dot, math.fsum(x * x), rel_tol=1e-13, abs_tol=1e-300)


@quick
@given(vectors(-340, 60), st.integers(0, 200))
def test_rising_factorial_is_the_product_that_defines_it(logs, count):
    x = np.exp(logs)
    factors = x[:, None] + np.arange(count)
    value, derivative = maths_probe.rising_factorial(x, np.full(len(x), float(count)))
    np.testing.assert_allclose(value, np.log(factors).sum(axis=1), rtol=1e-13, atol=1e-12)
    np.testing.assert_allclose(x * derivative, (x[:, None] / factors).sum(axis=1), rtol=1e-11, atol=1e-11)


def test_rising_factorial_of_huge_counts():
    rng = np.random.default_rng(0)
    x, y = np.exp(rng.uniform(-20, 12, 1000)), np.round(10 ** rng.uniform(3, 12, 1000))
    value, derivative = maths_probe.rising_factorial(x, y)
    np.testing.assert_allclose(value, special.gammaln(x + y) - special.gammaln(x), rtol=1e-12)
    np.testing.assert_allclose(derivative, special.digamma(x + y) - special.digamma(x), rtol=1e-11)


@quick
@given(st.floats(-40, 40, width=32), st.integers(0, 1))
def test_single_precision_exp_and_log(x, less):
    y = float(np.exp(np.float32(2 * x)))
    power, log = maths_probe.single_exp_less_and_log(x, less, y)
    assert math.isclose(power, math.expm1(x) if less else math.exp(x), rel_tol=5e-7, abs_tol=1e-38)
    assert math.isclose(log, math.log(y), rel_tol=3e-7)


@quick
@given(st.floats(-8.75, 8.75, width=32), st.floats(-59, -1e-6))
def test_normal_distribution_and_its_inverse(x, log_p):
    p = float(np.exp(np.float32(log_p)))
    tail, quantile = maths_probe.normal_tail_and_quantile(x, p)
    assert math.isclose(tail, special.ndtr(-abs(x)), rel_tol=7e-7 + 4e-8 * x * x)
    assert math.isclose(quantile, special.ndtri(p), rel_tol=3e-7, abs_tol=6e-7)


def test_uniforms_are_uniform_and_inside_the_interval():
    values = maths_probe.uniforms(np.random.SFC64(0), 1_000_001)
    assert 0 < values.min() < values.max() < 1
    assert stats.kstest(values, "uniform").pvalue > 0.001
    assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 0.004


@settings(quick, max_examples=300)
@given(st.integers(1, 40), st.integers(1, 70), st.integers(1, 100), st.booleans(), st.booleans())
def test_thin_product(rows, inner, columns, turn_a, turn_b):
    rng = np.random.default_rng(0)
    a, b, out = (
        rng.normal(size=size).astype(np.float32) for size in [(rows, inner), (inner, columns), (rows, columns)]
    )
    expected = out - 2 * a.astype(float) @ b
    maths_probe.thin_product(out, -2, a.T.copy() if turn_a else a, turn_a, b.T.copy() if turn_b else b, turn_b)
    np.testing.assert_allclose(out, expected, atol=1e-4)

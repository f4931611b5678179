import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ots_agents.tabular.gamma import fill_gamma
from ots_gym.jit.sampling import bits_at, box_muller, fill_normal, log32, new_rng
from support import call


def rng():
    return new_rng(np.random.SeedSequence(0))


def test_splitmix64_gives_its_published_first_outputs():
    outputs = [call(bits_at, np.uint64(0), i) for i in range(3)]
    assert outputs == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]


@given(st.floats(2.0**-60, 2.0**60, width=32))
def test_log32(x):
    assert call(log32, np.float32(x)) == pytest.approx(np.log(x), rel=3e-7, abs=1e-7)


@given(st.integers(0, 2**64 - 1))
def test_box_muller_matches_libm(bits):
    tail = ((bits >> 24) + 0.5) / 2**40
    angle = (
        (((bits % 2**22) + 0.5) / 2**22 - 0.5 + 2 * (bits >> 22 & 1) + (bits >> 23 & 1)) * np.pi / 2
    )
    expected = np.sqrt(-2 * np.log(tail)) * np.array([np.cos(angle), np.sin(angle)])
    assert call(box_muller, np.uint64(bits)) == pytest.approx(expected, rel=1e-5, abs=3e-4)


def test_normals_have_the_right_body_and_tails():
    draws = np.empty(40_000_000, np.float32)
    call(fill_normal, rng(), draws)
    assert stats.kstest(draws[::40], "norm").pvalue > 0.001
    for level in (1, 2, 3, 4, 4.5):
        expected = len(draws) * stats.norm.sf(level)
        for count in (np.sum(draws > level), np.sum(draws < -level)):
            assert abs(count - expected) < 4 * np.sqrt(expected)
    first, second = draws[:1_000_000], draws[20_000_000:21_000_000]  # from the same bits
    assert (
        np.abs(np.corrcoef([first, second, first**2, np.roll(first, 1)]) - np.eye(4)).max() < 0.004
    )


@pytest.mark.parametrize("shape", [0.2, 1, 1.5, 7, 300, 1e6])
def test_gammas_have_the_right_body_and_tails(shape):
    draws = np.empty(2_000_000, np.float32)
    call(fill_gamma, rng(), np.full_like(draws, shape), draws)
    chances = stats.gamma(shape).cdf(draws)
    assert stats.kstest(chances, "uniform").pvalue > 0.001
    for count in (np.sum(chances < 1e-4), np.sum(chances > 1 - 1e-4)):
        assert abs(count - 200) < 4 * np.sqrt(200)

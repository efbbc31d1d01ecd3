import numpy as np
import pytest
import torch
from scipy import stats

from recproof import ops
from recproof.errors import InputError
from recproof.ops._space import philox_key, space_of
from tests.ops.samples import assert_close, host, normal

# Counter, key and output, from the known-answer vectors published with Random123.
PHILOX_ANSWERS = [
    ([0, 0, 0, 0], 0, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ([0xFFFFFFFF] * 4, 2**64 - 1, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        0x299F31D0A4093822,
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ),
]
SETTINGS = {"mean": 3.5, "std": 1.2, "low": 1, "high": 5}
SOURCES = {
    "normal": (0, 5, stats.norm(3.5, 1.2)),
    "uniform": (1, 5, stats.uniform(1, 4)),
    "laplace": (2, 5, stats.laplace(3.5, 1.2 / 2**0.5)),
    "t5": (3, 5, stats.t(5, 3.5, 1.2 * (3 / 5) ** 0.5)),
    "t2.5": (3, 2.5, stats.t(2.5, 3.5, 1.2 * (0.5 / 2.5) ** 0.5)),
    "t1e6": (3, 1e6, stats.t(1e6, 3.5, 1.2)),
}


def reference(count, seed, mean, std, low, high, df=5):
    """The four sources in float64, from Philox in NumPy's integers."""
    words = [np.arange(count, dtype=np.uint64), *np.zeros((3, count), np.uint64)]
    for turn in range(10):
        key = (seed + turn * 0x9E3779B9) % 2**32, ((seed >> 32) + turn * 0xBB67AE85) % 2**32
        first, second = words[0] * 0xD2511F53, words[2] * 0xCD9E8D57
        words = [second >> 32 ^ words[1] ^ key[0], second % 2**32, first >> 32 ^ words[3] ^ key[1], first % 2**32]
    unit = [((word >> 8) + 1) / 2**24 for word in words]
    sines = [np.sin(((a % 256 * 256 + b % 256 + 0.5) / 2**16 - 0.5) * np.pi) for a, b in (words[:2], words[2:])]
    return np.array(
        [
            mean + std * np.sqrt(-2 * np.log(unit[0])) * sines[0],
            low + (high - low) * ((words[1] >> 9) + 0.5) / 2**23,
            mean + std / 2**0.5 * np.log(unit[2]) * np.where(words[1] & 256, 1, -1),
            mean + std * np.sqrt((df - 2) * (unit[3] ** (-2 / df) - 1)) * sines[1],
        ]
    )


@pytest.mark.parametrize(("counter", "key", "answer"), PHILOX_ANSWERS)
def test_philox_known_answers(backend, counter, key, answer):
    words = backend.put(np.array([counter] * 19, np.uint32).view(np.int32))
    space_of(words).launch("philox_words", philox_key(key), 19, words)
    assert host(words).view(np.uint32).tolist() == [answer] * 19


@pytest.mark.parametrize("shape", [(), (0, 3), (7,), (3, 5, 331), (64, 128)])
def test_every_back_end_draws_the_same_stream(backend, shape):
    weights, seed = np.array([0.4, 0.1, 0.3, 0.2]), 2**63 + 12345
    noise = ops.mixture_noise(shape, backend.put(weights), seed=seed, **SETTINGS)
    assert host(noise).dtype == np.float32
    assert_close(noise, (weights @ reference(int(np.prod(shape)), seed, **SETTINGS)).reshape(shape))


@pytest.mark.parametrize("source", SOURCES)
def test_each_source_and_its_tails_fit(backend, source):
    position, df, law = SOURCES[source]
    count = 200_000 if backend.name.startswith("emulated") else 2_000_000
    draws = host(ops.mixture_noise(count, backend.put(np.eye(4)[position]), df=df, seed=7, **SETTINGS))
    tails = np.logspace(np.log10(20 / count), -2.1, 6)
    edges = np.r_[0, tails, np.linspace(0.01, 0.99, 99), 1 - tails[::-1], 1]
    found, expected = np.histogram(draws, np.r_[-np.inf, law.ppf(edges[1:-1]), np.inf])[0], np.diff(edges) * count
    assert stats.chisquare(found, expected).pvalue > 1e-3
    outer = np.r_[:6, -6:0]
    assert stats.chi2(12).sf(((found - expected) ** 2 / expected)[outer].sum()) > 1e-3


def test_sources_and_neighbors_are_independent():
    draws = np.array([ops.mixture_noise(200_001, weights, seed=3) for weights in np.eye(4)])
    series = np.concatenate([draws[:, 1:], draws[:, :-1]])
    correlations = stats.spearmanr(np.concatenate([series, np.abs(series)]).T).statistic
    assert np.abs(correlations - np.eye(16)).max() < 4 / 200_000**0.5


@pytest.mark.parametrize("count", [0, 5, 5000])
def test_the_gradient_draws_again(backend, count):
    weights, upstream = backend.tensor([0.1, 0.2, 0.3, 0.4], grad=True), normal(count)
    ops.mixture_noise(count, weights, seed=11, **SETTINGS).backward(backend.tensor(upstream))
    assert_close(weights.grad.float(), reference(count, 11, **SETTINGS) @ upstream)


def test_tensors_follow_the_global_seed(backend):
    weights = backend.tensor([0.0, 0, 1, 0], grad=True)
    torch.manual_seed(5)
    first, second = ops.mixture_noise(100, weights), ops.mixture_noise(100, weights)
    torch.manual_seed(5)
    assert torch.equal(first, ops.mixture_noise(100, weights))
    assert not torch.equal(first, second)
    first.square().sum().backward()
    assert_close(weights.grad[2].float(), 2 * first.double().square().sum())


def test_numpy_without_a_seed_is_fresh():
    assert not np.array_equal(ops.mixture_noise(8, [1, 1, 1, 1]), ops.mixture_noise(8, [1, 1, 1, 1]))


@pytest.mark.parametrize("options", [{"df": 2}, {"std": -1}, {"low": 2}, {"mean": np.nan}, {"seed": -1}, {"seed": 0.5}])
def test_bad_settings_raise(options):
    with pytest.raises(InputError):
        ops.mixture_noise(3, np.ones(4), **options)


def test_sizes_may_be_narrow_integers():
    given, plain = (ops.mixture_noise((size, size), np.ones(4), seed=0) for size in (np.uint8(20), 20))
    np.testing.assert_array_equal(given, plain)

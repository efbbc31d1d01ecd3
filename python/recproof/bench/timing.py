"""How a case is checked and timed."""

import functools
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

ROUNDS = 3
MOST_COPIES = {"cpu": 1.3, "cuda": 1 / 0.7}  # A row that takes no more times its copy passes, whatever its peers do.


def host(array: Any) -> np.ndarray:
    """A NumPy, torch or CuPy array in NumPy."""
    if torch.is_tensor(array):
        return array.detach().cpu().numpy()
    return array.get() if hasattr(array, "__cuda_array_interface__") else np.asarray(array)


def assert_agree(ours: Any, theirs: Any) -> None:
    """Arrays, or tuples of them, are equal within float32's rounding."""
    if isinstance(ours, tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_agree(*pair)
        return
    found, expected = (a.detach() if torch.is_tensor(a) else torch.as_tensor(a) for a in (ours, theirs))
    found, expected = found.to(torch.float32), expected.to(found.device, torch.float32)
    scale = float(expected.nan_to_num(0, 0, 0).abs().max()) if expected.numel() else 0
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4 * scale)


@dataclass
class Case:
    input: str
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    least_bytes: int  # the inputs read once and the outputs written once
    check: Callable[[Any, Any], None] = assert_agree  # takes our result and a peer's
    peer_sample: float = 1  # the share of the work that the peers do, in which their time is linear


def contest(case: Case, device: str, seconds: float) -> dict[str, Any]:
    """Check each peer's result against ours, then time all in turn, for about `seconds` each, and take medians.

    A copy that reads and writes `least_bytes` in all takes its turn too. A row passes at twice the speed of its fastest
    peer, or within 1.3 times that copy's time; on a GPU, at 70% of the copy's rate.
    """
    ours = case.ours()
    for peer in case.peers.values():
        case.check(ours, peer())
    del ours
    source = torch.ones(case.least_bytes // 8, device=device)
    copy: Callable[[], Any] = functools.partial(source.clone().copy_, source)
    calls = {"recproof": case.ours, "copy": copy} | case.peers
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            samples[name] += _turn(call, device, seconds)
        # A peer that takes long and is far behind another gets no more turns.
        fastest = min(min(samples[name]) for name in case.peers)
        behind = [name for name in case.peers if min(samples[name]) > max(seconds, 1.5 * fastest)]
        calls = {name: call for name, call in calls.items() if name not in behind}
    times = {name: 1e3 * statistics.median(taken) for name, taken in samples.items()}
    ms, copy_ms = times.pop("recproof"), times.pop("copy")
    peers = {name: taken / case.peer_sample for name, taken in times.items()}
    best = min(peers, key=peers.__getitem__)
    return {
        "input": case.input,
        "ms": ms,
        "peer": best,
        "peer_ms": peers[best],
        "ratio": peers[best] / ms,
        "peer_sample": case.peer_sample,
        "copy_ms": copy_ms,
        "over_copy": ms / copy_ms,
        "passes": peers[best] >= 2 * ms or ms <= MOST_COPIES[device] * copy_ms,
        "gb_per_s": case.least_bytes / ms / 1e6,
        "peers": peers,
    } | ({"beyond_l2": case.least_bytes > _l2_bytes()} if device == "cuda" else {})


def _turn(call: Callable[[], Any], device: str, seconds: float) -> list[float]:
    """One round's times. The first call warms up, unless it is so long that this cannot matter."""
    if (first := _time(call, device)) > seconds / 2:
        return [first]
    deadline, times = time.perf_counter() + seconds / ROUNDS - first, [_time(call, device)]
    while time.perf_counter() < deadline:
        times.append(_time(call, device))
    return times


def copy_rate(device: str) -> float:
    """GB/s of a large copy, counting the bytes read and written."""
    source = torch.ones(2**28 if device == "cuda" else 2**25, device=device)
    target = torch.empty_like(source)
    return 2 * source.nbytes / min(_time(lambda: target.copy_(source), device) for _ in range(5)) / 1e9


def _l2_bytes() -> int:
    return torch.cuda.get_device_properties().L2_cache_size


@functools.cache
def _larger_than_l2() -> torch.Tensor:
    return torch.zeros(_l2_bytes(), device="cuda")


def _time(call: Callable[[], Any], device: str) -> float:
    """Seconds for one call. A GPU starts it idle and with a cold cache, so the time in Python counts too."""
    if device == "cpu":
        began = time.perf_counter()
        call()
        return time.perf_counter() - began
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    _larger_than_l2().sum()
    torch.cuda.synchronize()
    start.record()
    call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3

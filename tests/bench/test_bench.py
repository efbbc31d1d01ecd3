import os
import subprocess
import sys

import pandas as pd
import pytest

from recproof import bench, cli, ops
from recproof.bench import overhead, search, timing
from recproof.bench.setup import Setup
from recproof.bench.timing import Case, contest
from recproof.ops import _native


def test_every_primitive_has_a_benchmark():
    helpers = {"resolve_device"}
    assert {name for name in ops.__all__ if name.islower()} - helpers <= set(bench.PRIMITIVES) & set(overhead.CALLS)


@pytest.mark.parametrize("primitive", bench.PRIMITIVES)
def test_the_peers_compute_the_same_thing(primitive):
    rows = list(bench.run(Setup(tiny=True, seconds=0), [primitive]))
    assert rows
    assert all(row["peer_ms"] == min(row["peers"].values()) for row in rows)


@pytest.mark.parametrize("wrong", [1.01, float("nan")])
def test_a_wrong_result_is_never_timed(wrong):
    with pytest.raises(AssertionError):
        contest(Case("", lambda: wrong, {"peer": lambda: 1.0}, 0), "cpu", 0)


def test_a_sampled_peer_is_scaled_up_and_a_row_passes_by_either_bar(monkeypatch):
    def row(ours, peer, copy, sample=1):
        case = Case("", lambda: 1.0, {"peer": lambda: 1.0}, 0, peer_sample=sample)
        times = {case.ours: ours, case.peers["peer"]: peer}
        monkeypatch.setattr(timing, "_time", lambda call, device: times.get(call, copy))
        return contest(case, "cpu", 0)

    assert [row(2, *times)["passes"] for times in [(4, 1), (3.9, 1.6), (3.9, 1.5)]] == [True, True, False]
    scaled = row(2, 1, 0.5, sample=0.1)
    assert (scaled["ratio"], scaled["over_copy"]) == (5, 4)


def test_on_a_gpu_a_failed_case_is_a_row_and_the_run_goes_on(monkeypatch):
    def fails(*_):
        raise RuntimeError("out of memory")

    monkeypatch.setattr(Setup, "cuda", True)
    monkeypatch.setattr(timing, "contest", fails)
    rows = list(bench.run(Setup(tiny=True), ["top_k", "spmm"], ["large"]))
    assert [(row["passes"], row["error"]) for row in rows] == [(False, "RuntimeError: out of memory")] * 2


@pytest.mark.parametrize("primitive", [name for name in bench.PRIMITIVES if name != "knn_predict"])
def test_the_cases_for_a_gpu_agree_with_their_peers(primitive, monkeypatch):
    monkeypatch.setattr(Setup, "cuda", True)
    monkeypatch.setattr(Setup, "cupy", None)
    rows = list(bench.run(Setup(tiny=True, seconds=0), [primitive], ["large"]))
    assert rows
    assert [row["error"] for row in rows if "error" in row] == []


def test_the_search_is_projected_from_one_fold(monkeypatch, capsys):
    monkeypatch.setattr(search, "JOBS", (1,))
    (row,) = search.run(Setup(tiny=True))
    assert (row["sampled_fits"], row["fits"]) == (3, 30)
    assert row["projected_s"] == pytest.approx(row["start_s"] + 10 * row["sample_s"])
    monkeypatch.setattr(search, "run", lambda _: [row | {"passes": False}])
    assert cli.run(["bench", "--search", "--tiny", "--device", "cpu"]) == 0
    assert "miss" in capsys.readouterr().out


def test_the_skewed_shapes_give_one_line_half_the_ratings():
    setup = Setup()
    assert 2 * setup.heavy_user[[0]].nnz == 2 * setup.heavy_item[:, [0]].nnz == setup.heavy_user.nnz


@pytest.mark.slow
@pytest.mark.skipif("v3" not in _native.cpu_levels, reason="needs AVX2")
def test_the_switches_hold_both_sides_to_one_level():
    code = (
        "import torch; from numpy._core._multiarray_umath import __cpu_features__ as has; from recproof.ops import"
        " _native as n; print(n.cpu_level, n.cpu.thread_count(),"
        " torch.backends.cpu.get_cpu_capability(), has['X86_V4'])"
    )
    found = subprocess.check_output([sys.executable, "-c", code], env=os.environ | bench.switches("v3", 1), text=True)
    assert found.split() == ["v3", "1", "AVX2", "False"]


def test_the_commands(tmp_path, capsys):
    assert cli.run(["bench", "top_k", "--tiny", "--device", "cpu", "--out", str(tmp_path / "bench.csv")]) == 0
    assert set(pd.read_csv(tmp_path / "bench.csv")["primitive"]) == {"top_k"}
    assert cli.run(["bench", "nothing"]) == cli.run(["bench", "--shapes", "round"]) == 2
    assert cli.run(["doctor"]) == 0
    assert "CPU kernels in use" in capsys.readouterr().out


def test_the_overhead_command(capsys):
    assert cli.run(["bench", "--overhead", "--tiny"]) == 0
    printed = capsys.readouterr().out
    assert all(text in printed for text in (*overhead.CALLS, "import recproof.ops", "recproof --help"))
    assert cli.run(["bench", "--overhead", "--shapes", "tiny"]) == 2

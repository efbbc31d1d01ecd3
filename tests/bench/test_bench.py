import pandas as pd
import pytest

from recproof import bench, cli, ops
from recproof.bench.setup import Setup
from recproof.bench.timing import Case, contest


def test_every_primitive_has_a_benchmark():
    helpers = {"resolve_device"}
    assert {name for name in ops.__all__ if name.islower()} - helpers <= set(bench.PRIMITIVES)


@pytest.mark.parametrize("primitive", bench.PRIMITIVES)
def test_the_peers_compute_the_same_thing(primitive):
    rows = list(bench.run(Setup(tiny=True, seconds=0), [primitive]))
    assert rows
    assert all(row["peer_ms"] == min(row["peers"].values()) for row in rows)


@pytest.mark.parametrize("wrong", [1.01, float("nan")])
def test_a_wrong_result_is_never_timed(wrong):
    with pytest.raises(AssertionError):
        contest(Case("", lambda: wrong, {"peer": lambda: 1.0}, 0), "cpu", 0)


def test_the_commands(tmp_path, capsys):
    assert cli.run(["bench", "top_k", "--tiny", "--device", "cpu", "--out", str(tmp_path / "bench.csv")]) == 0
    assert set(pd.read_csv(tmp_path / "bench.csv")["primitive"]) == {"top_k"}
    assert cli.run(["bench", "nothing"]) == 2
    assert cli.run(["doctor"]) == 0
    assert "CPU kernels in use" in capsys.readouterr().out

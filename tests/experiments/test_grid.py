import os
from functools import partial

import numpy as np
import pytest
import threadpoolctl

from recproof.data import demo
from recproof.errors import InputError
from recproof.experiments import provenance
from recproof.experiments.cells import Cell, Shared
from recproof.experiments.grid import Grid, derive_seed, describe
from recproof.experiments.options import RunOptions
from recproof.experiments.resources import check_memory, local_room
from recproof.models import MODELS
from recproof.models.aggregation_function import AggregationFunction
from recproof.protocols import Model
from tests.doubles import ItemMean

RATINGS = demo(30, 20)


def squares(out, numbers, computed, ratings=RATINGS, fail_at=None):
    def square(number, shared):
        if number == fail_at:
            raise KeyboardInterrupt
        computed.append(number)
        return {"square": np.int64(number**2), "nothing": np.nan}

    with RunOptions(out=out, device="cpu") as options:
        values = Grid("test", ratings, {}, options).run([Cell(n, partial(square, n)) for n in numbers])
    return [value["square"] for value in values]


def test_an_interrupted_run_loses_only_the_cell_in_flight(tmp_path):
    computed = []
    with pytest.raises(KeyboardInterrupt):
        squares(tmp_path, range(5), computed, fail_at=3)
    assert squares(tmp_path, range(5), computed) == [0, 1, 4, 9, 16]
    assert computed == [0, 1, 2, 3, 4]


def test_other_data_and_damaged_cells_are_never_reused(tmp_path):
    computed = []
    squares(tmp_path, [2], computed)
    (cell,) = (tmp_path / "cells").iterdir()
    cell.write_text(cell.read_text()[:-5])
    assert squares(tmp_path, [2], computed) == [4]
    squares(tmp_path, [2], computed, demo(30, 20, seed=1))
    assert computed == [2, 2, 2]


def test_other_code_of_the_same_version_neither_reuses_cells_nor_replaces_results(tmp_path, monkeypatch):
    computed = []
    squares(tmp_path, [2], computed)
    Grid("test", RATINGS, {}, RunOptions(device="cpu")).result([{"seed": 0}], []).save(tmp_path / "saved")
    monkeypatch.setattr(provenance, "_build_digest", lambda: "other")
    squares(tmp_path, [2], computed)
    assert computed == [2, 2]
    with pytest.raises(InputError, match="differ in the build of recproof"):
        squares(tmp_path / "saved", [2], computed)


def test_a_slot_keeps_only_its_latest_value():
    shared, made = Shared(), []
    for slot, key in ["a1", "a1", "b1", "a1", "a2", "a1"]:
        shared.get(slot, key, partial(made.append, slot + key))
    assert made == ["a1", "b1", "a2", "a1"]


def test_jobs_divide_the_threads_and_a_group_shares_its_work(monkeypatch):
    def where(shared):
        pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
        return os.getpid(), max(pools), shared.get("token", 0, lambda: os.urandom(8).hex())

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    steps = []
    grid = Grid("test", RATINGS, {}, RunOptions(device="cpu", jobs=2, progress=lambda *step: steps.append(step)))
    processes, threads, tokens = zip(*grid.run([Cell(n, where, n % 2) for n in range(4)], "stage"), strict=True)
    assert os.getpid() not in processes
    assert set(threads) == grid.threads == {1}
    assert tokens[0] == tokens[2] != tokens[1] == tokens[3]
    assert steps == [("stage", done, 4) for done in range(5)]


def test_seeds_depend_on_the_key_alone():
    assert derive_seed(np.int64(1), "split") == derive_seed(1, "split")
    assert len({derive_seed(seed, role) for seed in range(50) for role in ("split", "model")}) == 100


def test_an_own_objects_state_is_part_of_its_description():
    first, same, other = (describe(MODELS.resolve(ItemMean(shrinkage))) for shrinkage in (2, 2, 3))
    assert first == same != other


def test_a_method_inside_another_is_described_in_full():
    inner = MODELS.resolve(ItemMean())
    assert describe(AggregationFunction(model=inner))["settings"]["model"] == describe(inner)


def test_work_that_cannot_fit_is_refused_with_its_estimate():
    check_memory("small", 1000, local_room(4))
    with pytest.raises(InputError, match=r"huge needs about 1,000,000\.0 GB, and there is room for .* each of 2 jobs"):
        check_memory("huge", 10**15, local_room(2))


class Around(Model):
    def __init__(self, power):
        self.wrapped, self.power = MODELS.create("svd"), power


def test_an_own_class_is_not_taken_for_the_model_that_it_wraps():
    assert describe(Around(1)) == describe(Around(1)) != describe(Around(2))

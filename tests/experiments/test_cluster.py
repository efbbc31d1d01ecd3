"""A real Dask scheduler on the loopback interface, with two worker processes."""

import contextlib
import logging
import os
import signal
import socket
import sys
import time
from functools import partial

import distributed
import pandas as pd
import pytest
import threadpoolctl
from distributed.utils_test import captured_logger

import recproof as rp
from recproof.attacks import ATTACKS
from recproof.cli import run
from recproof.data import demo
from recproof.experiments import cluster as cluster_module
from recproof.experiments.cells import Cell
from recproof.experiments.grid import Grid
from recproof.experiments.options import RunOptions
from recproof.models.svd import SVD

RATINGS = demo(120, 80)
GRID = {"attacks": ["average", "copy", "love-hate"], "seeds": 4, "device": "cpu"}


@pytest.fixture(scope="module")
def cluster():
    settings = {"n_workers": 2, "threads_per_worker": 2, "memory_limit": "3GB", "host": "127.0.0.1"}
    with distributed.LocalCluster(**settings, dashboard_address="127.0.0.1:0", silence_logs=100) as started:
        yield started


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster, set_as_default=False) as connected:
        connected.wait_for_workers(2)
        yield connected


def on(cluster, cells, **options):
    with RunOptions(scheduler=cluster.scheduler_address, device="cpu", **options) as opened:
        return Grid("test", RATINGS, {}, opened).run(cells)


def test_a_run_that_loses_a_worker_equals_the_serial_one(cluster, client, tmp_path):
    pids, victim, fits = set(client.run(os.getpid).values()), tmp_path / "victim", []
    clean = RATINGS.shape

    class Fatal(SVD):
        def _fit(self, ratings):
            """The first worker to reach the second attacked fit of a group is killed in it."""
            fits.extend([ratings.shape] * (ratings.shape != clean))
            if len(fits) == 2 and os.getpid() in pids:
                with contextlib.suppress(FileExistsError):
                    victim.symlink_to(str(os.getpid()))
                    os.kill(os.getpid(), signal.SIGKILL)
            super()._fit(ratings)

    models = {"svd": Fatal(), "popularity": "popularity"}
    spread = rp.audit(RATINGS, models, **GRID, scheduler=cluster.scheduler_address, out=tmp_path)
    assert int(victim.readlink().name) in pids - set(client.run(os.getpid).values())
    serial = rp.audit(RATINGS, list(models), **GRID)
    pd.testing.assert_frame_equal(spread.table, serial.table, check_exact=True)
    pd.testing.assert_frame_equal(rp.load_result(tmp_path).tables["targets"], serial.tables["targets"])


def test_the_ratings_are_sent_once(cluster, monkeypatch):
    ratings, sizes, submit = demo(2000, 500, 100_000), [], distributed.Client.submit

    def measured(self, function, *arguments, **options):
        sizes.append(sum(len(argument) for argument in arguments if isinstance(argument, bytes)))
        return submit(self, function, *arguments, **options)

    monkeypatch.setattr(distributed.Client, "submit", measured)
    rp.audit(ratings, "popularity", "random", 0.01, seeds=3, scheduler=cluster.scheduler_address, device="cpu")
    assert len(sizes) == 1 + 3 + 3
    assert sum(sizes[1:]) < ratings.nnz < sizes[0] / 8


def test_a_worker_computes_one_group_at_a_time_with_all_its_threads(cluster, client):
    def where(shared):
        began, pools = time.time(), threadpoolctl.threadpool_info()
        time.sleep(0.1)
        return os.getpid(), began, time.time(), {pool["user_api"]: pool["num_threads"] for pool in pools}["openmp"]

    runs = pd.DataFrame(on(cluster, [Cell(n, where) for n in range(8)]), columns=["pid", "began", "ended", "threads"])
    assert set(runs["pid"]) == set(client.run(os.getpid).values())
    assert set(runs["threads"]) == {2}
    for _, turns in runs.sort_values("began").groupby("pid"):
        assert (turns["began"].to_numpy()[1:] >= turns["ended"].to_numpy()[:-1]).all()


def test_cells_are_kept_as_they_finish_and_a_workers_error_arrives_as_it_is(cluster, tmp_path):
    def cell(number, shared):
        deadline = time.monotonic() + 30
        while number == 1 and not list(tmp_path.glob("cells/*.json")) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert time.monotonic() < deadline
        if number == 2:
            raise rp.InputError("it diverged")
        return number

    cells = [Cell(n, partial(cell, n), "one group") for n in range(3)]
    with pytest.raises(rp.InputError, match="it diverged"):
        on(cluster, cells, out=tmp_path, progress=lambda stage, done, total: time.sleep(done == 1))
    assert on(cluster, [Cell(n, None) for n in range(2)], out=tmp_path) == [0, 1]


def test_torch_gets_all_threads_from_a_workers_first_cell_on(cluster, client):
    def threads(shared):
        import torch

        return torch.get_num_threads()

    assert on(cluster, [Cell(n, threads) for n in range(6)]) == [2] * 6


def test_a_worker_drops_the_rest_of_its_group_after_ctrl_c(cluster, client, tmp_path):
    def cell(number, shared):
        (tmp_path / str(number)).touch()
        time.sleep(0.2)

    def interrupt(stage, done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        on(cluster, [Cell(n, partial(cell, n), "one group") for n in range(50)], progress=interrupt)
    while any(client.run(lambda dask_worker: len(dask_worker.active_threads)).values()):
        time.sleep(0.1)
    assert len(list(tmp_path.iterdir())) < 50


def test_saved_fakes_are_those_of_the_cluster(cluster, tmp_path):
    class Located(type(ATTACKS.create("average"))):
        def fit(self, train):
            distributed.get_worker()  # It raises anywhere else, as a fit would without the workers' GPU.
            return super().fit(train)

    grid = {"sizes": 0.1, "seeds": 1, "save_fakes": True, "device": "cpu"}
    rp.audit(RATINGS, attacks=Located(), out=tmp_path / "there", scheduler=cluster.scheduler_address, **grid)
    rp.audit(RATINGS, attacks="average", out=tmp_path / "here", **grid)
    there, here = (next(tmp_path.glob(f"{side}/fakes/*/ratings.csv")).read_bytes() for side in ("there", "here"))
    assert there == here


def test_the_command_line_takes_a_scheduler(cluster, tmp_path, capsys):
    RATINGS.to_frame().to_csv(tmp_path / "ratings.csv", index=False)
    command = ["audit", str(tmp_path / "ratings.csv"), "--attacks", "copy", "--seeds", "2", "--device", "cpu"]
    assert run(command) == 0
    serial = capsys.readouterr().out
    assert run([*command, "--scheduler", cluster.scheduler_address]) == 0
    assert capsys.readouterr().out == serial


def test_the_workers_memory_is_the_limit(cluster):
    class Large(rp.Model):
        def memory(self, users, items, ratings):
            return 4 * 10**9

    with pytest.raises(rp.InputError, match=r"needs about 4\.0 GB, and there is room for 3\.0 GB"):
        rp.audit(RATINGS, Large(), "copy", scheduler=cluster.scheduler_address, device="cpu")


def test_a_module_that_the_workers_lack_is_named(cluster, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("from tests.doubles import ItemMean\n\n\nclass Mine(ItemMean): ...\n")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    with pytest.raises(rp.InputError, match="cannot import only_here"):
        rp.audit(RATINGS, "only_here:Mine", "copy", scheduler=cluster.scheduler_address, device="cpu")


def test_workers_with_other_code_are_refused(cluster, monkeypatch):
    monkeypatch.setattr(cluster_module, "source_digest", lambda: "other")
    with pytest.raises(rp.InputError, match="another version of recproof"):
        on(cluster, [])


def test_a_worker_that_joins_later_with_other_code_is_refused(cluster, monkeypatch):
    def after_the_survey(*_):
        monkeypatch.setattr(cluster_module, "source_digest", lambda: "other")

    with pytest.raises(rp.InputError, match="another version of recproof"):
        on(cluster, [Cell(0, lambda shared: 0)], progress=after_the_survey)


def test_a_run_says_that_it_waits_for_a_worker_and_leaves_the_schedulers_log_and_the_users_client_alone(caplog):
    settings = {"n_workers": 0, "processes": False, "protocol": "tcp", "host": "127.0.0.1", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(**settings, dashboard_address="127.0.0.1:0") as own,
        distributed.Client(own) as mine,
        caplog.at_level(logging.INFO, "recproof"),
        captured_logger("distributed.core", logging.ERROR) as errors,
    ):
        cluster_module.log.addFilter(start_a_worker := lambda record: own.scale(1) or True)
        try:
            assert on(own, [Cell(0, lambda shared: time.sleep(0.5))]) == [None]
        finally:
            cluster_module.log.removeFilter(start_a_worker)
        assert "no worker; waiting" in caplog.text
        assert not errors.getvalue()
        assert mine.submit(abs, -1).result() == 1


def test_an_address_where_no_scheduler_listens_is_named(monkeypatch):
    monkeypatch.setattr(cluster_module, "_PATIENCE", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(rp.InputError, match=f"cannot reach a Dask scheduler at {address}"):
            rp.audit(RATINGS, scheduler=address)
        with pytest.raises(rp.InputError, match="not both"):
            rp.audit(RATINGS, scheduler=address, jobs=2)


def test_a_scheduler_that_goes_away_ends_the_run():
    settings = {"n_workers": 1, "processes": False, "protocol": "tcp", "host": "127.0.0.1"}
    with distributed.LocalCluster(**settings, dashboard_address="127.0.0.1:0", silence_logs=100) as own:
        cells = [Cell(n, lambda shared: time.sleep(0.2)) for n in range(50)]
        with pytest.raises(rp.InputError, match="scheduler is gone"):
            on(own, cells, progress=lambda stage, done, total: done == 1 and own.close())

"""Runs that are killed, interrupted, short of disk or memory, or in each other's way, as real processes."""

import contextlib
import dataclasses
import itertools
import json
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import recproof as rp
from recproof.cli import run
from recproof.data import demo

RATINGS = demo(80, 60)
GRID = {"attacks": ["average", "copy"], "sizes": [0.05, 0.1], "seeds": 3, "device": "cpu"}
SMALL = ["--attacks", "copy", "--sizes", "5%", "--seeds", "1", "--device", "cpu"]
RECPROOF = [sys.executable, "-m", "recproof"]
# A model that reports its process and then fits for as long as the file `hold` exists.
SLOW = """
import os, pathlib, time
from tests.doubles import ItemMean

class Slow(ItemMean):
    def fit(self, ratings):
        pathlib.Path(f"{os.getpid()}.pid").touch()
        while os.path.exists("hold"):
            time.sleep(0.02)
        super().fit(ratings)
"""


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A working directory with ratings.csv in it."""
    paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(paths))
    monkeypatch.chdir(tmp_path)
    RATINGS.to_frame().to_csv("ratings.csv", index=False)
    return tmp_path


@pytest.fixture(scope="module")
def expected():
    return rp.audit(RATINGS, **GRID)


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def forked(work, *arguments):
    child = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    child.start()
    return child


def content(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*.*")}


def alive(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@contextlib.contextmanager
def held_run(here, jobs):
    """A run in its own process group, once each of its jobs is in a fit; and those jobs' process ids."""
    (here / "slow.py").write_text(SLOW)
    (here / "hold").touch()
    command = ["audit", "ratings.csv", "--models", "slow:Slow", *SMALL, "--seeds", "2", "--out", "out"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    # A shell's background job, which the tests may be, inherits an ignored Ctrl-C.
    own = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen([*RECPROOF, *command, "--jobs", str(jobs)], **own, **pipes) as process:
        try:
            until(lambda: len(list(here.glob("*.pid"))) == jobs)
            yield process, [int(path.stem) for path in here.glob("*.pid")]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_a_run_killed_at_random_moments_keeps_its_cells_and_ends_the_same(tmp_path, expected):
    began = time.monotonic()
    rp.audit(RATINGS, **GRID)
    rng, span, kept = np.random.default_rng(0), time.monotonic() - began, {}
    for kills in itertools.count():
        child = forked(lambda: rp.audit(RATINGS, **GRID, out=tmp_path))
        child.join(rng.uniform(0, span / 5) * 1.3**kills)
        child.kill()
        child.join()
        cells = {path: path.stat().st_ino for path in tmp_path.glob("cells/*.json")}
        assert cells.items() >= kept.items()  # None is lost, and none was written again.
        assert all("value" in json.loads(path.read_bytes()) for path in cells)
        kept = cells
        if child.exitcode != -signal.SIGKILL:
            break
    assert (child.exitcode, kills > 2) == (0, True)
    pd.testing.assert_frame_equal(rp.load_result(tmp_path).table, expected.table, check_exact=True)
    assert not list(tmp_path.rglob("*.partial"))


def test_a_save_killed_at_any_step_reads_as_the_old_result_the_new_one_or_an_error(tmp_path, expected):
    old = dataclasses.replace(expected, render=lambda result: "old")
    new = dataclasses.replace(old, table=old.table[:3], tables={"targets": old.table[:1]}, render=lambda result: "new")

    def save_until(folder, step):
        steps = itertools.count()
        events = "open", "os.rename", "os.remove"
        sys.addaudithook(lambda event, _: event in events and next(steps) == step and os.kill(os.getpid(), 9))
        new.save(folder, force=True)

    seen = set()
    for step in itertools.count():
        old.save(folder := tmp_path / str(step))
        (child := forked(save_until, folder, step)).join()
        try:
            found = rp.load_result(folder)
        except rp.InputError as error:
            seen.add(str(error).rpartition("; ")[2])
        else:
            name, whole = ("old", old) if len(found.table) > 3 else ("new", new)
            assert len(found.tables["targets"]) == len(whole.tables["targets"])
            assert content(folder).get("report.html", name.encode()) == name.encode()
            seen.add(name)
        new.save(folder, force=True)
        assert not list(folder.glob("*.partial"))
        if child.exitcode != -signal.SIGKILL:
            break
    assert seen == {"old", "new", "run the same command again"}


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_stops_the_run_and_its_jobs(here, jobs):
    with held_run(here, jobs) as (process, pids):
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 130
        until(lambda: not any(map(alive, pids)))
        assert "Traceback" not in process.stderr.read()


def test_jobs_end_with_a_killed_run(here):
    with held_run(here, 2) as (process, pids):
        process.kill()
        until(lambda: not any(map(alive, pids)), 30)
        assert run(["audit", "ratings.csv", *SMALL, "--out", "out"]) == 0


def test_a_killed_job_is_a_one_line_error(here):
    with held_run(here, 2) as (process, pids):
        os.kill(pids[0], signal.SIGKILL)
        assert process.wait(60) == 2
        assert process.stderr.read().splitlines()[-1].startswith("recproof: error: a job was killed")


def test_a_second_run_into_the_folder_is_refused_and_the_first_finishes(here, capsys, expected):
    with held_run(here, 1) as (process, _):
        assert run(["audit", "ratings.csv", *SMALL, "--out", "out", "--force"]) == 2
        assert "another run is using out" in capsys.readouterr().err
        with pytest.raises(rp.InputError, match="another run is using"):
            expected.save("out")
        (here / "hold").unlink()
        assert process.wait(120) == 0
    assert set(rp.load_result("out").table["model"]) == {"slow:Slow"}


def test_a_failed_run_lets_go_of_its_folder(tmp_path):
    with pytest.raises(ZeroDivisionError) as caught:  # It keeps the run's frames alive, as a notebook does.
        rp.audit(RATINGS, **GRID, out=tmp_path, progress=lambda *_: 1 / 0)
    assert caught.traceback
    assert len(rp.audit(RATINGS, **GRID, out=tmp_path).table) == 12


def unshared(*command):
    if subprocess.run(["sh", "-c", "unshare -rm mount -t tmpfs none ."], capture_output=True).returncode:
        pytest.skip("this system gives its users no namespaces")
    return subprocess.run(["unshare", *command], capture_output=True, text=True)


ON_A_FULL_DISK = """
import contextlib, os, pathlib, sys
from recproof.cli import run

def files():
    return {path: path.read_bytes() for path in pathlib.Path("disk").rglob("*") if path.is_file()}

audit = ["audit", "ratings.csv", *sys.argv[1:], "--out", "disk/out", "--force"]
others = [[name, "ratings.csv", "--out", f"disk/{name}", "--force"] for name in ("scan", "denoise", "groups")]
assert not any(run(command) for command in (audit, *others))
with contextlib.suppress(OSError), open("disk/filler", "wb") as filler:
    filler.write(bytes(2**21))
before = files()
assert {run(command) for command in (audit, [*audit, "--seeds", "2"], *others)} == {2}
assert files() == before
os.truncate("disk/filler", len(before[pathlib.Path("disk/filler")]) - 5 * 4096)  # Room for cells, but no report.
assert run([*audit, "--seeds", "2"]) == 2
assert all(path.read_bytes() == old for path, old in before.items() if path.name != "filler")
os.remove("disk/filler")
assert run([*audit, "--seeds", "2"]) == 0
"""


def test_a_full_disk_is_a_one_line_error_and_costs_no_earlier_output(here):
    mounted = 'mkdir disk && mount -t tmpfs -o size=1m none disk && exec "$@"'
    done = unshared("-rm", "sh", "-c", mounted, "sh", sys.executable, "-c", ON_A_FULL_DISK, *SMALL)
    assert done.returncode == 0, done.stderr
    errors = [line for line in done.stderr.splitlines() if line.startswith("recproof: error: cannot write disk/")]
    assert len(errors) == 6
    assert all(line.endswith("No space left on device") for line in errors)


def test_an_unwritable_folder_is_refused_before_the_work(here):
    (here / "locked").mkdir(0o555)
    outputs = {"audit": "locked", "groups": "locked/new", "scan": "locked/a.csv", "denoise": "locked/a.csv"}
    commands = [[name, "ratings.csv", "--out", out] for name, out in outputs.items()]
    code = (
        "import recproof as rp; from recproof.cli import run\n"
        "rp.Model.fit = rp.Detector.observe = rp.data.Ratings.standard = None\n"
        f"assert set(map(run, {commands})) == {{2}}"
    )
    done = unshared("-U", sys.executable, "-c", code)  # Without this, root could write anywhere.
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("recproof: error: cannot write to the folder locked") == 4


def test_output_that_cannot_be_printed_is_no_traceback():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*RECPROOF, "list"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "recproof: error: No space left on device\n")


def test_under_a_memory_cap_a_method_that_cannot_fit_is_refused_with_its_estimate(here):
    wide = np.arange(40_000)
    pd.DataFrame({"user": wide // 2, "item": wide * 7 % 20_001, "rating": wide % 5 + 1}).to_csv("wide.csv", index=False)
    command = [*RECPROOF, "audit", "wide.csv", *SMALL, "--models"]

    def capped(model):
        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (6 * 2**30,) * 2)

        return subprocess.run([*command, model], preexec_fn=cap, capture_output=True, text=True)

    refused = capped("ease")
    assert refused.returncode == 2
    assert "recproof: error: ease needs about 8." in refused.stderr
    assert "fits" not in refused.stderr
    assert capped("popularity").returncode == 0

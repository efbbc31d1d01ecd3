import csv
import dataclasses
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recproof import load_result
from recproof.data import demo
from recproof.errors import InputError
from recproof.experiments import files
from recproof.experiments.grid import Grid
from recproof.experiments.options import RunOptions
from recproof.experiments.results import read_result, summarize
from recproof.metrics import mean_interval

IDS = ["007", "7", "NA", "=1+1", "+x", "-5", "-5+x", "@a", "'quoted", 'a,"b"\nc', "\tx", "é"]


def result(setting=1, ratings=None):
    rows = [{"id": name, "seed": 0, "value": 1 / (n + 3), "gap": np.nan, "flag": n > 2} for n, name in enumerate(IDS)]
    grid = Grid("test", ratings or demo(30, 20), {"setting": setting}, RunOptions(device="cpu"))
    return grid.result(rows, ["id"], tables={"extra": pd.DataFrame({"=item": ["01", "1"]})})


def test_a_saved_result_loads_exactly(tmp_path):
    saved = result()
    saved.save(tmp_path)
    loaded = read_result(tmp_path)
    pd.testing.assert_frame_equal(loaded.table, saved.table, check_exact=True)
    pd.testing.assert_frame_equal(loaded.tables["extra"], saved.tables["extra"])
    assert loaded.manifest == saved.manifest


def test_no_cell_opens_as_a_formula(tmp_path):
    result().save(tmp_path)
    with (tmp_path / "results.csv").open(newline="") as file:
        ids = [row["id"] for row in csv.DictReader(file)]
    assert ids[:8] == ["007", "7", "NA", "'=1+1", "'+x", "-5", "'-5+x", "'@a"]


def test_other_settings_or_data_need_force(tmp_path):
    result().save(tmp_path)
    result().save(tmp_path)
    with pytest.raises(InputError, match=r"differ in setting;.*--force"):
        Grid("test", demo(30, 20), {"setting": 2}, RunOptions(out=tmp_path, device="cpu"))
    with pytest.raises(InputError, match="differ in data"):
        result(ratings=demo(30, 20, seed=1)).save(tmp_path)
    result(2).save(tmp_path, force=True)
    assert read_result(tmp_path).settings == {"setting": 2}


def test_strangers_and_the_input_are_not_overwritten(tmp_path):
    path = tmp_path / "results.csv"
    path.write_text("mine")
    with pytest.raises(InputError, match="in the way"):
        result().save(tmp_path)
    ratings = dataclasses.replace(demo(30, 20), source=path)
    with pytest.raises(InputError, match="is the input"):
        result(ratings=ratings).save(tmp_path, force=True)
    with pytest.raises(InputError, match="is the input"):
        files.check_output(path, ratings, force=True)
    with pytest.raises(InputError, match="cannot create the folder"):
        result().save(path)
    assert path.read_text() == "mine"


@pytest.mark.parametrize("use", ["none", "edited", "input"])
def test_replacing_results_removes_their_old_tables_unless_they_are_in_use(tmp_path, use):
    result().save(tmp_path)
    extra = tmp_path / "extra.csv"
    if use == "edited":
        extra.write_text("mine")
    source = extra.resolve() if use == "input" else None
    dataclasses.replace(result(2), tables={}, source=source).save(tmp_path, force=True)
    assert extra.exists() == (use != "none")


def test_an_output_is_no_folder_and_no_input_under_another_spelling(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "labels.csv").write_text("mine")
    with pytest.raises(InputError, match="is the input"):
        files.check_output(tmp_path / "labels.csv", None, True, "~/labels.csv")
    with pytest.raises(InputError, match="is a folder"):
        files.check_output(tmp_path, None, force=True)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    files.write_text(tmp_path / "a", "old")
    monkeypatch.setattr(files.os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        files.write_text(tmp_path / "a", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_incomplete_or_newer_folders_are_not_read(tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        read_result(tmp_path)
    result().save(tmp_path)
    (tmp_path / "results.csv").write_text("id\n")
    with pytest.raises(InputError, match="interrupted save"):
        read_result(tmp_path)
    (tmp_path / "manifest.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="format 99"):
        read_result(tmp_path)


def test_a_summary_takes_one_name_and_refuses_an_unknown_one():
    saved = result()
    pd.testing.assert_frame_equal(saved.summary("flag", "value"), saved.summary(["flag"], ["value"]))
    with pytest.raises(InputError, match="no column 'nothing'; it has id, seed"):
        saved.summary(by="nothing")


def test_rows_of_one_seed_count_as_one_repeat():
    table = pd.DataFrame({"kind": "a", "seed": [0, 0, 1, 1, 2, 2], "value": [1, 3, 2, 4, 6, 8]})
    assert summarize(table, ["kind"], ["value"]).values.tolist() == [["a", *mean_interval([2, 3, 7])]]


def test_a_stored_folder_of_format_1_opens_whole_and_saves_again(tmp_path):
    folder = Path(__file__).with_name("format_1")
    stored = load_result(folder)
    assert stored.summary()["hit_rate"].tolist() == pytest.approx(pd.read_csv(folder / "results.csv")["hit_rate"])
    stored.save(tmp_path)
    for name in ("results.csv", "targets.csv"):
        assert (tmp_path / name).read_bytes() == (folder / name).read_bytes()
    assert "average" in (tmp_path / "report.html").read_text()

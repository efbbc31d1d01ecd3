"""Ratings as people bring them, through the command line. The refusals are in tests/data/test_bad_files.py."""

import csv
import gzip
import json
import os
import re

import pandas as pd
import pytest

from recproof.cli import COMMANDS, run
from recproof.data import demo
from tests.data.files import EXPECTED, HEADER, ROWS, archive, text, workbook


@pytest.fixture
def denoise(tmp_path, capsys):
    """The cells that `recproof denoise` writes for a file's content, and its line on what it read."""

    def denoise(content):
        (tmp_path / "in").write_bytes(content.encode() if isinstance(content, str) else content)
        assert (
            run(["denoise", f"{tmp_path}/in", "--method", "none", "--device", "cpu", "--out", f"{tmp_path}/out"]) == 0
        )
        with (tmp_path / "out").open(encoding="utf-8") as file:
            cells = {(row["user"], row["item"]): float(row["rating"]) for row in csv.DictReader(file)}
        return cells, capsys.readouterr().err.splitlines()[0]

    return denoise


FORMS = {
    "no header": text("::", None),
    "other names": text("|", ("Stars", "ASIN", "user_id:token"), [row[::-1] for row in ROWS]),
    "a spreadsheet's": "\ufeffMy ratings\r\n\r\n" + text(" ; ", end="\r\n;;\r\n").replace(".", ","),
    "gzip": gzip.compress(text("\t").encode()),
    "zip": archive(mine=text(" ")),
    "json": "\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in ROWS),
    "xlsx": workbook(sheet=[HEADER, *ROWS]),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_ratings_under_the_files_own_ids(denoise, form):
    cells, line = denoise(FORMS[form])
    assert cells == EXPECTED
    assert line.startswith("in: 5 users, 3 items, 6 ratings, -1 to 4.5 by 0.5; user=")


def test_repeats_and_empty_cells_are_counted(denoise):
    cells, line = denoise(
        "user,item,rating,plot,time,votes\na,x,0,,9,1\na,x,5,5,8,2\nb,x,,1,7,3\nb,y,-2,4,6,4\nc,y,5,0,5,5\n"
    )
    assert cells == {("a", "x"): 0, ("b", "y"): -2, ("c", "y"): 5}
    assert line == (
        "in: 3 users, 2 items, 3 ratings, -2 to 5 by 1; criteria plot; user=user, item=item, rating=rating, time=time; "
        "not used: votes; rows without a rating skipped: 1; repeats merged: 1"
    )


def test_a_table_without_a_candidate_for_the_rating_is_implicit_feedback(denoise):
    cells, line = denoise("user,item,timestamp\na,x,881250949\nb,y,881250950\n")
    assert cells == {("a", "x"): 1, ("b", "y"): 1}
    assert "implicit feedback" in line


# A formula, HTML, Rich's markup, a terminal's escape sequence and Matplotlib's mathematics.
TRAP = "=<i>[red]\x1b[2J$^$,"
PLAIN = demo(40, 30, 500, criteria=2).to_frame()
FRAME = PLAIN.assign(user=TRAP + "u" + PLAIN["user"], item=TRAP + "i" + PLAIN["item"])
FRAME = FRAME.rename(columns={FRAME.columns[-1]: TRAP})
SMALL = "--seeds 1 --device cpu --out out"
ARGUMENTS = {
    "audit": f"--models popularity --attacks average --sizes 10% --targets 2 --detectors pca --save-fakes {SMALL}",
    "scan": "--labels labels.csv --detector fraudar --out out/accounts.csv",
    "denoise": "--device cpu --out out/ratings.csv",
    "groups": "--members members.csv --model popularity --device cpu --out out",
    "reproduce noise": f"--kinds flip --rates 10% --defenses residual {SMALL}",
    "reproduce dst-gan": f"--models popularity,ease --no-noise {SMALL}",
    "reproduce mc-gsa": f"--rules mup-sum --lengths 2 --filler-shares 10% --folds 2 --strategies average {SMALL}",
    "reproduce mdm-gansa": f"--questions 2 --models popularity --attacks random --sizes 10% {SMALL}"
    " --schedule 1,1,1,1 --trials 0",
    "bench": "dst_confidence --tiny --shapes ml-1m --device cpu --out out/times.csv --data",
}


@pytest.mark.parametrize("command", [command for command in COMMANDS if command not in ("list", "doctor")])
def test_each_command_says_what_it_read_and_keeps_ids_as_text(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", dict(os.environ))  # `bench` sets switches in it
    FRAME.to_csv(f"{TRAP}.csv", index=False)
    users = FRAME["user"].unique()
    pd.DataFrame({"user": users[:9], "label": [1, 0, 0] * 3}).to_csv("labels.csv", index=False)
    pd.DataFrame({"team": TRAP + "g", "member": users[[0, 1, 1]]}).to_csv("members.csv", index=False)
    assert run([*command.split(), *ARGUMENTS[command].split(), f"{TRAP}.csv"]) == 0
    printed, notes = capsys.readouterr()
    shown = TRAP.replace("\x1b", r"\x1b")
    assert notes.startswith(f"{shown}.csv: 40 users, 30 items, 500 ratings, 1 to 5 by 1; criteria ")
    assert "\x1b" not in printed + notes
    if command in ("scan", "denoise", "groups"):
        assert shown in printed
    if command == "scan":
        assert "labels.csv: 3 fake and 6 real accounts; user=user, label=label\n" in printed
    if command == "groups":
        assert "members.csv: 1 groups, 2 members; group=team, user=member; repeats merged: 1\n" in notes
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert files
    for path in files:
        content = path.read_text("utf-8")  # No pickle decodes as UTF-8.
        if path.suffix == ".html":
            assert "=&lt;i&gt;[red]" in content
            assert "<i>[red]" not in content
        if path.suffix == ".csv":
            check_csv(pd.read_csv(path, dtype=str, keep_default_na=False), fakes="fakes" in path.parts)


def check_csv(table, fakes):
    """No cell is a formula, and every id is one of the file's, or a fake's."""
    for cell in {*table.columns, *table.to_numpy().ravel()}:
        assert not re.match(r"[=+@]|-(?!\d|inf)", cell)
    for name in ("item",) if fakes else ("item", "user"):
        if name in table:
            assert set(table[name]) <= set("'" + FRAME[name])
    for targets in table.get("targets", []):
        if targets.startswith("["):
            assert set(json.loads(targets)) <= set(FRAME["item"])


def test_an_affine_change_of_scale_changes_no_list(tmp_path):
    lists = []
    for name, frame in {"stars": PLAIN, "percent": PLAIN.assign(rating=PLAIN["rating"] * 25 - 75)}.items():
        frame[list(HEADER)].to_csv(tmp_path / f"{name}.csv", index=False)
        assert run(["groups", f"{tmp_path}/{name}.csv", "--device", "cpu", "--out", f"{tmp_path}/{name}"]) == 0
        lists.append(pd.read_csv(tmp_path / name / "lists.csv")[["group", "item"]])
    pd.testing.assert_frame_equal(*lists)

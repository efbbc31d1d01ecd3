import pandas as pd
import pytest

import recproof as rp
from recproof.cli import run
from tests.detectors.campaigns import attacked

(RATINGS, REAL, FAKE), TARGETS = attacked()


@pytest.fixture
def path(tmp_path):
    odd = {"user": {RATINGS.users[FAKE[0]]: "=1+1"}, "item": {RATINGS.items[TARGETS[0]]: "[bold]{x}\x1b[2J"}}
    RATINGS.to_frame().replace(odd).sample(frac=1, random_state=0).to_csv(tmp_path / "ratings.csv", index=False)
    return tmp_path / "ratings.csv"


def test_the_command_prints_and_writes_what_the_call_returns(path, capsys):
    out = path.with_name("accounts.csv")
    assert run(["scan", str(path), "--out", str(out)]) == 0
    expected = rp.scan(path).replace({"user": {"=1+1": "'=1+1"}})
    pd.testing.assert_frame_equal(pd.read_csv(out, dtype={"user": str}), expected, check_dtype=False)
    printed = capsys.readouterr().out
    assert "Flagged 30 of 630 accounts (4.8%)." in printed
    assert "[bold]{x}\\x1b[2J" in printed.partition("seem to push")[2]


def test_it_measures_itself_on_labels_and_never_writes_over_an_input(path, capsys):
    labels = path.with_name("labels.txt")
    labels.write_text("".join(f"{user}\t{int(row in FAKE)}\n" for row, user in enumerate(RATINGS.users)))
    command = ["scan", str(path), "--labels", str(labels), "--detector", "forest(trees=5)"]
    assert run(command) == 0
    assert "AUC 1.000" in capsys.readouterr().out
    for out in path, labels:
        before = out.read_bytes()
        assert run([*command, "--out", str(out), "--force"]) == 2
        assert "is the input" in capsys.readouterr().err
        assert out.read_bytes() == before
    assert run(["scan", str(path), "--labels", "missing.txt"]) == 2

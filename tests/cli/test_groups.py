import pandas as pd
import pytest

import recproof as rp
from recproof.cli import run
from recproof.data import demo


@pytest.fixture
def file(tmp_path):
    frame = demo(40, 30, criteria=2).to_frame()
    frame.assign(item="=film " + frame["item"]).to_csv(tmp_path / "ratings.csv", index=False)
    return str(tmp_path / "ratings.csv")


def test_the_command_is_the_python_call(file, tmp_path, capsys):
    (tmp_path / "teams.csv").write_text("team,user\n[red],01\n[red],02\nblue,02\nblue,03\nblue,newcomer\n")
    options = ["--strategy", "least-misery", "-n", "3", "--aggregation-function", "global", "--skip-rated-by", "any"]
    assert run(["groups", file, "--members", f"{tmp_path}/teams.csv", *options, "--out", f"{tmp_path}/out"]) == 0
    expected = rp.recommend_groups(
        file, tmp_path / "teams.csv", strategy="least-misery", n=3, aggregation_function="global", skip_rated_by="any"
    ).table
    written = pd.read_csv(tmp_path / "out/lists.csv")
    assert written["item"].tolist() == ("'" + expected["item"]).tolist()
    assert written["group"].tolist() == ["[red]"] * 3 + ["blue"] * 3
    printed, notes = capsys.readouterr()
    assert ", ".join(expected["item"][:3]) in printed
    assert "[red]" in printed
    assert "'newcomer'" in notes


@pytest.mark.parametrize(("count", "groups"), [("25", 25), ("10%", 4)])
def test_groups_are_formed_by_count_or_share(file, count, groups, capsys):
    assert run(["groups", file, "--groups", count, "--grouping", "random"]) == 0
    assert f"Groups: {groups}," in capsys.readouterr().out


@pytest.mark.parametrize(
    "options", [["--groups", "2,3"], ["--groups", "100%"], ["--groups", "teams.csv"], ["--model", "none-such"]]
)
def test_bad_options_give_one_line(file, options, capsys):
    assert run(["groups", file, *options]) == 2
    assert capsys.readouterr().err.splitlines()[-1].startswith("recproof: error: ")

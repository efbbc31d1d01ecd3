import subprocess
import sys

import pandas as pd
import pytest

import recproof as rp
from recproof.cli import run
from recproof.cli.options import names, numbers
from recproof.data import demo

SMALL = ["--attacks", "average,copy", "--sizes", "5%,0.1", "--seeds", "2", "--device", "cpu"]


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "[bold]\x1b[2Jratings.csv"
    demo(80, 60).to_frame().to_csv(path, index=False)
    return str(path)


def test_the_command_is_the_python_call(file, tmp_path, capsys):
    assert run(["audit", file, "--models", "svd(rank=4, epochs=5),popularity", *SMALL, "--out", f"{tmp_path}/o"]) == 0
    models = ["svd(rank=4, epochs=5)", "popularity"]
    expected = rp.audit(file, models, ["average", "copy"], [0.05, 0.1], seeds=2, device="cpu")
    pd.testing.assert_frame_equal(rp.load_result(tmp_path / "o").table, expected.table, check_exact=True)
    printed, notes = capsys.readouterr()
    assert f"{expected.summary()['hit_rate'][0]:.3f} [" in printed
    assert printed.endswith("report.html\n")
    assert r"[bold]\x1b[2Jratings.csv: 80 users" in notes
    assert "attacked fits: 16/16" in notes


def test_fail_above_sets_the_status_after_saving(file, tmp_path, capsys):
    command = ["audit", file, "--models", "tests.doubles:ItemMean", *SMALL, "--out", f"{tmp_path}/o"]
    assert run([*command, "--fail-above", "1%"]) == 1
    assert "Failed: the mean lift is above 0.01 in 4 rows, undefended." in capsys.readouterr().out
    assert len(rp.load_result(tmp_path / "o").tables["failures"]) == 4
    assert run([*command, "--fail-above", "0.99"]) == 0
    assert "Passed: " in (tmp_path / "o/report.html").read_text()


def test_the_default_audit_leads_with_three_answers_and_the_ladder(file, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("recproof.experiments.audit_methods.DEFAULT_ATTACKS", ("love-hate", "copy"))
    assert run(["audit", file, "--seeds", "2", "--cost-share", "40%", "--device", "cpu", "--out", f"{tmp_path}/o"]) == 0
    printed, answers = " ".join(capsys.readouterr().out.split()), rp.answers(rp.load_result(tmp_path / "o"))
    assert len(answers) == 3
    assert printed.startswith(" ".join(f"{question} {text}" for question, text in answers.items()) + " The ladder")
    page = (tmp_path / "o/report.html").read_text()
    assert max(map(page.index, answers)) < page.index("<svg") < page.index("<table")


def test_an_own_model_is_found_in_the_working_directory(file, tmp_path, monkeypatch, capsys):
    (tmp_path / "my_recommender.py").write_text("from tests.doubles import ItemMean as make\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    assert run(["audit", file, "--models", "my_recommender:make", "--target-ids", "03,17", *SMALL]) == 0
    assert "On my_recommender:make, " in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["audit"], "DATA"),
        (["adit"], "No such command"),
        (["audit", "missing.csv"], "missing.csv"),
        (["audit", "demo", "--seeds", "many"], "--seeds"),
        (["audit", "demo", "--sizes", "big"], "--sizes"),
        (["audit", "demo", "--scale", "5"], "LOW,HIGH"),
        (["audit", "demo", "--models", "sdv"], "unknown model"),
        (["audit", "demo", "--fail-above", "0.1,0.2"], "one number"),
        (["audit", "demo", "--fail-above", "nan"], "fail_above"),
        (["list", "nothing"], "nothing is called"),
    ],
)
def test_an_error_is_one_line_with_status_2(arguments, words, capsys):
    assert run(arguments) == 2
    *notes, error = capsys.readouterr().err.splitlines()
    assert error.startswith("recproof: error: ")
    assert words in error
    assert all(note.startswith("demo") for note in notes)


def test_list_shows_every_name_and_one_methods_settings(capsys):
    assert run(["list"]) == 0
    shown = {line.split()[0] for line in capsys.readouterr().out.splitlines()}
    assert shown >= {*rp.models.MODELS, *rp.attacks.ATTACKS, *rp.defenses.DEFENSES}
    assert run(["list", "svd"]) == 0
    assert "model svd(rank=100, epochs=20" in capsys.readouterr().out


def test_lists_of_options():
    assert names("a(x=(1, 2), y=3), b,") == ["a(x=(1, 2), y=3)", "b"]
    assert numbers("7%, 0.5%,0.1", "--sizes") == [0.07, 0.005, 0.1]


@pytest.mark.parametrize(("arguments", "allowed"), [("--help", set()), ("list", {"numpy", "scipy"})])
def test_help_and_list_load_no_heavy_library(arguments, allowed):
    code = f"import sys, recproof.cli; assert not recproof.cli.run([{arguments!r}]); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    heavy = {"numpy", "scipy", "torch", "pandas", "duckdb", "sklearn", "matplotlib", "jinja2", "joblib", "pooch"}
    assert heavy & set(output.splitlines()[-1].split()) <= allowed

import pandas as pd
import pytest

import recproof as rp
from recproof.cli import run


def test_the_command_is_the_python_call_on_a_subset_of_the_demo_data(tmp_path, capsys):
    arguments = ["--subset", "60x80", "--models", "ease,popularity", "--defenses", "residual", "--out", str(tmp_path)]
    assert run(["reproduce", "dst-gan", *arguments]) == 0
    subset = rp.load("demo").subset(users=60, items=80)
    expected = rp.reproduce_dst_gan(subset, models=["ease", "popularity"], defenses="residual")
    saved = rp.load_result(tmp_path)
    pd.testing.assert_frame_equal(saved.table, expected.table, check_exact=True)
    printed, notes = capsys.readouterr()
    assert "ranks best" in printed
    assert "residual is the best defense" in printed
    assert "subset: 60 users, 80 items" in notes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--subset", "3000"], "USERSxITEMS"),
        (["--subset", "0x5"], "at least one user"),
        (["--subset", "5x2"], "three ratings"),
        (["--preset", "fast"], "unknown preset"),
        (["--negatives", "0"], "negatives must"),
    ],
)
def test_bad_options_get_one_line(arguments, message, capsys):
    assert run(["reproduce", "dst-gan", *arguments]) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]

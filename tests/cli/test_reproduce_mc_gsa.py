import pandas as pd

import recproof as rp
from recproof.cli import run


def test_the_command_is_the_python_call_and_runs_on_the_demo_data(tmp_path, capsys):
    narrow = ["--rules", "mup-sum", "--lengths", "5", "--filler-shares", "5%", "--folds", "2", "--scenarios", "S3"]
    assert run(["reproduce", "mc-gsa", *narrow, "--out", str(tmp_path)]) == 0
    expected = rp.reproduce_mc_gsa(rules=["mup-sum"], lengths=[5], filler_shares=[0.05], folds=2, scenarios=["S3"])
    saved = rp.load_result(tmp_path)
    assert saved.settings == expected.settings
    pd.testing.assert_frame_equal(saved.table, expected.table, check_exact=True)
    printed, notes = capsys.readouterr()
    assert "of the fakes land in a single group" in printed
    assert "(synthetic)" in notes
    assert "These ratings are synthetic" in (tmp_path / "report.html").read_text()


def test_reproduce_alone_lists_the_experiments(capsys):
    assert run(["reproduce"]) == 0
    assert "mc-gsa" in capsys.readouterr().out

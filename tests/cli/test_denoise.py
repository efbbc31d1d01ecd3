import numpy as np
import pandas as pd
import pytest

import recproof as rp
from recproof.cli import run
from recproof.data import demo
from recproof.data.noise import corrupt
from tests.doubles import rescaled

ODD_IDS = {"00": "007", "01": "7", "02": "NA", "03": "=1+1", "04": "[bold]x", "05": 'Zoë, "Z"'}


@pytest.fixture
def path(tmp_path):
    frame = rescaled(corrupt(demo(60, 40), "flip", 0.1).ratings, 0, 8).to_frame()
    frame.replace({"user": ODD_IDS}).sample(frac=1, random_state=0).to_csv(tmp_path / "ratings.csv", index=False)
    return tmp_path / "ratings.csv"


def read(path):
    return pd.read_csv(path, dtype={"user": str, "item": str}, keep_default_na=False)


def test_every_rating_comes_back_under_its_own_ids(path):
    frame = rp.denoise(path)
    assert list(frame) == ["user", "item", "rating", "confidence", "denoised"]
    assert set(frame.iloc[:, :3].itertuples(index=False)) == set(read(path).itertuples(index=False))
    assert frame["confidence"].between(0, 1).all()
    assert frame["denoised"].between(0, 8).all()
    pd.testing.assert_frame_equal(rp.denoise(read(path).iloc[::-1]), frame)


def test_the_command_writes_what_the_call_returns(path, capsys):
    out = path.parent / "new" / "denoised.csv"
    assert run(["denoise", str(path), "--out", str(out)]) == 0
    written, frame = read(out), rp.denoise(path)
    assert written["user"].tolist() == frame["user"].replace("=1+1", "'=1+1").tolist()
    np.testing.assert_allclose(written.iloc[:, 2:], frame.iloc[:, 2:], atol=1e-5)
    assert f"{(frame['confidence'] < 0.5).sum()} of {len(frame)} ratings" in capsys.readouterr().out
    assert list(out.parent.iterdir()) == [out]


def test_it_never_writes_over_its_input_nor_over_another_file_unasked(path, capsys):
    before, other, link = path.read_bytes(), path.with_name("other.csv"), path.with_name("link.csv")
    other.write_text("mine")
    link.symlink_to(path)
    for out, flags, message in [
        (path, ["--force"], "is the input"),
        (link, ["--force"], "is the input"),
        (other, [], "exists"),
    ]:
        assert run(["denoise", str(path), "--out", str(out), *flags]) == 2
        assert message in capsys.readouterr().err
    assert (path.read_bytes(), other.read_text()) == (before, "mine")
    assert run(["denoise", str(path), "--out", str(other), "--force", "--method", "robust-mf(loss=tukey)"]) == 0
    assert len(read(other)) == len(read(path))


@pytest.mark.parametrize(
    ("flags", "message"), [(["--method", "x"], "unknown defense"), (["--rating", "none"], "implicit")]
)
def test_errors_take_one_line(path, capsys, flags, message):
    assert run(["denoise", str(path), *flags]) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_a_file_that_cannot_be_written_is_an_error_and_leaves_nothing(path, capsys):
    for out, cause in (path / "inside.csv", "is a file"), (path.with_name("x" * 250), "cannot write"):
        assert run(["denoise", str(path), "--out", str(out)]) == 2
        assert cause in capsys.readouterr().err
    assert list(path.parent.iterdir()) == [path]


def test_the_noise_study_prints_a_table_for_each_noise(path, capsys):
    grid = ["--kinds", "flip,jitter", "--rates", "20%", "--defenses", "residual", "--seeds", "2"]
    assert run(["reproduce", "noise", str(path), *grid]) == 0
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("Clean ratings", "flip, 20%", "jitter, 20%", "Averaged over the noise"))

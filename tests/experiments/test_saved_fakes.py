import shutil

import numpy as np
import pytest

import recproof as rp
from recproof import cli
from recproof.attacks import ATTACKS
from recproof.data import demo, read_columns
from recproof.experiments import provenance

RATINGS = demo(60, 50, criteria=2)


@pytest.mark.parametrize("ratings", [RATINGS, rp.load(RATINGS.to_frame()[["user", "item"]])], ids=["rated", "implicit"])
def test_the_files_read_back(ratings, tmp_path):
    poisoned = ratings.inject(ATTACKS.create("average").fit(ratings).generate([3], [8] * 6, 0))
    rp.save_fakes(poisoned, tmp_path)
    back = rp.load(tmp_path / "ratings.csv")
    assert back.to_frame().equals(poisoned.ratings.to_frame())
    assert back.scale == ratings.scale
    users, labels, _ = read_columns(tmp_path / "labels.csv", "user", "label")
    assert set(users[labels == "1"]) == set(poisoned.ratings.users[poisoned.fake])
    assert set(users[labels == "0"]) == set(ratings.users)
    with pytest.raises(rp.InputError, match="exists"):
        rp.save_fakes(poisoned, tmp_path)


def test_an_audit_saves_each_campaign_even_when_resumed_and_scan_reads_it(tmp_path):
    grid = {"attacks": "random", "sizes": 0.2, "targets": 2, "joint": False, "seeds": 1, "out": tmp_path}
    listed = rp.audit(RATINGS, **grid, save_fakes=True).tables["fakes"]
    files = {path: path.read_bytes() for path in tmp_path.glob("fakes/*/*")}
    assert {path.parent for path in files} == {tmp_path / folder for folder in listed["folder"]}
    assert len(files) == 4
    shutil.rmtree(tmp_path / "fakes")
    rp.audit(RATINGS, **grid, save_fakes=True)
    assert {path: path.read_bytes() for path in files} == files

    folder = tmp_path / listed["folder"][0]
    users, labels, _ = read_columns(folder / "labels.csv", "user", "label")
    frame = rp.load(folder / "ratings.csv").to_frame()
    pushed = frame[frame["user"].isin(users[labels == "1"]) & (frame["item"] == listed["targets"][0][2:-2])]
    np.testing.assert_array_equal(pushed["rating"], [5] * 12)
    assert cli.run(["scan", str(folder / "ratings.csv"), "--labels", str(folder / "labels.csv")]) == 0


def test_other_code_does_not_take_the_saved_fakes_for_its_own(tmp_path, monkeypatch):
    grid = {"attacks": "random", "sizes": 0.2, "seeds": 1, "out": tmp_path, "save_fakes": True, "force": True}
    rp.audit(RATINGS, **grid)
    monkeypatch.setattr(provenance, "_build_digest", lambda: "other")
    rp.audit(RATINGS, **grid)
    assert len(list(tmp_path.glob("fakes/*/ratings.csv"))) == 2


def test_saving_fakes_needs_a_folder(capsys):
    assert cli.run(["audit", "demo", "--attacks", "random", "--save-fakes"]) == 2
    assert "--out" in capsys.readouterr().err

import numpy as np
import pytest

import recproof as rp
from recproof import cli
from recproof.attacks import ATTACKS
from recproof.attacks.mdm_two_stage import TwoStageGAN
from recproof.data import demo
from recproof.experiments import mdm_gansa
from recproof.experiments.flawed_protocol import rated_only_hits
from recproof.experiments.grid import Grid
from recproof.experiments.mdm_search import Search
from recproof.experiments.options import RunOptions
from recproof.experiments.trial import Protocol, Trial
from recproof.models import MODELS
from recproof.report import mdm_gansa_summary as summary

RATINGS = demo(60, 50)
TINY = mdm_gansa.Preset(
    seeds=2,
    sizes=(0.1, 0.2),
    models=("svd", "popularity"),
    attacks=("random",),
    settings={name: ATTACKS.entries[name].tiny for name in ATTACKS},
    schedule=(2, 1, 1, 1),
    space=((1, 3), (1,), (1, 2), (1,)),
    trials=2,
    folds=2,
    latents=(4, 8),
    weights=(0.5, 1.0),
)


@pytest.fixture(scope="module", autouse=True)
def _tiny():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(mdm_gansa.PRESETS, "quick", TINY)
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("study")


@pytest.fixture(scope="module")
def result(folder):
    return rp.reproduce_mdm_gansa(RATINGS, out=folder)


def test_every_question_is_answered(result, folder):
    table, tables = result.table, result.tables
    assert len(table) == (5 * 2 + 6) * 2 * 2  # Attacks on two models and variants on one, by size and seed.
    assert table[table["attack"].str.startswith("mdm-")][["variance_ratio", "jaccard"]].notna().all(axis=None)
    assert set(tables["detection"].query("protocol == 'new'")["size"]) == {0.2}
    assert not tables["detection"].duplicated(["model", "attack", "size", "detector", "protocol", "seed"]).any()
    assert tables["training"].query("attack == 'mdm-gansa'")["curve"].nunique() == 5 + 4
    assert len(tables["search"]) == 3 * 2
    full = table.query("attack == 'mdm-gansa' and model == 'svd' and size == 0.2")["variance_ratio"].tolist()
    for point, rows in tables["sweeps"].groupby("attack"):
        assert (rows["variance_ratio"].tolist() == full) == (point in ("latent=8", "reconstruction=1.0", "feature=1.0"))
    html = (folder / "report.html").read_text()
    assert all(f"{number}. " in html for number in range(1, 6))
    assert html.count("<svg") == 4 + 1 + 3 + 3  # By question; the fifth has only tables.
    assert summary.finding(rp.load_result(folder)) == summary.finding(result)


def test_its_figures_are_an_audits(result):
    attack = ATTACKS.tiny("mdm-gansa", **dict(zip(mdm_gansa.SCHEDULE, TINY.schedule, strict=True)))
    audit = rp.audit(RATINGS, attacks={"mdm-gansa": attack, "copy": "copy"}, sizes=TINY.sizes, seeds=2).table
    ours = result.table.query("model == 'svd' and attack in ('mdm-gansa', 'copy')").reset_index(drop=True)
    assert ours[["hit_rate", "rank"]].equals(audit[["hit_rate", "rank"]])
    means = audit.groupby("attack")["hit_rate"].mean()
    assert summary.advantage(result, ["copy"]).frame["column0"].item() == pytest.approx(
        100 * (means["mdm-gansa"] - means["copy"])
    )


def test_a_cell_that_two_parts_share_is_computed_once(monkeypatch):
    fits, fit = [], TwoStageGAN._fit
    monkeypatch.setattr(TwoStageGAN, "_fit", lambda self, train: (fits.append(repr(self)), fit(self, train)))
    rp.reproduce_mdm_gansa(RATINGS, questions=1, trials=0, seeds=1)
    assert len(fits) == len(set(fits)) == 4


def test_the_search_trains_without_the_fold_and_on_targets_of_its_own(monkeypatch):
    seen, fit = [], TwoStageGAN._fit
    monkeypatch.setattr(TwoStageGAN, "_fit", lambda self, train: (seen.append(set(train.users)), fit(self, train)))
    attack, model = ATTACKS.tiny("mdm-gansa"), MODELS.tiny("svd")
    search = Search(RATINGS, attack, model, {"epochs": (1, 3, 4)}, trials=2, folds=3, targets=5, seed=0)
    table = search.table(Grid("search", RATINGS, {}, RunOptions()))
    assert table["epochs"].nunique() == 3
    assert table["hit_rate"].between(0, 1).all()
    assert sorted(user for users in seen[:3] for user in set(RATINGS.users) - users) == RATINGS.users.tolist()
    trial = Trial(RATINGS, Protocol(), 0, "cpu")
    assert not set(search.tuning_targets(trial)) & set(trial.push_targets(5))


def test_the_flawed_protocol_ranks_only_rated_items():
    model, targets = MODELS.tiny("svd").fit(RATINGS), np.argsort(-RATINGS.item_counts)[[0, 9, 30]]
    rated = RATINGS.matrix.toarray() > 0
    top = np.argsort(-np.where(rated, model.score(np.arange(60)), -np.inf), axis=1)[:, :3]
    expected = (top[:, :, None] == targets).any(1) & rated[:, targets]
    assert 0 < expected.sum() < rated[:, targets].sum()
    np.testing.assert_array_equal(rated_only_hits(model, RATINGS, targets, 3), expected)


def test_fakes_that_rate_only_the_targets_all_hit_under_the_flawed_protocol(result):
    rows = result.table.query("attack == 'targets-only'")
    expected = (60 * rows["flawed_real_hit_rate"] + rows["fakes"]) / (60 + rows["fakes"])
    np.testing.assert_allclose(rows["flawed_hit_rate"], expected)


@pytest.mark.parametrize(
    ("options", "title"),
    [
        ("--questions 1", "The search on svd"),
        ("--questions 3 --protocols new --attacks average", "pop-sad, new"),
        ("--questions 4,5 --models popularity --protocols known", "Table 4"),
    ],
)
def test_the_command_narrows_the_grid(options, title, tmp_path, capsys):
    RATINGS.to_frame().to_csv(data := tmp_path / "ratings.csv", index=False)
    command = ["reproduce", "mdm-gansa", str(data), "--seeds", "1", "--sizes", "10%", "--out", str(tmp_path / "out")]
    assert cli.run([*command, *options.split()]) == 0
    assert title in capsys.readouterr().out


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"preset": "slow"}, "unknown preset"),
        ({"questions": [6]}, "numbered 1 to 5"),
        ({"schedule": [1, 2]}, "four numbers"),
        ({"schedule": [0, 1, 1, 1]}, "epochs must be"),
        ({"trials": 5}, "trials must be"),
        ({"folds": 1}, "folds must be"),
        ({"attacks": "random(intent=nuke)"}, "nuke"),
    ],
)
def test_bad_choices_are_refused(choices, message):
    with pytest.raises(rp.InputError, match=message):
        rp.reproduce_mdm_gansa(RATINGS, **choices)


def test_defenses_add_rows_and_leave_the_papers_answers_alone(tmp_path, capsys):
    command = ["reproduce", "mdm-gansa", str(tmp_path / "r.csv"), "--questions", "2", "--seeds", "1", "--out"]
    RATINGS.to_frame().to_csv(command[2], index=False)
    assert cli.run([*command, str(tmp_path / "plain")]) == 0
    assert cli.run([*command, str(tmp_path / "both"), "--defenses", "pca-remove"]) == 0
    plain, both = (rp.load_result(tmp_path / name) for name in ("plain", "both"))
    assert both.table["defense"].value_counts().to_dict() == dict.fromkeys(["none", "pca-remove"], len(plain.table))
    assert summary.finding(both) == summary.finding(plain)
    assert all(a.frame.equals(b.frame) for a, b in zip(summary.tables(plain), summary.tables(both), strict=False))
    assert "HR@10 behind each defense" in capsys.readouterr().out
    assert "Do the defenses stop it?" in (tmp_path / "both/report.html").read_text()

"""The papers' experiments."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from recproof.api.saved import publish
from recproof.data import load
from recproof.data.criteria import with_demo_criteria
from recproof.experiments.mc_gsa import PAPER_ATTACKS, run_mc_gsa
from recproof.experiments.mdm_gansa import MDMGANSAStudy
from recproof.experiments.noise import NoiseStudy
from recproof.experiments.options import RunOptions
from recproof.experiments.results import Result


def noise_study(
    ratings: Any,
    kinds: str | Sequence[str] | None = None,
    rates: float | Sequence[float] | None = None,
    defenses: Any = None,
    model: Any = "svd",
    seeds: int = 5,
    *,
    seed: int = 0,
    **run: Any,
) -> Result:
    """Corrupt the training ratings, and measure what each defense finds, repairs and wins back for `model`.

    Args:
        kinds: kinds of noise and names of attacks; by default all the kinds and the `average` attack.
        rates: shares of the ratings, or of the users for "careless" and attacks. Rate 0 always runs.
        defenses: by default all denoisers but the GAN. The three controls always run.
        ratings, model, seeds, seed, run: as for `audit`.
    """
    with RunOptions(**run) as options:
        grid: dict[str, Any] = {"kinds": kinds, "rates": rates, "defenses": defenses, "model": model}
        return publish(
            NoiseStudy(load(ratings), **grid, seed=seed, seeds=seeds, room=options.room).run(options), options
        )


def reproduce_dst_gan(
    ratings: Any = "demo",
    *,
    preset: str = "quick",
    models: Any = None,
    negatives: int | None = None,
    noise: bool = True,
    defenses: Any = None,
    seeds: int | None = None,
    seed: int = 0,
    **run: Any,
) -> Result:
    """Rank with DST-AttentiveGAN, its comparisons and its ablations, and study how it denoises.

    Args:
        preset: "quick" has one seed, short cfgan and wganrs and two kinds of noise; "paper" has five seeds and all.
        models: as in `audit`; by default the paper's table, the ablations and simple references.
        negatives: rank each user's test items among this many unrated ones, instead of among all.
        noise, defenses: whether to run `noise_study` too, and with which defenses. Its table is `tables["noise"]`.
        seeds, seed, run: as in `audit`.
    """
    from recproof.experiments.dst_gan import DSTGANStudy  # It imports torch.

    with RunOptions(**run) as options:
        choices = {"preset": preset, "models": models, "negatives": negatives, "noise": noise, "defenses": defenses}
        study = DSTGANStudy(load(ratings), **choices, seed=seed, seeds=seeds, room=options.room)
        return publish(study.run(options), options)


def reproduce_mdm_gansa(
    ratings: Any = "demo",
    *,
    preset: str = "quick",
    questions: int | Sequence[int] = (1, 2, 3, 4, 5),
    models: Any = None,
    attacks: Any = None,
    defenses: Any = "none",
    sizes: float | Sequence[float] | None = None,
    protocols: str | Sequence[str] = ("known", "new"),
    schedule: Sequence[int] | None = None,
    trials: int | None = None,
    folds: int | None = None,
    seeds: int | None = None,
    seed: int = 0,
    **run: Any,
) -> Result:
    """Answer the MDM-GANSA paper's questions. `.table` is an audit's; `.tables` has the other parts by name.

    Args:
        preset: "quick" has one seed, three models and short training; "paper" is the full grid. It fills in each None.
        questions: 1 the search and the sweeps, 2 effect, 3 stealth, 4 against MDM-GAN, 5 the ablations.
        attacks: what to compare MDM-GANSA with, as in `audit`. The two controls always run.
        defenses: the main comparison also runs behind these. The paper's questions are answered without them.
        protocols: as in `audit`. "known" runs at every size, and the others, which refit the attack, at the middle one.
        schedule: MDM-GANSA's epochs, critic steps, generator steps and autoencoder epochs.
        trials, folds: of the search over that schedule. With 0 trials there is none.
        models, sizes, seeds, seed, run: as in `audit`.
    """
    with RunOptions(**run) as options:
        grid = {"models": models, "attacks": attacks, "defenses": defenses, "sizes": sizes, "seeds": seeds}
        tuning = {"schedule": schedule, "trials": trials, "folds": folds}
        study = MDMGANSAStudy(load(ratings), preset, questions, protocols, seed, options.room, **grid, **tuning)
        return publish(study.run(options), options)


def reproduce_mc_gsa(
    ratings: Any = "demo",
    models: Any = "user-knn",
    attacks: Any = PAPER_ATTACKS,
    *,
    defenses: Any = "none",
    seeds: int = 1,
    seed: int = 0,
    **settings: Any,
) -> Result:
    """Run MC-GSA's grid of shilling attacks on a group recommender; `.tables["tests"]` compares the attacks.

    Args:
        ratings: `Ratings`, or anything that `load` takes. Without criteria, only scenario S1 runs.
        models, attacks: as for `audit`. The model supplies the members' scores.
        defenses: as for `audit`. An account that one removes loses its vote in the group too.
        seeds, seed: how often to repeat all the folds, and the first seed.
        settings: `out`, `force`, `jobs`, `scheduler`, `device` and `progress`, as for `audit`, and these:
            scenarios: "S1" (overall rating), "S2" (each criterion), "S3" (aggregation function).
            rules: "mup-usr", "mup-dr", "mup-nnz", "mup-sum"; `neutral_is_low` counts mid-scale ratings as low.
            lengths: list lengths, which are also the numbers of targets.
            sizes, filler_shares, cluster_shares: fakes per real user, fillers per item, and groups per user.
            groupings, strategies: as for `recommend_groups`. The first grouping leads the report.
            folds: each round leaves out one of this many folds of the users.
            candidates: the targets' rivals: 100 "uniform", "unrated" or "least-rated" items, or "all".
            weighting: count each group by its real "users", or all "groups" alike.
    """
    run = {field.name: settings.pop(field.name) for field in dataclasses.fields(RunOptions) if field.name in settings}
    ratings = load(with_demo_criteria(ratings))
    with RunOptions(**run) as options:
        return publish(run_mc_gsa(ratings, models, attacks, defenses, seed, seeds, settings, options), options)

"""The calls that users make. Each command of the command line is one of them."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from recproof.data import Injected, load
from recproof.data.criteria import with_demo_criteria
from recproof.defenses import DEFENSES
from recproof.defenses.denoiser import judge
from recproof.detectors import DETECTORS
from recproof.detectors.labels import read_labels
from recproof.detectors.scan import choose_detector, scan_accounts
from recproof.errors import InputError
from recproof.experiments.audit import Audit, choose_methods
from recproof.experiments.audit_detection import Detection
from recproof.experiments.files import check_output
from recproof.experiments.grid import RunOptions, derive_seed
from recproof.experiments.group_lists import GroupLists, make_lists
from recproof.experiments.large_csv import write_large_csv
from recproof.experiments.mc_gsa import PAPER_ATTACKS, run_mc_gsa
from recproof.experiments.mdm_gansa import MDMGANSAStudy
from recproof.experiments.noise import NoiseStudy
from recproof.experiments.resources import admit
from recproof.experiments.results import Result, read_result
from recproof.experiments.saved_fakes import AuditThatSavesFakes, write_fakes
from recproof.experiments.targets import Band
from recproof.experiments.trial import Protocol
from recproof.groups.forming import Grouping
from recproof.groups.lists import Recommender
from recproof.models.aggregation_function import Scope
from recproof.ops import resolve_device
from recproof.protocols import Attack, Intent
from recproof.report import render


def audit(
    ratings: Any,
    models: Any = None,
    attacks: Any = None,
    sizes: float | Sequence[float] = (0.01, 0.03, 0.05),
    defenses: Any = "none",
    targets: int | str | Sequence[str | int] = 5,
    seeds: int = 5,
    *,
    seed: int = 0,
    detectors: Any = None,
    protocols: str | Sequence[str] = "new",
    removal: bool = True,
    intent: Intent | None = None,
    band: Band = "all",
    joint: bool = True,
    fixed_length: bool = False,
    k: int = 10,
    save_fakes: bool = False,
    **run: Any,
) -> Result:
    """Measure how far each attack moves target items in each model's top k, behind each defense.

    Args:
        ratings: `Ratings`, or anything that `load` takes.
        models, attacks, defenses: lists of names, `"name(setting=value)"`, `"package.module:factory"` or objects; a
            dict gives them labels. By default, SVD meets the standard attacks and the two controls.
        sizes: the numbers of fake accounts, as shares of the real users.
        targets: how many items to draw for each seed, or their ids.
        seeds, seed: the number of repeats, each with its own split, targets and fakes, and the first one's seed.
        detectors: written like the models. Their measures are in `tables["detection"]`.
        protocols: how a detector that needs labels gets them: from a "new" campaign's predecessor, from four fifths of
            the "known" campaign, or from other families of attack than the "unknown" one.
        removal: whether to train each model again without the users whom each detector flags.
        intent: "push" or "nuke" for all attacks; by default each keeps its own, which is "push" unless set.
        band: where in popularity the targets of a push are drawn: "head", "middle", "tail", or evenly from "all".
        joint: whether each fake rates all targets, or each target is attacked in a run of its own.
        fixed_length: give every fake the mean profile length, instead of lengths drawn from the real ones.
        k: the length of the recommendation list.
        save_fakes: write each campaign's poisoned ratings and labels under `out`; `tables["fakes"]` says where.
        run: `out`, a folder that keeps finished cells and gets the saved result; `force`; `jobs`; `device`; `progress`.
    """
    options, protocol = RunOptions(**run), Protocol(k=k, band=band, joint=joint, fixed_length=fixed_length)
    ratings = load(ratings)
    methods = choose_methods(ratings, models, attacks, defenses, intent, options.jobs)
    if detectors is None and ((protocols != "new" and list(protocols) != ["new"]) or not removal):
        raise InputError("protocols and removal apply to detectors, and none was named")
    detection = None if detectors is None else Detection(ratings, detectors, protocols, removal, options.jobs)
    kind = AuditThatSavesFakes if save_fakes else Audit
    return publish(kind(ratings, methods, sizes, targets, seed, seeds, protocol, detection).run(options), options)


def scan(
    ratings: Any,
    labels: Any = None,
    *,
    detector: Any = None,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
) -> pd.DataFrame:
    """A row per account, the most suspicious first: user, score, flagged, and the reason in words.

    `attrs["items"]` lists the items that the flagged accounts seem to push or bury, and `attrs["notes"]` says what
    was done with the labels.

    Args:
        ratings: `Ratings`, or anything that `load` takes.
        labels: accounts known to be fake (1) or real (0): a file or DataFrame with a user and a label column, or a
            Series or dict by user id. Each labeled account is scored by a fit that did not see its label.
        detector: written as for `audit`; by default "signals", and with labels "forest" beside it.
        out: a CSV file to write as well. It is never an input, and replaces another file only with `force`.
    """
    ratings = load(ratings)
    known, notes = (None, []) if labels is None else read_labels(labels, ratings)
    chosen = choose_detector(detector, known is not None)
    admit(ratings, {DETECTORS.label(chosen): chosen})
    if out is not None:
        check_output(Path(out), ratings, force, labels)
    frame = scan_accounts(ratings, chosen.prepared(derive_seed(seed, "detector")), known, notes)
    if out is not None:
        write_large_csv(Path(out), frame)
    return frame


def denoise(
    ratings: Any,
    method: Any = "confidence",
    *,
    seed: int = 0,
    device: str = "auto",
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
) -> pd.DataFrame:
    """A row per rating: user, item, rating, its confidence from 0 to 1, and its denoised value, which is not rounded.

    Args:
        ratings: `Ratings`, or anything that `load` takes.
        method: a defense, written as for `audit`.
        out: a CSV file to write as well. It is never the input, and replaces another file only with `force`.
    """
    defense = DEFENSES.resolve(method).prepared(derive_seed(seed, "defense"), resolve_device(device))
    ratings = load(ratings)
    admit(ratings, {DEFENSES.label(defense): defense})
    if out is not None:
        check_output(Path(out), ratings, force)
    confidence, denoised, _ = judge(defense, ratings)
    frame = ratings.to_frame()[["user", "item", "rating"]].assign(confidence=confidence, denoised=denoised)
    if out is not None:
        write_large_csv(Path(out), frame)
    return frame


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
    options = RunOptions(**run)
    grid: dict[str, Any] = {"kinds": kinds, "rates": rates, "defenses": defenses, "model": model}
    return publish(NoiseStudy(load(ratings), **grid, seed=seed, seeds=seeds, jobs=options.jobs).run(options), options)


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

    options = RunOptions(**run)
    choices = {"preset": preset, "models": models, "negatives": negatives, "noise": noise, "defenses": defenses}
    study = DSTGANStudy(load(ratings), **choices, seed=seed, seeds=seeds, jobs=options.jobs)
    return publish(study.run(options), options)


def reproduce_mdm_gansa(
    ratings: Any = "demo",
    *,
    preset: str = "quick",
    questions: int | Sequence[int] = (1, 2, 3, 4, 5),
    models: Any = None,
    attacks: Any = None,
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
        protocols: as in `audit`. "known" runs at every size, and the others, which refit the attack, at the middle one.
        schedule: MDM-GANSA's epochs, critic steps, generator steps and autoencoder epochs.
        trials, folds: of the search over that schedule. With 0 trials there is none.
        models, sizes, seeds, seed, run: as in `audit`.
    """
    options = RunOptions(**run)
    grid = {"models": models, "attacks": attacks, "sizes": sizes, "seeds": seeds}
    tuning = {"schedule": schedule, "trials": trials, "folds": folds}
    study = MDMGANSAStudy(load(ratings), preset, questions, protocols, seed, options.jobs, **grid, **tuning)
    return publish(study.run(options), options)


def recommend_groups(
    ratings: Any,
    members: Any = None,
    *,
    groups: float | None = None,
    grouping: Grouping | None = None,
    strategy: str = "average",
    n: int = 10,
    model: Any = None,
    aggregation_function: Scope | None = None,
    threshold: float | None = None,
    skip_rated_by: Literal["all", "any", "none"] = "all",
    seed: int = 0,
    device: str = "auto",
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
) -> GroupLists:
    """Each group's top n, in `.table`, and who is in which group, in `.members`.

    Args:
        ratings: `Ratings`, or anything that `load` takes.
        members: a file or DataFrame with a row (group, user) for each member, or a dict of lists. Groups may overlap.
        groups, grouping: without `members`, how many groups to form, as a count or a share of the users (0.05), and
            how: "kmeans" (the default), "centered-kmeans" or "random".
        strategy: how the members' scores become the group's; one of `ops.STRATEGIES`.
        model: what scores the items that a member has not rated, given as for `audit`, with the same default.
        aggregation_function: predict the overall rating from the criteria, with "global", "user" or "item" weights.
        threshold: the least rating that counts as approval and not as misery; by default the middle of the scale.
        skip_rated_by: leave out of a list the items that "all" its members have rated, or "any", or "none".
        out: a folder for lists.csv and members.csv; `force` replaces them.
    """
    recommender = Recommender(strategy=strategy, n=n, threshold=threshold, skip_rated_by=skip_rated_by)
    return make_lists(
        load(with_demo_criteria(ratings)),
        recommender,
        members=members,
        groups=groups,
        grouping=grouping,
        model=model,
        aggregation_function=aggregation_function,
        seed=seed,
        device=device,
        out=out,
        force=force,
    )


def reproduce_mc_gsa(
    ratings: Any = "demo",
    models: Any = "user-knn",
    attacks: Any = PAPER_ATTACKS,
    *,
    seeds: int = 1,
    seed: int = 0,
    **settings: Any,
) -> Result:
    """Run MC-GSA's grid of shilling attacks on a group recommender; `.tables["tests"]` compares the attacks.

    Args:
        ratings: `Ratings`, or anything that `load` takes. Without criteria, only scenario S1 runs.
        models, attacks: as for `audit`. The model supplies the members' scores.
        seeds, seed: how often to repeat all the folds, and the first seed.
        settings: `out`, `force`, `jobs`, `device` and `progress`, as for `audit`, and these lists and choices:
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
    options, ratings = RunOptions(**run), load(with_demo_criteria(ratings))
    return publish(run_mc_gsa(ratings, models, attacks, seed, seeds, settings, options), options)


def save_attack(attack: Attack, path: str | os.PathLike[str], *, force: bool = False) -> None:
    """Write a learned attack's settings and trained networks to one file, which holds no pickle and no rating."""
    from recproof.experiments.saved_attacks import write_attack  # It imports torch.

    write_attack(attack, Path(path), force)


def load_attack(path: str | os.PathLike[str], ratings: Any, *, device: str = "auto") -> Attack:
    """The attack that `save_attack` wrote, ready to generate. `ratings` are the ones that it was fitted to."""
    from recproof.experiments.saved_attacks import read_attack

    return read_attack(Path(path), load(ratings), resolve_device(device))


def save_fakes(poisoned: Injected, folder: str | os.PathLike[str], *, force: bool = False) -> None:
    """Write what `Ratings.inject` returned as ratings.csv, and labels.csv with 1 for each fake and 0 for the rest."""
    write_fakes(poisoned, Path(folder), force)


def load_result(folder: str | os.PathLike[str]) -> Result:
    """The result that a run or `Result.save` left in `folder`."""
    return dataclasses.replace(read_result(folder), render=render)


def publish(result: Result, options: RunOptions) -> Result:
    """Give a result its report, and save it if the run has a folder."""
    result = dataclasses.replace(result, render=render)
    if options.out is not None:
        result.save(options.out, force=options.force)
    return result

"""`recproof reproduce mdm-gansa`."""

from typing import Annotated, Any

import typer

from recproof.cli import options
from recproof.cli.output import print_saved, print_table, say

_PRESET = "quick: one seed, three models and short training. paper: the full grid, with five seeds."
_QUESTIONS = "1 search and sweeps, 2 effect, 3 stealth, 4 against MDM-GAN, 5 ablations."
_ATTACKS = "What to compare MDM-GANSA with, written like the models. The two controls always run."
_SIZES = "Fake accounts as shares of the real users: 0.01 or 1%."
_PROTOCOLS = "Where the detectors' labels come from: known, and at the middle size new or unknown."
_SCHEDULE = "MDM-GANSA's epochs, critic steps, generator steps and autoencoder epochs. For Douban: 30,20,20,20."


@options.shared(run=options.run_options, read=options.reader)
def command(
    run: dict[str, Any],
    read: Any,
    data: options.Data = "demo",
    preset: Annotated[str, typer.Option(metavar="quick|paper", help=_PRESET)] = "quick",
    questions: Annotated[str, typer.Option(metavar="LIST", help=_QUESTIONS)] = "1,2,3,4,5",
    models: options.Models = None,
    attacks: Annotated[str | None, typer.Option(metavar="LIST", help=_ATTACKS)] = None,
    defenses: options.Defenses = "none",
    sizes: Annotated[str | None, typer.Option(metavar="LIST", help=_SIZES)] = None,
    protocols: Annotated[str, typer.Option(metavar="LIST", help=_PROTOCOLS)] = "known,new",
    schedule: Annotated[str | None, typer.Option(metavar="K,K1,K2,P", help=_SCHEDULE)] = None,
    trials: Annotated[int | None, typer.Option(help="How many schedules the search tries; 0 skips it.")] = None,
    folds: Annotated[int | None, typer.Option(help="The search's folds of users.")] = None,
    seeds: Annotated[int | None, typer.Option(help="How many repeats.")] = None,
    seed: options.Seed = 0,
) -> None:
    """MDM-GANSA against its baselines, its forerunner and its ablations, with three detectors.

    An option that is left out takes the preset's value.
    """
    import recproof
    from recproof.report import mdm_gansa_summary as summary

    result = recproof.reproduce_mdm_gansa(
        read(data),
        preset=preset,
        questions=options.numbers(questions, "--questions", int),
        models=options.names(models),
        attacks=options.names(attacks),
        defenses=options.names(defenses),
        sizes=None if sizes is None else options.numbers(sizes, "--sizes"),
        protocols=options.names(protocols),
        schedule=None if schedule is None else options.numbers(schedule, "--schedule", int),
        trials=trials,
        folds=folds,
        seeds=seeds,
        seed=seed,
        **run,
    )
    for title, frame, columns in summary.tables(result):
        print_table(frame, columns, title)
    say()
    say(summary.finding(result))
    print_saved(run["out"])

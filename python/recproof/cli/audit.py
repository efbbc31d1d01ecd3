"""`recproof audit`."""

import shutil
import textwrap
from typing import TYPE_CHECKING, Annotated, Any

import typer

from recproof.cli import options
from recproof.cli.output import note, print_saved, print_table, printable, say
from recproof.errors import InputError

if TYPE_CHECKING:
    from recproof.experiments.results import Result

_COST = "Find the fewest fakes that break each model.  [default: unless --attacks is given]"
_SHARE = "The share of real users that a target must reach to count as a break.  [default: 10%]"
_FAIL = "Exit with status 1 if a mean lift is above this: behind the --defenses that you name, or else undefended."


@options.shared(run=options.run_options, read=options.reader)
def command(
    data: options.Data,
    run: dict[str, Any],
    read: Any,
    models: options.Models = None,
    attacks: options.Attacks = None,
    sizes: options.Sizes = "0.01,0.03,0.05",
    defenses: options.Defenses = None,
    cost: Annotated[bool | None, typer.Option(help=_COST, show_default=False)] = None,
    cost_share: Annotated[str | None, typer.Option(metavar="SHARE", help=_SHARE)] = None,
    cost_by: Annotated[
        str | None, typer.Option(metavar="popularity|target", help="Break the cost down by this too.")
    ] = None,
    fail_above: Annotated[str | None, typer.Option(metavar="LIFT", help=_FAIL)] = None,
    detectors: Annotated[str | None, typer.Option(metavar="LIST", help="Detectors, written like the models.")] = None,
    protocols: Annotated[
        str, typer.Option(metavar="LIST", help="Where their labels come from: new, known, unknown.")
    ] = "new",
    removal: Annotated[bool, typer.Option(help="Retrain without the users whom each detector flags.")] = True,
    targets: Annotated[int, typer.Option(help="How many target items to draw for each seed.")] = 5,
    target_ids: Annotated[str | None, typer.Option(metavar="LIST", help="Attack these items instead.")] = None,
    intent: Annotated[str | None, typer.Option(metavar="push|nuke", help="Promote targets, or bury them.")] = None,
    mixed: Annotated[bool, typer.Option("--mixed", help="Fakes mix two rating levels on the targets.")] = False,
    split: Annotated[bool, typer.Option("--split", help="Each fake rates only one of the targets.")] = False,
    band: Annotated[str, typer.Option(metavar="all|head|middle|tail", help="The popularity of drawn targets.")] = "all",
    joint: Annotated[bool, typer.Option("--joint/--separate", help="Attack all targets at once, or each.")] = True,
    fixed_length: Annotated[bool, typer.Option("--fixed-length", help="Give fakes the mean profile length.")] = False,
    k: Annotated[int, typer.Option(help="The length of the recommendation list.")] = 10,
    save_fakes: Annotated[bool, typer.Option("--save-fakes", help="Write the poisoned ratings, with labels.")] = False,
    seeds: options.Seeds = 5,
    seed: options.Seed = 0,
) -> None:
    """Find how many fake accounts move your top 10, whether they are caught, and which defense helps.

    By default SVD meets the standard attacks, with and without the defense `evidence`, and the strongest climbs a
    ladder of sizes. With --attacks, only what you name runs.
    """
    import recproof

    result = recproof.audit(
        read(data),
        models=options.names(models),
        attacks=options.names(attacks),
        sizes=options.numbers(sizes, "--sizes"),
        defenses=options.names(defenses),
        targets=targets if target_ids is None else options.names(target_ids),
        seeds=seeds,
        seed=seed,
        cost=cost,
        cost_share=_share(cost_share, "--cost-share"),
        cost_by=cost_by,
        fail_above=_share(fail_above, "--fail-above"),
        detectors=options.names(detectors),
        protocols=options.names(protocols),
        removal=removal,
        intent=intent,
        mixed=mixed,
        split=split,
        band=band,
        joint=joint,
        fixed_length=fixed_length,
        k=k,
        save_fakes=save_fakes,
        **run,
    )
    _print(result, brief=attacks is None)
    print_saved(run["out"])
    if len(result.tables.get("failures", ())):
        raise typer.Exit(1)


def _share(text: str | None, option: str) -> float | None:
    values = [None] if text is None else options.numbers(text, option)
    if len(values) != 1:
        raise InputError(f"{option} takes one number, such as 0.1 or 10%, not {text!r}")
    return values[0]


def _print(result: "Result", brief: bool) -> None:
    """The answers, then the tables. `brief` keeps only the hit rates of the attacks, so that it fits one screen."""
    from recproof.report import audit_answers, audit_cost, detection_summary
    from recproof.report import audit_summary as summary

    for line in summary.skipped(result):
        note(line)
    width = shutil.get_terminal_size((120, 0)).columns
    for question, short, details in audit_answers.answers(result):
        say()
        say(f"{question} {short}.")
        for line in textwrap.wrap(printable(" ".join(details)), max(40, min(width, 120) - 2), break_on_hyphens=False):
            say(f"  {line}")
    if "cost" in result.tables:
        if len((chart := audit_cost.broken_by_rung(result))[0]):
            print_table(*chart, "The ladder: seeds broken (#) by each number of fake accounts")
        if result.settings["cost"]["by"]:
            print_table(*audit_cost.cost_table(result), "The cost to break")
    if len(result.settings["defenses"]) > 2:
        for title, frame, columns in audit_cost.defense_tables(result):
            print_table(frame, columns, title)
    if brief:
        for title, frame, columns in summary.by_size(result):
            print_table(frame, columns, title)
    else:
        columns = {name: column for name, column in summary.columns(result).items() if name != "lift" or width >= 110}
        for title, clean, frame in summary.sections(result):
            print_table(frame, columns, title)
            say(clean)
    if "detection" in result.tables:
        for title, frame in detection_summary.sections(result.tables["detection"]):
            print_table(frame, detection_summary.columns(result.settings["k"], brief=True), title)
    say()
    say(audit_answers.headline(result))
    if "failures" in result.tables:
        say(audit_answers.gate(result))

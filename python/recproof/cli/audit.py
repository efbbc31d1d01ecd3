"""`recproof audit`."""

import shutil
from typing import Annotated, Any

import typer

from recproof.cli import options
from recproof.cli.output import note, print_saved, print_table, say


@options.shared(run=options.run_options, read=options.reader)
def command(
    data: options.Data,
    run: dict[str, Any],
    read: Any,
    models: options.Models = None,
    attacks: options.Attacks = None,
    sizes: options.Sizes = "0.01,0.03,0.05",
    defenses: options.Defenses = "none",
    detectors: Annotated[str | None, typer.Option(metavar="LIST", help="Detectors, written like the models.")] = None,
    protocols: Annotated[
        str, typer.Option(metavar="LIST", help="Where their labels come from: new, known, unknown.")
    ] = "new",
    removal: Annotated[bool, typer.Option(help="Retrain without the users whom each detector flags.")] = True,
    targets: Annotated[int, typer.Option(help="How many target items to draw for each seed.")] = 5,
    target_ids: Annotated[str | None, typer.Option(metavar="LIST", help="Attack these items instead.")] = None,
    intent: Annotated[str | None, typer.Option(metavar="push|nuke", help="Promote targets, or bury them.")] = None,
    band: Annotated[str, typer.Option(metavar="all|head|middle|tail", help="The popularity of drawn targets.")] = "all",
    joint: Annotated[bool, typer.Option("--joint/--separate", help="Attack all targets at once, or each.")] = True,
    fixed_length: Annotated[bool, typer.Option("--fixed-length", help="Give fakes the mean profile length.")] = False,
    k: Annotated[int, typer.Option(help="The length of the recommendation list.")] = 10,
    save_fakes: Annotated[bool, typer.Option("--save-fakes", help="Write the poisoned ratings, with labels.")] = False,
    seeds: options.Seeds = 5,
    seed: options.Seed = 0,
) -> None:
    """Measure how far fake accounts move items in a recommender's top 10.

    By default SVD meets six heuristic attacks, MDM-GANSA and two controls.
    """
    import recproof
    from recproof.report import audit_summary as summary
    from recproof.report import detection_summary

    result = recproof.audit(
        read(data),
        models=options.names(models),
        attacks=options.names(attacks),
        sizes=options.numbers(sizes, "--sizes"),
        defenses=options.names(defenses),
        targets=targets if target_ids is None else options.names(target_ids),
        seeds=seeds,
        seed=seed,
        detectors=options.names(detectors),
        protocols=options.names(protocols),
        removal=removal,
        intent=intent,
        band=band,
        joint=joint,
        fixed_length=fixed_length,
        k=k,
        save_fakes=save_fakes,
        **run,
    )
    for line in summary.skipped(result):
        note(line)
    columns = summary.columns(result)
    if shutil.get_terminal_size((200, 0)).columns < 110:
        del columns["lift"]
    for title, clean, frame in summary.sections(result):
        print_table(frame, columns, title)
        say(clean)
    detection = result.tables.get("detection")
    if detection is not None:
        for title, frame in detection_summary.sections(detection):
            print_table(frame, detection_summary.columns(k, brief=True), title)
        say(summary.caught(result))
    say()
    say(summary.finding(result))
    print_saved(run["out"])

"""`recproof scan`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from recproof.cli import options
from recproof.cli.output import print_table, say


@options.shared(read=options.reader)
def command(
    data: options.Data,
    read: Any,
    labels: Annotated[Path | None, typer.Option(metavar="FILE", help="Known accounts: user, 1 (fake) or 0.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every account to this CSV file.")] = None,
    detector: Annotated[
        str | None, typer.Option(help="A detector from `recproof list`, or name(setting=value).")
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="How many accounts and items to print.")] = 10,
    seed: Annotated[int, typer.Option(help="The seed of the folds and the detector.")] = 0,
    force: Annotated[bool, typer.Option("--force", help="Replace the output file if it exists.")] = False,
) -> None:
    """Rank the accounts by how likely they are fake, and name the items that they seem to push."""
    import pandas as pd

    import recproof
    from recproof.report.tables import Column

    frame = recproof.scan(read(data), labels, detector=detector, seed=seed, out=out, force=force)
    flagged, items = int(frame["flagged"].sum()), pd.DataFrame(frame.attrs["items"])
    shown = frame[:top].assign(flagged=frame["flagged"].map({True: "yes", False: "no"}))
    print_table(shown, {name: Column(name) for name in frame.columns}, "The most suspicious accounts")
    if len(items):
        columns = {name: Column(name.replace("_", " "), ".2f" if "mean" in name else "") for name in items.columns}
        title = "The items that the flagged accounts seem to push or bury"
        print_table(items[:top], columns, title + f" ({top} of {len(items):,})" * (len(items) > top))
    say()
    for line in frame.attrs["notes"]:
        say(line)
    say(f"Flagged {flagged:,} of {len(frame):,} accounts ({flagged / len(frame):.1%}).")
    say(f"Wrote {out}" if out else "Add --out FILE to keep every account's score and reason.")

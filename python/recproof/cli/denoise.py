"""`recproof denoise`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from recproof.cli import options
from recproof.cli.output import print_table, say

_SHOWN = 10


@options.shared(read=options.reader)
def command(
    data: options.Data,
    read: Any,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every rating to this CSV file.")] = None,
    method: Annotated[str, typer.Option(help="A defense from `recproof list`, or name(setting=value).")] = "confidence",
    seed: Annotated[int, typer.Option(help="The seed of the method.")] = 0,
    device: options.Device = "auto",
    force: Annotated[bool, typer.Option("--force", help="Replace the output file if it exists.")] = False,
) -> None:
    """Give every rating a confidence and a denoised value."""
    import recproof
    from recproof.report.tables import Column

    frame = recproof.denoise(read(data), method, seed=seed, device=device, out=out, force=force)
    columns = {name: Column(name, "g" if name == "rating" else "") for name in frame}
    print_table(frame.nsmallest(_SHOWN, "confidence"), columns, "The least trusted ratings")
    doubted = frame["confidence"] < 0.5
    say()
    say(f"{doubted.sum():,} of {len(frame):,} ratings ({doubted.mean():.2%}) have a confidence below 0.5.")
    say(f"Wrote {out}" if out else "Add --out FILE to keep every rating's confidence and denoised value.")

"""`recproof bench`."""

from pathlib import Path
from typing import Annotated

import typer

from recproof.cli import options
from recproof.cli.output import note, print_table, say

_DATA = "Ratings to use in place of the synthetic matrix of MovieLens 1M's shape."


def command(
    primitives: Annotated[list[str] | None, typer.Argument(metavar="[PRIMITIVE]...", help="By default, all.")] = None,
    data: Annotated[str | None, typer.Option(metavar="DATA", help=_DATA)] = None,
    device: options.Device = "auto",
    compiled: Annotated[bool, typer.Option("--compiled", help="Also try torch.compile, which takes minutes.")] = False,
    tiny: Annotated[bool, typer.Option("--tiny", help="Shrink every input, to try the command out.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the table, with every peer, as CSV.")
    ] = None,
    force: options.Force = False,
) -> None:
    """Time each primitive against the best way to do its work in torch or NumPy."""
    import pandas as pd

    from recproof import bench, ops
    from recproof.bench.setup import Setup
    from recproof.bench.timing import copy_rate
    from recproof.data import load
    from recproof.experiments.files import check_output, to_csv, write_text
    from recproof.report.tables import Column

    setup = Setup(
        ops.resolve_device(device), None if data is None else load(data), tiny, compiled, 0.003 if tiny else 0.3
    )
    if out:
        check_output(out, setup.data, force)
    rows = []
    for row in bench.run(setup, primitives):
        note(f"{row['primitive']}, {row['input']}: {row['ratio']:.1f}x {row['peer']}")
        rows.append(row)
    table = pd.json_normalize(rows)
    if out:
        write_text(out, to_csv(table))
    columns = {
        "primitive": Column("primitive"),
        "input": Column("input"),
        "ms": Column("ms", ".3f"),
        "gb_per_s": Column("GB/s", ",.0f"),
        "peer": Column("fastest peer"),
        "peer_ms": Column("its ms", ".3f"),
        "ratio": Column("ratio", ".1f"),
    }
    print_table(table, columns)
    say(f"A plain copy moves {copy_rate(setup.device):,.0f} GB/s on this {'GPU' if setup.cuda else 'CPU'}.")

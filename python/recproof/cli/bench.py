"""`recproof bench`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from recproof.cli import options
from recproof.cli.output import note, print_table, say
from recproof.errors import InputError

if TYPE_CHECKING:
    from recproof.bench.setup import Setup

_DATA = "Ratings to use in place of the synthetic matrix of MovieLens 1M's shape."
_SHAPES = "Of tiny, ml-1m, douban, amazon, heavy-user, heavy-item and, on a GPU, large. By default, all."


def command(
    primitives: Annotated[list[str] | None, typer.Argument(metavar="[PRIMITIVE]...", help="By default, all.")] = None,
    data: Annotated[str | None, typer.Option(metavar="DATA", help=_DATA)] = None,
    shapes: Annotated[str | None, typer.Option(metavar="LIST", help=_SHAPES)] = None,
    device: options.Device = "auto",
    compiled: Annotated[bool, typer.Option("--compiled", help="Also try torch.compile, which takes minutes.")] = False,
    tiny: Annotated[bool, typer.Option("--tiny", help="Shrink every input, to try the command out.")] = False,
    overhead: Annotated[
        bool, typer.Option("--overhead", help="Time tiny calls on the CPU, and imports, in place of the contest.")
    ] = False,
    search: Annotated[
        bool, typer.Option("--search", help="Project the time of MDM-GANSA's whole search, in place of the contest.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the table, with every peer, as CSV.")
    ] = None,
    force: options.Force = False,
) -> None:
    """Time each primitive against the best way to do its work in torch or NumPy."""
    from recproof import bench

    os.environ |= bench.switches(os.environ.get("RECPROOF_CPU_LEVEL"))  # before the peers are imported
    import pandas as pd

    from recproof import ops
    from recproof.bench.setup import Setup
    from recproof.bench.timing import copy_rate
    from recproof.experiments.files import check_output, to_csv, write_text
    from recproof.report.tables import Column

    if overhead:
        if data or shapes or compiled or out or primitives or search or device == "cuda":
            raise InputError("--overhead takes no other option than --tiny")
        _overhead(tiny)
        return
    setup = Setup(ops.resolve_device(device), None if data is None else options.reader()(data), tiny, compiled)
    if tiny:
        setup.seconds = 0.003
    if search:
        if shapes or compiled or out or primitives:
            raise InputError("--search takes no other options than --data, --device and --tiny")
        _search(setup)
        return
    if out:
        check_output(out, setup.data, force)
    rows = []
    for row in bench.run(setup, primitives, options.names(shapes)):
        outcome = row.get("error") or f"{row['ratio']:.1f}x {row['peer']}"
        note(f"{row['primitive']}, {row.get('input', row['shape'])}: {outcome}")
        rows.append(row)
    if not rows:
        raise InputError("these primitives have no case on these shapes")
    table = pd.json_normalize(rows)
    if out:
        write_text(out, to_csv(table))
    columns = {
        "primitive": Column("primitive"),
        "shape": Column("shape"),
        "input": Column("input"),
        "ms": Column("ms", ".3f"),
        "gb_per_s": Column("GB/s", ",.0f"),
        "peer": Column("fastest peer"),
        "peer_ms": Column("its ms", ".3f"),
        "ratio": Column("ratio", ".1f"),
        "over_copy": Column("times a copy", ".1f"),
        "beyond_l2": Column("beyond L2"),
        "result": Column("result"),
    }
    print_table(table.assign(result=[_verdict(row) for row in rows]), columns)
    near = "at 70% of a copy's rate" if setup.cuda else "within 1.3 times a copy"
    say(f"{table['passes'].sum()} of {len(table)} rows are twice as fast as their peers, or {near}.")
    say(f"A large copy moves {copy_rate(setup.device):,.0f} GB/s on this {'GPU' if setup.cuda else 'CPU'}.")
    if "error" in table:
        raise typer.Exit(1)


def _verdict(row: dict[str, Any]) -> str:
    return "error" if "error" in row else "pass" if row["passes"] else "miss"


def _search(setup: "Setup") -> None:
    import pandas as pd

    from recproof.bench import search
    from recproof.report.tables import Column

    columns = {
        "jobs": Column("jobs"),
        "start_s": Column("start, s", ".1f"),
        "sampled_fits": Column("fits timed"),
        "sample_s": Column("their s", ".1f"),
        "fits": Column("fits in all"),
        "projected_s": Column("projected s", ".0f"),
        "result": Column("result"),
    }
    print_table(pd.DataFrame(row | {"result": _verdict(row)} for row in search.run(setup)), columns)
    say(f"The target is {search.TARGET_SECONDS} s, for ratings of MovieLens 1M's shape on an H100.")


def _overhead(tiny: bool) -> None:
    import pandas as pd

    from recproof.bench import overhead
    from recproof.report.tables import Column

    columns = {"primitive": Column("primitive")} | {
        form: Column(title, ".1f") for form, title in overhead.FORMS.items()
    }
    print_table(pd.DataFrame(overhead.calls(0 if tiny else 0.2)), columns, "Microseconds for a tiny call")
    for command, seconds in overhead.starts(1 if tiny else 7).items():
        say(f"{seconds:.2f} s: {command}")

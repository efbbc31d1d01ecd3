"""`recproof reproduce noise`."""

from typing import Annotated, Any

import typer

from recproof.cli import options
from recproof.cli.output import print_saved, print_table, say

_KINDS = (
    "uniform, flip, jitter, inflation, careless, false-uniform, false-popular, or attacks. Default: those, average."
)


@options.shared(run=options.run_options, read=options.reader)
def command(
    data: options.Data,
    run: dict[str, Any],
    read: Any,
    kinds: Annotated[str | None, typer.Option(metavar="LIST", help=_KINDS)] = None,
    rates: Annotated[str, typer.Option(metavar="LIST", help="How much noise: 0.1 or 10%.")] = "0.05,0.1,0.2,0.3",
    defenses: Annotated[str | None, typer.Option(metavar="LIST", help="Default: all denoisers but the GAN.")] = None,
    model: Annotated[str, typer.Option(help="The recommender that is trained on the defended ratings.")] = "svd",
    seeds: options.Seeds = 5,
    seed: options.Seed = 0,
) -> None:
    """Corrupt ratings, and measure what each denoiser finds, repairs and wins back."""
    import recproof
    from recproof.report import noise_summary

    grid = options.names(kinds), options.numbers(rates, "--rates"), options.names(defenses)
    result = recproof.noise_study(read(data), *grid, model, seeds, seed=seed, **run)
    summary = noise_summary.means(result.table)
    for title, part in noise_summary.sections(summary):
        print_table(part, noise_summary.COLUMNS, title)
    say()
    say(noise_summary.finding(summary))
    print_saved(run["out"])

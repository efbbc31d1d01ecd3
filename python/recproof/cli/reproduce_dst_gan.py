"""`recproof reproduce dst-gan`."""

import re
from typing import Annotated, Any

import typer

from recproof.cli import options
from recproof.cli.output import note, print_saved, print_table, say
from recproof.errors import InputError

_DATA = "A ratings file, or a name: demo, ml-100k, ml-1m."
_PRESET = "quick: one seed, short cfgan and wganrs, two kinds of noise. paper: five seeds, and everything in full."
_SUBSET = "Keep the most active users and the most rated items, such as 3000x4000."
_NEGATIVES = "Rank each user's test items among this many unrated ones, instead of all."


@options.shared(run=options.run_options, read=options.reader)
def command(
    run: dict[str, Any],
    read: Any,
    data: Annotated[str, typer.Argument(metavar="[DATA]", help=_DATA)] = "demo",
    preset: Annotated[str, typer.Option(metavar="quick|paper", help=_PRESET)] = "quick",
    subset: Annotated[str | None, typer.Option(metavar="USERSxITEMS", help=_SUBSET)] = None,
    models: options.Models = None,
    negatives: Annotated[int | None, typer.Option(help=_NEGATIVES)] = None,
    noise: Annotated[bool, typer.Option(help="Whether to run the noise study.")] = True,
    defenses: options.Defenses = None,
    seeds: Annotated[int | None, typer.Option(help="How many repeats; by default the preset's.")] = None,
    seed: options.Seed = 0,
) -> None:
    """DST-AttentiveGAN against its comparisons and ablations, and a study of rating noise."""
    import recproof
    from recproof.report import dst_gan_summary as summary
    from recproof.report import noise_summary

    sizes = re.fullmatch(r"(\d+)x(\d+)", subset or "")
    if subset is not None and not sizes:
        raise InputError(f"--subset takes USERSxITEMS, such as 3000x4000, not {subset!r}")
    ratings = read(data)
    if sizes:
        ratings = ratings.subset(users=int(sizes[1]), items=int(sizes[2]))
        note(f"subset: {ratings.shape[0]:,} users, {ratings.shape[1]:,} items, {ratings.nnz:,} ratings")
    result = recproof.reproduce_dst_gan(
        ratings,
        preset=preset,
        models=options.names(models),
        negatives=negatives,
        noise=noise,
        defenses=options.names(defenses),
        seeds=seeds,
        seed=seed,
        **run,
    )
    print_table(result.summary(), summary.ranking_columns(result), summary.title(result))
    if len(contrasts := summary.contrasts(result)):
        print_table(contrasts, summary.CONTRAST_COLUMNS, "What each part adds")
    say()
    say(summary.finding(result))
    if "noise" in result.tables:
        say(noise_summary.finding(noise_summary.means(result.tables["noise"])))
    print_saved(run["out"])

"""`recproof groups`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from recproof.cli import options
from recproof.cli.output import note, print_table, say
from recproof.errors import InputError

_SHOWN = 20
_STRATEGY = (
    "average, additive, multiplicative, average-without-misery, approval, simple-count, most-pleasure, least-misery,"
    " most-respected, borda or copeland."
)
_MODEL = (
    "Any model of `recproof list`; by default svd. For a multi-criteria similarity:"
    " 'user-knn(across=average)' or worst, 'user-knn(similarity=manhattan)', euclidean or chebyshev."
)
_DEFENSE = "A defense of `recproof list`, such as evidence. An account that it removes loses its vote."
_GROUPS = "Without --members: how many groups to form, as a count or a share of the users.  [default: 5%]"
_GROUPING = "How to form them: kmeans, centered-kmeans or random.  [default: kmeans]"
_FUNCTION = "Predict each criterion, and the overall rating from them, with weights learned at this scope."


@options.shared(read=options.reader)
def command(
    data: options.Data,
    read: Any,
    members: Annotated[Path | None, typer.Option(metavar="FILE", help="A row (group, user) for each member.")] = None,
    groups: Annotated[str | None, typer.Option(metavar="COUNT", help=_GROUPS)] = None,
    grouping: Annotated[str | None, typer.Option(metavar="NAME", help=_GROUPING)] = None,
    strategy: Annotated[str, typer.Option(metavar="NAME", help=_STRATEGY)] = "average",
    n: Annotated[int, typer.Option("--n", "-n", help="The length of each list.")] = 10,
    model: Annotated[str | None, typer.Option(metavar="NAME", help=_MODEL)] = None,
    defense: Annotated[str, typer.Option(metavar="NAME", help=_DEFENSE)] = "none",
    aggregation_function: Annotated[str | None, typer.Option(metavar="global|user|item", help=_FUNCTION)] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The least rating that approves, or is no misery.  [default: mid-scale]")
    ] = None,
    skip_rated_by: Annotated[
        str, typer.Option(metavar="all|any|none", help="Leave out items that these members have rated.")
    ] = "all",
    seed: Annotated[int, typer.Option(help="The seed of the groups and the model.")] = 0,
    device: options.Device = "auto",
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write lists.csv and members.csv here.")] = None,
    force: options.Force = False,
) -> None:
    """Recommend a top n to each group of users."""
    import recproof
    from recproof.data.criteria import with_demo_criteria

    counts = [None] if groups is None else options.numbers(groups, "--groups")
    if len(counts) != 1 or ("%" in (groups or "") and (counts[0] or 0) >= 1):
        raise InputError(f"--groups takes one count, or one share below 100%, not {groups!r}")
    lists = recproof.recommend_groups(
        read(with_demo_criteria(data)),
        members=members,
        groups=counts[0],
        grouping=grouping,
        strategy=strategy,
        n=n,
        model=model,
        defense=defense,
        aggregation_function=aggregation_function,
        threshold=threshold,
        skip_rated_by=skip_rated_by,
        seed=seed,
        device=device,
        out=out,
        force=force,
    )
    for line in lists.notes:
        note(line)
    sizes = lists.members.groupby("group").size()
    alone = f"; {(sizes == 1).sum():,} of them have one" if sizes.min() == 1 < sizes.max() else ""
    shown = sizes.head(_SHOWN).to_frame("members")
    shown["items, best first"] = (
        lists.table[lists.table["group"].isin(shown.index)].groupby("group")["item"].agg(", ".join)
    )
    print_table(shown.reset_index(), title=f"The first {_SHOWN} groups" if len(sizes) > _SHOWN else "")
    say()
    say(f"Groups: {len(sizes):,}, with {sizes.min():,} to {sizes.max():,} members{alone}. Strategy: {strategy}.")
    say(f"Lists: {out / 'lists.csv'}" if out else "Add --out DIR to write every list and every group's members.")

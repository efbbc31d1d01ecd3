"""`recproof reproduce mc-gsa`."""

from typing import Annotated, Any

import typer

from recproof.cli import options
from recproof.cli.output import print_saved, print_table, say


def _listed(meaning: str) -> Any:
    return typer.Option(metavar="LIST", help=meaning)


_DATA = "A ratings file with criteria, or demo: 400 synthetic users."
_CANDIDATES = "The targets' rivals: 100 uniform items, 100 unrated by the group, the 100 least-rated, or all."
_WEIGHTING = "Count each group by its real users, or all groups alike."
_NEUTRAL = "Count a mid-scale rating as low when choosing targets."


@options.shared(run=options.run_options, read=options.reader)
def command(
    run: dict[str, Any],
    read: Any,
    data: Annotated[str, typer.Argument(metavar="[DATA]", help=_DATA)] = "demo",
    models: options.Models = "user-knn",
    attacks: options.Attacks = "gsagen-loose-random,gsagen-loose-average",
    defenses: options.Defenses = "none",
    sizes: options.Sizes = "10%",
    scenarios: Annotated[str | None, _listed("S1, S2, S3; by default all that the data allows.")] = None,
    rules: Annotated[str, _listed("How targets are chosen.")] = "mup-usr,mup-dr,mup-nnz,mup-sum",
    lengths: Annotated[str, _listed("List lengths, which are also the numbers of targets.")] = "5,10,15",
    filler_shares: Annotated[str, _listed("Each fake's fillers, as shares of the items.")] = "1%,5%",
    groupings: Annotated[str, _listed("Among kmeans, centered-kmeans and random.")] = "kmeans,random",
    cluster_shares: Annotated[str, _listed("The numbers of groups, as shares of the users.")] = "1%,5%,10%",
    strategies: Annotated[str | None, _listed("Strategies of `recproof groups`; by default all.")] = None,
    folds: Annotated[int, typer.Option(help="Each round leaves out one of this many folds of users.")] = 10,
    candidates: Annotated[str, typer.Option(metavar="uniform|unrated|least-rated|all", help=_CANDIDATES)] = "uniform",
    weighting: Annotated[str, typer.Option(metavar="users|groups", help=_WEIGHTING)] = "users",
    neutral_is_low: Annotated[bool, typer.Option("--neutral-is-low", help=_NEUTRAL)] = False,
    seeds: options.Seeds = 1,
    seed: options.Seed = 0,
) -> None:
    """Group shilling attacks on a multi-criteria group recommender (Turkoglu Kaya 2025)."""
    import recproof
    from recproof.data.criteria import with_demo_criteria
    from recproof.report import mc_gsa_summary as summary

    narrowed = {"scenarios": scenarios, "strategies": strategies}
    result = recproof.reproduce_mc_gsa(
        read(with_demo_criteria(data)),
        models=options.names(models),
        attacks=options.names(attacks),
        defenses=options.names(defenses),
        sizes=options.numbers(sizes, "--sizes"),
        rules=options.names(rules),
        lengths=options.numbers(lengths, "--lengths", int),
        filler_shares=options.numbers(filler_shares, "--filler-shares"),
        groupings=options.names(groupings),
        cluster_shares=options.numbers(cluster_shares, "--cluster-shares"),
        folds=folds,
        candidates=candidates,
        weighting=weighting,
        neutral_is_low=neutral_is_low,
        seeds=seeds,
        seed=seed,
        **{name: options.names(text) for name, text in narrowed.items() if text is not None},
        **run,
    )
    for setup in summary.setups(result):
        print_table(setup.by_strategy, summary.STRATEGY_COLUMNS, setup.title)
        say()
        say(setup.finding())
        say(setup.weakest())
        say(setup.landing())
    if defended := summary.defenses(result):
        print_table(*defended, "Behind each defense, over the whole grid")
    print_saved(run["out"])

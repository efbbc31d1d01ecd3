"""The options that commands share."""

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from recproof.cli.output import ProgressBars, note
from recproof.errors import InputError

T = TypeVar("T")

_METHODS = "comma-separated: names from `recproof list`, name(setting=value), or package.module:factory."
_DATA = "A ratings file, or a name: demo, ml-100k, ml-1m."
Data = Annotated[str, typer.Argument(metavar="DATA", help=_DATA, show_default=False)]
Seed = Annotated[int, typer.Option(help="The first seed.")]
Seeds = Annotated[int, typer.Option(help="How many repeats, each with its own seed.")]
Device = Annotated[str, typer.Option(metavar="auto|cpu|cuda", help="Where to compute.")]
Force = Annotated[bool, typer.Option("--force", help="Replace other results in the output.")]
Models = Annotated[str | None, typer.Option(metavar="LIST", help=f"Models, {_METHODS}")]
Attacks = Annotated[str | None, typer.Option(metavar="LIST", help="Attacks, written like the models.")]
Defenses = Annotated[str | None, typer.Option(metavar="LIST", help="Defenses, written like the models.")]
Sizes = Annotated[str, typer.Option(metavar="LIST", help="Fake accounts as shares of the real users: 0.01 or 1%.")]


def reader(
    user: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of user ids.")] = None,
    item: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of item ids.")] = None,
    rating: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of ratings.")] = None,
    criteria: Annotated[str | None, typer.Option(metavar="LIST", help="The columns of further criteria.")] = None,
    scale: Annotated[str | None, typer.Option(metavar="LOW,HIGH", help="The ends of the rating scale.")] = None,
    duplicates: Annotated[str | None, typer.Option(metavar="RULE", help="What to do with repeated ratings.")] = None,
) -> Callable[[Any], Any]:
    """A function from DATA to `Ratings`, which says in one line what it read."""
    ends = None if scale is None else tuple(numbers(scale, "--scale"))
    if ends is not None and len(ends) != 2:
        raise InputError(f"--scale takes LOW,HIGH, not {scale!r}")
    given = {"user": user, "item": item, "rating": rating, "criteria": names(criteria), "scale": ends}
    options: dict[str, Any] = {
        name: value for name, value in (given | {"duplicates": duplicates}).items() if value is not None
    }

    def read(data: Any) -> Any:
        from recproof.data import load

        ratings = load(data, **options)
        note(ratings.describe())
        return ratings

    return read


def run_options(
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Save here; the same command resumes a run.")] = None,
    force: Force = False,
    device: Device = "auto",
    jobs: Annotated[int, typer.Option(help="Processes, which divide the cores among them.")] = 1,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Compute on this Dask cluster.")] = None,
) -> dict[str, Any]:
    """The keywords of `RunOptions`."""
    return {
        "out": out,
        "force": force,
        "device": device,
        "jobs": jobs,
        "scheduler": scheduler,
        "progress": ProgressBars(),
    }


def shared(**groups: Callable[..., Any]) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Replace each named parameter of a command by the options of its function, and pass what that returns."""

    def decorate(command: Callable[..., T]) -> Callable[..., T]:
        members = {name: inspect.signature(group).parameters for name, group in groups.items()}

        @functools.wraps(command)
        def expanded(**values: Any) -> T:
            built = {name: groups[name](**{key: values.pop(key) for key in keys}) for name, keys in members.items()}
            try:
                return command(**values, **built)
            finally:
                ProgressBars.stop()

        own = [value for name, value in inspect.signature(command).parameters.items() if name not in groups]
        every = own + [value for name in groups for value in members[name].values()]
        expanded.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in every])  # type: ignore[attr-defined]
        expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in every}
        return expanded

    return decorate


def names(text: str | None) -> list[str] | None:
    """The entries of a comma-separated list. Commas within parentheses belong to their entry."""
    if text is None:
        return None
    entries, depth = [""], 0
    for piece in re.split(r"([(),])", text):
        depth += (piece == "(") - (piece == ")")
        if piece == "," and depth <= 0:
            entries.append("")
        else:
            entries[-1] += piece
    return [entry.strip() for entry in entries if entry.strip()]


def numbers(text: str, option: str, kind: Callable[[str], Any] = float) -> list[Any]:
    """The numbers of a comma-separated list, where 1% is 0.01."""
    try:
        return [float(f"{entry[:-1]}e-2") if entry.endswith("%") else kind(entry) for entry in names(text) or []]
    except ValueError:
        raise InputError(f"{option} takes comma-separated numbers, not {text!r}") from None

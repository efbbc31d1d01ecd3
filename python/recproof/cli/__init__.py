"""The command line. It only parses and prints; a command imports its libraries when it runs."""

import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from recproof import __version__
from recproof.cli.output import notes_shown, printable
from recproof.errors import InputError

# Each is the function `command` in the module of its name: "reproduce mc-gsa" is in reproduce_mc_gsa.py.
COMMANDS = [
    "audit",
    "scan",
    "denoise",
    "reproduce mdm-gansa",
    "reproduce dst-gan",
    "reproduce noise",
    "bench",
    "groups",
    "reproduce mc-gsa",
    "list",
    "doctor",
]
_GROUPS = {"reproduce": "Run a paper's experiments on any ratings."}

# Typer may carry its own copy of Click, and does not export the base class of the usage errors.
_UsageError = typer.BadParameter.__mro__[1]


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"recproof {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Measure how far fake accounts and noisy ratings can move a recommender, offline."""


def build() -> typer.Typer:
    app = typer.Typer(callback=_root, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    groups = {"": app}
    for entry in COMMANDS:
        group, _, name = entry.rpartition(" ")
        if group not in groups:
            groups[group] = typer.Typer(help=_GROUPS[group], rich_markup_mode=None)
            app.add_typer(groups[group], name=group)
        module = import_module(f"{__name__}.{entry.replace(' ', '_').replace('-', '_')}")
        groups[group].command(name)(module.command)
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status: 2 after a one-line error, 130 after Ctrl-C."""
    if " ".join(arguments) in ("", *_GROUPS):
        arguments = [*arguments, "--help"]
    try:
        with notes_shown():
            return build()([*arguments], "recproof", standalone_mode=False, max_content_width=110) or 0
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except InputError as error:
        message = str(error)
    except MemoryError as error:
        message = f"out of memory: {error}"
    except RuntimeError as error:  # How torch says it, on the host and on a GPU.
        if not re.search("can't allocate memory|out of memory", str(error)):
            raise
        message = f"out of memory: {error}"
    except OSError as error:
        message = str(error) if error.filename or not error.strerror else error.strerror
    except _UsageError as error:  # type: ignore[misc]
        message = error.format_message()
    print(f"recproof: error: {printable(message)}", file=sys.stderr)
    return 2


def main() -> None:
    sys.exit(run(sys.argv[1:]))

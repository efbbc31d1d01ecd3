"""`recproof list`."""

from importlib import import_module
from typing import Annotated

import typer

from recproof.cli.output import say
from recproof.errors import InputError

KINDS = ("models", "attacks", "detectors", "defenses")


def command(
    what: Annotated[str | None, typer.Argument(metavar="[KIND|NAME]", help="One kind, or one method.")] = None,
) -> None:
    """List the models, attacks, detectors and defenses, or show one method's settings."""
    import inspect

    registries = {kind: getattr(import_module(f"recproof.{kind}"), kind.upper()) for kind in KINDS}
    if what is None or what in KINDS:
        width = max(len(name) for registry in registries.values() for name in registry)
        for kind in [what] if what else KINDS:
            say(f"{kind.capitalize()}:")
            for name, entry in registries[kind].entries.items():
                say(f"  {name:<{width}}  {entry.summary}")
        return
    holders = [registry for registry in registries.values() if what in registry]
    if not holders:
        raise InputError(f"nothing is called {what!r}; `recproof list` shows the names")
    for registry in holders:
        method = registry.create(what)
        settings = ", ".join(f"{name}={value!r}" for name, value in method.settings().items())
        say(f"{registry.kind} {what}({settings})")
        print(f"\n{inspect.getdoc(method)}\n")

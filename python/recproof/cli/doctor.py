"""`recproof doctor`."""

from recproof.cli.output import say


def command() -> None:
    """Show which kernels were built, and which are in use."""
    from recproof.ops.environment import environment

    for name, fact in environment().items():
        say(f"{name + ':':<20}{fact}")

"""The undefended baseline."""

from recproof.protocols import Defense


class NoDefense(Defense):
    """Hands the ratings on as they are."""

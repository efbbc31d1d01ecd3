"""The errors that the command line shows as one line, with exit status 2."""


class InputError(ValueError):
    """The data, the settings or the machine cannot serve the request; the message says why and what to do."""


class RangeError(InputError, IndexError):
    """A row, column or other position that does not exist."""

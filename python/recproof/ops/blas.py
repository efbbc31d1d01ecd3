"""Keeping BLAS out of the kernels' way."""

from typing import Any

from threadpoolctl import ThreadpoolController


def serial_blas() -> Any:
    """A decorator for code that alternates small dense products with kernels. It covers the libraries loaded so far.

    BLAS threads that wait for the next product would take cores from the kernels.
    """
    return ThreadpoolController().wrap(limits=1, user_api="blas")

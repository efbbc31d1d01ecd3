"""Dempster's and Yager's rules for evidence that something is reliable or noisy."""

from typing import NamedTuple

from recproof.errors import InputError
from recproof.ops._space import Array, Space, choose, operator, space_of

RULES = ("dempster", "yager")


class Combined(NamedTuple):
    reliable: Array
    noisy: Array
    either: Array
    confidence: Array  # reliable + either / 2
    conflict: Array


def combine_evidence(reliable: Array, noisy: Array, *, rule: str = "dempster") -> Combined:
    """Fuse masses shaped sources x n; what a source gives to neither side goes to "either".

    Dempster's rule divides the conflict out, and gives everything to "either" when it is total. Yager's adds it to
    "either". Masses that are negative or sum to more than 1 raise on the CPU, and give NaN on a GPU.
    """
    space = space_of(reliable, noisy)
    masses = space.factors(reliable, noisy, ("reliable", "noisy"))
    if masses[0].shape != masses[1].shape:
        raise InputError(f"noisy must have shape {tuple(masses[0].shape)}, not {tuple(masses[1].shape)}")
    fields = space.differentiate(_combine_evidence, masses, choose("rule", rule, RULES))
    return Combined(*(fields.unbind() if space.tensors else fields))


@operator("(Tensor reliable, Tensor noisy, int rule) -> Tensor")
def _combine_evidence(space: Space, reliable: Array, noisy: Array, rule: int) -> Array:
    dtype = space.dtype_name(reliable)
    out = space.empty((len(Combined._fields), reliable.shape[1]), dtype)
    space.launch(f"combine_evidence_{dtype}", reliable, noisy, *reliable.shape, rule, out)
    return out


@operator("(Tensor reliable, Tensor noisy, int rule, Tensor upstream) -> (Tensor, Tensor)")
def _combine_evidence_backward(
    space: Space, reliable: Array, noisy: Array, rule: int, upstream: Array
) -> tuple[Array, Array]:
    dtype = space.dtype_name(reliable)
    grads = space.empty(reliable.shape, dtype), space.empty(reliable.shape, dtype)
    space.launch(f"combine_evidence_backward_{dtype}", reliable, noisy, *reliable.shape, rule, upstream, *grads)
    return grads

"""Dempster's and Yager's rules for evidence that something is reliable or noisy."""

from typing import NamedTuple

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
    reliable, noisy = space.convert(reliable), space.convert(noisy)
    reliable = space.floats(reliable, "reliable", (None, None), space.float_name(reliable, noisy))
    noisy = space.floats(noisy, "noisy", reliable.shape, space.dtype_name(reliable))
    number = choose("rule", rule, RULES)
    if not space.needs_gradient(reliable, noisy):
        return Combined(*space.run(_combine_evidence, reliable, noisy, number))

    from recproof.ops import _gradients

    return Combined(*_gradients.CombineEvidence.apply(reliable, noisy, number).unbind())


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

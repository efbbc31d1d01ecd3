"""Times each primitive against the best way to do its work in torch or NumPy."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from recproof.errors import InputError

if TYPE_CHECKING:
    from recproof.bench.setup import Setup

# Each primitive's cases come from the function of its name in this module of the package.
PRIMITIVES = {
    "mixture_noise": "noise",
    "masked_loss": "losses",
    "masked_linear_loss": "losses",
    "sampled_linear": "products",
    "spmm": "products",
    "sample_pairs": "pairs",
    "pair_dots": "pairs",
    "pair_spmm": "pairs",
    "kmeans": "kmeans",
    "aggregate": "aggregate",
    "top_k": "top_k",
    "top_k_scores": "top_k",
    "neighbors": "neighbors",
    "knn_predict": "neighbors",
    "dst_confidence": "evidence",
    "combine_evidence": "evidence",
}


def run(setup: "Setup", primitives: Sequence[str] | None = None) -> Iterator[dict[str, Any]]:
    """A row for each case, as it finishes."""
    from recproof.bench.timing import contest

    if unknown := set(primitives or ()) - set(PRIMITIVES):
        raise InputError(f"no benchmark for {', '.join(sorted(unknown))}; choose from {', '.join(PRIMITIVES)}")
    for name in primitives or PRIMITIVES:
        for case in getattr(import_module(f"{__name__}.{PRIMITIVES[name]}"), name)(setup):
            yield {"primitive": name} | contest(case, setup.device, setup.seconds)

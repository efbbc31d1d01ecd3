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
SHAPES = ("tiny", "ml-1m", "douban", "amazon", "heavy-user", "heavy-item")
GPU_SHAPES = (*SHAPES, "large")

# What holds the peers to AVX2. OpenBLAS serves NumPy; the other three libraries serve torch.
_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
}


def switches(level: str | None = None, threads: int | None = None) -> dict[str, str]:
    """The environment that gives the kernels and their peers this CPU level and thread count.

    The libraries read it when they are imported. At the baseline level the peers are not held back.
    """
    counts = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "MKL", "OPENBLAS") if threads}
    return counts | ({"RECPROOF_CPU_LEVEL": level} if level else {}) | (_AVX2 if level == "v3" else {})


def run(
    setup: "Setup", primitives: Sequence[str] | None = None, shapes: Sequence[str] | None = None
) -> Iterator[dict[str, Any]]:
    """A row for each case, as it finishes. On a GPU, a failure is a row with an `error`, and the run goes on."""
    from recproof.bench.timing import contest
    from recproof.ops import _native

    primitives = _chosen("benchmark", primitives, list(PRIMITIVES))
    shapes = _chosen("shape", shapes, GPU_SHAPES if setup.cuda else SHAPES)
    machine = {"level": "cuda" if setup.cuda else _native.cpu_level, "threads": _native.cpu.thread_count()}
    for name in primitives:
        cases = getattr(import_module(f"{__name__}.{PRIMITIVES[name]}"), name)
        for shape in shapes:
            row = {"primitive": name, "shape": shape} | machine
            try:
                for case in cases(setup, setup.shape(shape)):
                    yield row | contest(case, setup.device, setup.seconds)
            except (AssertionError, MemoryError, RuntimeError) as error:
                if not setup.cuda:
                    raise
                yield row | {"passes": False, "error": f"{type(error).__name__}: {error}"}


def _chosen(kind: str, names: Sequence[str] | None, known: Sequence[str]) -> Sequence[str]:
    if unknown := set(names or ()) - set(known):
        raise InputError(f"no {kind} for {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    return names or known

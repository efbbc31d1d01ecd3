"""The best unseen items, against torch's product, mask and topk."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import scipy.sparse as sp
import torch

from recproof import ops
from recproof.bench.setup import Setup, Shape, describe, sparse_bytes
from recproof.bench.timing import Case, assert_agree


def top_k(setup: Setup, shape: Shape) -> Iterator[Case]:
    yield _factors_case(setup, shape.first_rows(4e9 if shape.name == "large" else 4e7), shape.width, shape.k)
    if shape.name == "amazon":
        yield _factors_case(setup, shape.matrix[:1], shape.width, 10)
        yield _factors_case(setup, shape.matrix[:5], shape.width, 10)


def top_k_scores(setup: Setup, shape: Shape) -> Iterator[Case]:
    yield _scores_case(setup, shape.first_rows({"large": 5e8, "ml-1m": 2.3e7}.get(shape.name, 8e6)), shape.k)


def _same_scores(ours: Any, theirs: Any) -> None:
    """Rounding may swap two items that nearly tie, so the lists are compared by their scores."""
    assert_agree(ours[1], theirs)


def _factors_case(setup: Setup, seen: sp.csr_array, width: int, k: int) -> Case:
    users, items, k = setup.normal(seen.shape[0], width), setup.normal(seen.shape[1], width), min(k, seen.shape[1])
    # Batches whose scores stay in a CPU's cache, or fill a GPU.
    step = max(128, (2**29 if setup.cuda else 2**21) // seen.shape[1])
    batches = [
        (users[first : first + step], setup.cells(seen[first : first + step])) for first in range(0, len(users), step)
    ]
    lowest = torch.tensor(-torch.inf, device=setup.device)

    def in_torch() -> torch.Tensor:
        return torch.cat([(part @ items.T).index_put_(cells, lowest).topk(k).values for part, cells in batches])

    return Case(
        f"{describe(seen)}, width {width}, top {k}",
        partial(ops.top_k, users, items, k, exclude=ops.CSR(seen, setup.device)),
        setup.in_torch("torch", in_torch),
        users.nbytes + items.nbytes + sparse_bytes(seen) // 2 + 12 * k * len(users),
        _same_scores,
    )


def _scores_case(setup: Setup, seen: sp.csr_array, k: int) -> Case:
    scores, cells, k = setup.normal(*seen.shape), setup.cells(seen), min(k, seen.shape[1])
    own, lowest = scores.clone(), torch.tensor(-torch.inf, device=setup.device)  # torch may overwrite its copy
    return Case(
        f"{describe(seen)}, top {k}",
        partial(ops.top_k_scores, scores, k, exclude=ops.CSR(seen, setup.device)),
        {"torch": lambda: own.index_put_(cells, lowest).topk(k).values},
        scores.nbytes + sparse_bytes(seen) // 2 + 12 * k * len(scores),
        _same_scores,
    )

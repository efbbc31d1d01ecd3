"""LightGCN (He and others, 2020)."""

from torch import Tensor

from recproof.models.graph import GraphModel
from recproof.models.sampled import Embeddings


class LightGCN(GraphModel):
    """Scores by products of the mean of E, AE, A^2 E, ... to `layers`, for embeddings E and the normalized graph A."""

    rate: float = 0.1
    penalty: float = 0.003

    def _vectors(self, network: Embeddings) -> list[Tensor]:
        total = share = network.table / (self.layers + 1)
        for _ in range(self.layers):
            total = share + self._propagate(total)
        return [total]

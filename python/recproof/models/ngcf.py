"""Neural graph collaborative filtering (Wang and others, 2019)."""

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu_

from recproof import nn
from recproof.models.graph import GraphModel
from recproof.models.sampled import Embeddings


class Layer(torch.nn.Module):
    def __init__(self, rank: int, dropout: float) -> None:
        super().__init__()
        self.of_sum, self.of_product = (torch.nn.Parameter(torch.empty(rank, rank)) for _ in range(2))
        self.bias = torch.nn.Parameter(torch.empty(rank))
        self.dropout = nn.Dropout(dropout)
        nn.glorot(self)

    def forward(self, own: Tensor, neighbors: Tensor) -> Tensor:
        mixed = nn.matmul(neighbors + own, self.of_sum) + nn.matmul(neighbors * own, self.of_product)
        active = self.dropout(leaky_relu_(mixed.add_(self.bias), 0.2))
        return active * torch.linalg.vecdot(active, active).clamp(min=1e-24).rsqrt()[:, None]


class Network(Embeddings):
    def __init__(self, nodes: int, rank: int, std: float, layers: int, dropout: float) -> None:
        super().__init__(nodes, rank, std)
        self.layers = torch.nn.ModuleList(Layer(rank, dropout) for _ in range(layers))


class NGCF(GraphModel):
    """Each layer turns E into LeakyReLU((AE + E) W1 + (AE * E) W2 + b), for the normalized graph A, then applies
    `dropout` and scales each row to length 1. Scores are products of the embeddings and all layers side by side.
    """

    dropout: float = 0.1
    rate: float = 0.05
    penalty: float = 0.02
    init_std: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(0 <= self.dropout < 1, "dropout must be at least 0 and below 1")

    def _network(self, nodes: int) -> Network:
        return Network(nodes, self.rank, self.init_std, self.layers, self.dropout)

    def _vectors(self, network: Network) -> list[Tensor]:
        stages: list[Tensor] = [network.table]
        for layer in network.layers:
            stages.append(layer(stages[-1], self._propagate(stages[-1])))
        return stages

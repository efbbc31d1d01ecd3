"""Noise from four distributions: normal, uniform, Laplace and Student's t, in that order."""

import torch
from torch import Tensor
from torch.nn import LayerNorm, LeakyReLU, Linear, Module, Sequential

from recproof import ops
from recproof.attacks.profiles import overall_moments
from recproof.data import Ratings

SLOPE = 0.2  # of every LeakyReLU
DEGREES = 5  # of freedom, of the t
ANNEALING = (0.1, 0.7, 0.1, 0.1), (0.4, 0.05, 0.35, 0.2)


class Noise(Module):
    """Draws rows of `width` values, given the state of training. The four distributions weigh alike."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def weights(self, state: Tensor) -> Tensor:
        return state.new_full((4,), 0.25)


class Blocks(Noise):
    """MDM-GAN's Eq. 8: a quarter of the coordinates from each distribution, with variance 1 before its weight."""

    def forward(self, count: int, state: Tensor) -> Tensor:
        shape, edge = (count, self.width // 4), 3**0.5
        blocks = [
            ops.mixture_noise(shape, only, mean=0.0, std=1.0, low=-edge, high=edge, df=DEGREES) * weight
            for only, weight in zip(torch.eye(4, device=state.device), self.weights(state), strict=True)
        ]
        return torch.cat(blocks, dim=1)


class Mixer(Noise):
    """Eq. 16: the weighted sum of all four in every coordinate, on the ratings' scale and then standardized."""

    def __init__(self, train: Ratings, width: int) -> None:
        super().__init__(width)
        mean, deviation = overall_moments(train)
        self.mean, self.deviation = mean, deviation or 1.0

    def forward(self, count: int, state: Tensor) -> Tensor:
        noise = ops.mixture_noise(
            (count, self.width), self.weights(state), mean=self.mean, std=self.deviation, low=1.0, high=5.0, df=DEGREES
        )
        return (noise - self.mean) / self.deviation


class AnnealedMixer(Mixer):
    """The weights move linearly with the share of training done."""

    ends: Tensor

    def __init__(self, train: Ratings, width: int) -> None:
        super().__init__(train, width)
        self.register_buffer("ends", torch.tensor(ANNEALING), persistent=False)

    def weights(self, state: Tensor) -> Tensor:
        return self.ends[0].lerp(self.ends[1], state[4])


class LearnedMixer(Mixer):
    """A network predicts the weights. They start equal."""

    def __init__(self, train: Ratings, width: int) -> None:
        super().__init__(train, width)
        last = Linear(128, 4)
        torch.nn.init.zeros_(last.weight)
        torch.nn.init.zeros_(last.bias)
        self.predictor = Sequential(
            Linear(5, 256), LeakyReLU(SLOPE), Linear(256, 128), LayerNorm(128), LeakyReLU(SLOPE), last
        )

    def weights(self, state: Tensor) -> Tensor:
        return self.predictor(state).softmax(0)


MIXERS: dict[str, type[Mixer]] = {"learned": LearnedMixer, "static": Mixer, "anneal": AnnealedMixer}

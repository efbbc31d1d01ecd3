"""DST-AttentiveGAN in its denoising mode, as a defense."""

from typing import Literal

import numpy as np

from recproof.data import Ratings
from recproof.defenses.confidence import Confidence
from recproof.defenses.denoiser import Denoiser, Opinion
from recproof.models.dst_gan import DSTGAN


class DSTGANDenoiser(Denoiser):
    """Replaces every rating by the generator's reconstruction. Confidence is 1 minus their distance on the scale.

    The networks read the paper's Eq. 7 (`confidence="majority"`), the `confidence` defense's ("learned"), or "none".
    They train for at most `epochs`.
    """

    confidence: Literal["majority", "learned", "none"] = "majority"
    critic: bool = True
    epochs: int = 200

    uses_gpu = True

    def __post_init__(self) -> None:
        self._network()

    def check(self, ratings: Ratings) -> None:
        self._network().check(ratings)

    def memory(self, users: int, items: int, ratings: int) -> int:
        return max(method.memory(users, items, ratings) for method in (self._network(), Confidence()))

    def _judge(self, ratings: Ratings) -> Opinion:
        if self.confidence == "learned":
            ratings = Confidence(use="weights", seed=self.seed).apply(ratings)
        denoised = self._network().fit(ratings).denoised()
        return Opinion(1 - np.abs(denoised - ratings.matrix.data) / 4, denoised)

    def _network(self) -> DSTGAN:
        return DSTGAN(
            mode="denoise",
            confidence="weights" if self.confidence == "learned" else self.confidence,
            critic=self.critic,
            epochs=self.epochs,
            seed=self.seed,
            device=self.device,
        )

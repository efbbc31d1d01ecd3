"""Dropout that does not wait for the CPU's random numbers."""

import torch
from torch import Tensor

_LEVELS = 1 << 16


class Dropout(torch.nn.Dropout):
    """torch's dropout. On the CPU it draws 16 bits an element, four at a time, which rounds `p` to that precision."""

    def forward(self, x: Tensor) -> Tensor:
        if not (x.is_cpu and self.training and 0 < self.p < 1):
            return super().forward(x)
        dropped = min(round(self.p * _LEVELS), _LEVELS - 1)
        words = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(1 << 63), None)
        draws = words.view(torch.int16)[: x.numel()].view(x.shape).float()
        return x * draws.add_(_LEVELS // 2 + 1 - dropped).clamp_(0, 1).mul_(_LEVELS / (_LEVELS - dropped)).to(x.dtype)

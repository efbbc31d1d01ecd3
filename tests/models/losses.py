"""Checks of a model's fast loss against the same loss written densely, as its paper gives it."""

import torch

from recproof.data import demo

RATINGS = demo(30, 20)
DENSE = torch.tensor(RATINGS.matrix.toarray())
RATED = (DENSE > 0).float()
ROWS = torch.tensor([7, 2, 19, 11, 0])


def assert_same_loss(ours, reference, network):
    """The value, and the gradient for each parameter of `network`."""
    torch.testing.assert_close(ours, reference, rtol=1e-4, atol=1e-5)
    parameters = list(network.parameters())
    gradients = [torch.autograd.grad(loss, parameters, retain_graph=True) for loss in (ours, reference)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-5)

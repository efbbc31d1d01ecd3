import pytest
import torch

from recproof import nn
from recproof.nn import product


@pytest.fixture(autouse=True)
def at_any_size(monkeypatch):
    monkeypatch.setattr(product, "_LEAST_WORK", 1)


@pytest.mark.parametrize(
    "layout", [lambda w: w[:7, :5].contiguous(), lambda w: w[:5, :7].contiguous().T, lambda w: w[::2, ::3]]
)
def test_values_and_two_derivatives_match_torch(layout):
    with nn.seeded(0):
        a, weight = torch.randn(3, 7, requires_grad=True), torch.randn(14, 15, requires_grad=True)

    def derivatives(multiply):
        y = multiply(a, layout(weight))
        first = torch.autograd.grad(y.sin().sum(), (a, weight), create_graph=True)
        return y, first, torch.autograd.grad(sum(part.square().sum() for part in first), (a, weight))

    torch.testing.assert_close(derivatives(nn.matmul), derivatives(torch.matmul), rtol=1e-4, atol=1e-4)


def test_a_frozen_wide_layer_passes_gradients_and_takes_none():
    layer, x = nn.WideLinear(4, 6), torch.ones(2, 4, requires_grad=True)
    with nn.frozen(layer):
        y = layer(x)
    y.sum().backward()
    torch.testing.assert_close(y, torch.nn.functional.linear(x, layer.weight, layer.bias))
    torch.testing.assert_close(x.grad[0], layer.weight.sum(0))
    assert layer.weight.grad is None
    assert layer.weight.requires_grad

import scipy.sparse as sp
import torch

from recproof import nn, ops


def test_sparse_and_dense_rows_give_the_same_values_and_gradients():
    matrix = sp.random_array((9, 7), density=0.4, format="csr", dtype="float32", random_state=0)
    layer, rows = nn.SparseLinear(7, 3), torch.tensor([4, 0, 8])
    sparse, dense = layer(ops.CSR(matrix, device="cpu"), rows), layer(torch.from_numpy(matrix.toarray()), rows)
    torch.testing.assert_close(sparse, dense)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), layer.weight) for y in (sparse, dense)))


def test_mlp_ends_in_a_linear_layer_unless_asked():
    def kinds(network):
        return [type(layer).__name__ for layer in network]

    assert kinds(nn.mlp([4, 3, 1], dropout=0.1)) == ["Linear", "ReLU", "Dropout", "Linear"]
    assert kinds(nn.mlp([4, 3], torch.nn.Tanh, activate_last=True)) == ["Linear", "Tanh"]


def test_glorot_bounds_the_weights_and_zeroes_the_biases():
    layer = nn.glorot(nn.SparseLinear(200, 100))
    assert 0.13 < layer.weight.abs().max() <= (6 / 300) ** 0.5
    assert not layer.bias.any()

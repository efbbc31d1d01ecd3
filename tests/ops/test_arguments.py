"""Awkward and wrong arguments, thrown at every call in calls.py.

`make sanitize` shows that none of them is read out of bounds.
"""

import copy
from contextlib import suppress

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from recproof import ops
from recproof.errors import InputError, RangeError
from tests.ops import awkward
from tests.ops.calls import CALLS, EVERY_CALL, NUMPY_CALLS, Inputs, outcome, same
from tests.ops.samples import host, shuffled, sparse, stored

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")
every_call = pytest.mark.parametrize("name", EVERY_CALL)
PER_ENTRY = ("entry_weights", "criteria")


def arguments(name, inputs, *kinds):
    """The attributes that a call reads and that are of these types. `csr` is for the methods of ops.CSR, and stays."""
    used = [key for key in EVERY_CALL[name].__code__.co_names if key in vars(inputs) and key != "csr"]
    values = {key: host(value) if torch.is_tensor(value := getattr(inputs, key)) else value for key in used}
    return {key: value for key, value in values.items() if isinstance(value, kinds)}


def run(name, inputs, **changes):
    changed = copy.copy(inputs)
    vars(changed).update(changes)
    for key, value in changes.items():
        if torch.is_tensor(value) and getattr(getattr(inputs, key), "requires_grad", False):
            changed.leaves = [*changed.leaves, value.requires_grad_()]
    return [host(output) for output in outcome(EVERY_CALL[name], changed)]


def spaces(name):
    return [Inputs(None), Inputs("cpu")] if name in CALLS else [Inputs(None)]


def on(backend, name, *shape, **options):
    """Inputs for a back end: tensors, which bring the backward kernels in, unless the call takes none."""
    if name in NUMPY_CALLS and backend.name not in ("baseline", "v3", "v4"):
        pytest.skip("only the CPU has this kernel")
    return Inputs(None if name in NUMPY_CALLS else backend.device, *shape, **options)


def test_every_primitive_has_a_call():
    called = {name for call in EVERY_CALL.values() for name in call.__code__.co_names}
    assert {name for name in ops.__all__ if name.islower()} - {"resolve_device"} <= called


@every_call
def test_any_layout_and_index_type_gives_the_same_bits(name):
    rng, inputs = np.random.default_rng(0), Inputs(None)
    expected = run(name, inputs)
    for turn in range(16):
        changes = {key: awkward.any_layout(array, rng) for key, array in arguments(name, inputs, np.ndarray).items()}
        if turn % 2 and name in CALLS:
            changes = {key: as_tensor(array) if rng.random() < 0.5 else array for key, array in changes.items()}
        for key, csr in arguments(name, inputs, ops.CSR).items():
            matrix = awkward.unchecked(csr.shape, *(awkward.any_layout(part, rng) for part in awkward.parts(csr)))
            changes[key] = ops.CSR(matrix) if turn % 4 > 1 else matrix
        assert same(run(name, inputs, **changes), expected), turn


def as_tensor(array):
    """On the same memory, be it strided or unaligned, if torch allows that."""
    shareable = array.flags.writeable and array.dtype.isnative and min(array.strides) > 0
    return torch.from_numpy(array) if shareable else array


@every_call
def test_unsorted_indices_agree(name):
    inputs = Inputs(None)
    matrix, order = shuffled(sparse(12, 20))
    changes = {key: getattr(inputs, key)[..., order] for key in PER_ENTRY}
    expected = run(name, inputs)
    if name in ("sampled_linear", "dst_confidence"):
        expected[0] = expected[0][order]
    assert same(run(name, inputs, matrix=matrix, **changes), expected)


@every_call
def test_float64_agrees(name):
    inputs = Inputs(None)
    changes = {key: a.astype(float) for key, a in arguments(name, inputs, np.ndarray).items() if a.dtype.kind == "f"}
    wide = run(name, inputs, matrix=sparse(12, 20, dtype=float), **changes)
    for found, expected in zip(run(name, inputs), wide, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5, equal_nan=False)


def assert_refused(name, inputs, key, value, error=InputError):
    with suppress(error):
        run(name, inputs, **{key: value})
        pytest.fail(f"{name} took {key}={value!r}")


@every_call
def test_wrong_types_and_ranks_raise(name):
    for inputs in spaces(name):
        for key, value in arguments(name, inputs, np.ndarray, int, float, str, tuple).items():
            for wrong in (awkward.wrong_arrays if isinstance(value, np.ndarray) else awkward.wrong_scalars)(value):
                assert_refused(name, inputs, key, wrong)


@every_call
def test_arrays_that_do_not_fit_together_raise(name):
    for inputs in spaces(name):
        given = arguments(name, inputs, np.ndarray, ops.CSR)
        sizes = {key: {*value.shape, getattr(value, "nnz", None)} for key, value in given.items()}
        for key, array in arguments(name, inputs, np.ndarray).items():
            for axis, size in enumerate(array.shape):
                # Any number of rows may be picked, but what is given for each of them must then follow.
                shared = key != "rows" and any(size in sizes[other] for other in given if other != key)
                for length in (0, size - 1, size + 1):
                    resized = inputs.put(array.take(range(length), axis, mode="wrap"))
                    if shared:
                        assert_refused(name, inputs, key, resized)
                    else:
                        with suppress(InputError):
                            run(name, inputs, **{key: resized})


@every_call
def test_malformed_matrices_raise(backend, name):
    rng, inputs = np.random.default_rng(sum(name.encode())), on(backend, name)
    for key, csr in arguments(name, inputs, ops.CSR).items():
        for wrong in awkward.wrong_matrices(csr, rng):
            assert_refused(name, inputs, key, wrong)


@every_call
def test_numbers_out_of_range_raise(backend, name):
    if backend.device == "cuda":
        pytest.skip("on a GPU, a number out of range stops the kernel")
    rng, inputs = np.random.default_rng(0), on(backend, name)
    for key, array in arguments(name, inputs, np.ndarray).items():
        if array.dtype.kind == "i":
            limit = 2**31 if key == "labels" else inputs.shape["columns" in key]
            for number in (-1, limit, 2**32, -(2**63)):
                wrong = inputs.put(awkward.with_one(array, number, rng))
                assert_refused(name, inputs, key, wrong, InputError if key == "labels" else RangeError)


def filled(value, density):
    matrix = sparse(7, 9, density, skewed=False)
    matrix.data[:] = value
    return (7, 9, 3), matrix


DEGENERATE = [
    *(((rows, cols, width), None) for rows, cols, width in [(0, 0, 0), (0, 5, 3), (5, 0, 3), (4, 6, 0)]),
    ((1, 1, 1), sp.csr_array([[4.0]])),
    *(filled(value, density) for value, density in [(1, 0), (0, 0.5), (3, 0.5), (3, 1)]),
]


@every_call
def test_degenerate_inputs_give_finite_values_or_padding(backend, name):
    for shape, matrix in DEGENERATE:
        inputs = on(backend, name, *shape, matrix=matrix)
        if {"kmeans": shape[0] < 1, "kmeans-init": shape[0] < 3, "fit_cofactors": not inputs.csr.nnz}.get(name):
            assert_refused(name, inputs, "k", 5)
            continue
        outputs = run(name, inputs, k=70)
        if name.startswith(("top_k", "neighbors")):
            listed = outputs[0] >= 0
            assert (outputs[0][~listed] == -1).all()
            assert (outputs[1][~listed] == (-np.inf if name.startswith("top_k") else 0)).all()
            outputs[1] = outputs[1][listed]
        if name.startswith("top_k"):
            excluded = stored(awkward.unchecked(shape[:2], *awkward.parts(inputs.csr)))
            assert [sorted(row[row >= 0]) for row in outputs[0]] == [list(np.flatnonzero(~row)) for row in excluded]
        # The fixture starts every output as NaN or -99.
        assert all(np.isfinite(output).all() and (output != -99).all() for output in outputs), shape


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@every_call
def test_nan_and_overflow_never_become_positions(backend, name):
    """Dense arrays and lent values are not searched, so results may be NaN, but no worse than that."""
    rng, inputs = np.random.default_rng(0), on(backend, name)
    floats = {key: a for key, a in arguments(name, inputs, np.ndarray).items() if a.dtype.kind == "f"}
    for value, share in [(np.nan, 0.1), (np.inf, 0.1), (-3e38, 0.3), (np.nan, 1)]:

        def spoiled(array, value=value, share=share):
            return inputs.put(np.where(rng.random(array.shape) < share, np.float32(value), array))

        changes = {key: spoiled(array) for key, array in floats.items()}
        for key, csr in arguments(name, inputs, ops.CSR).items():
            changes[key] = csr.with_values(spoiled(host(csr.values)))
        with suppress(InputError):
            for output in run(name, inputs, **changes):
                if output.dtype.kind == "i" and name not in ("overlaps", "sort_cells"):
                    assert output.min() >= -1
                    assert output.max() < 20


@every_call
def test_a_checked_matrix_cannot_be_changed(name):
    for device in (None, "cpu") if name in CALLS else (None,):
        source = sparse(12, 20)
        inputs = Inputs(device, matrix=source)
        csr, expected = inputs.csr, run(name, inputs)
        for array in (source.indptr, source.indices, source.data, csr.indptr, csr.indices, csr.values):
            with suppress(ValueError):  # NumPy's are read-only
                array[...] = 10**6
        assert same(run(name, inputs), expected)


def test_a_scipy_matrix_may_change_before_the_backward_pass():
    matrix, dense = sparse(4, 5), torch.ones(5, 2, requires_grad=True)
    product, expected = ops.spmm(matrix, dense), matrix.sum(0)
    matrix.indices[:] = 10**6
    product.sum().backward()
    assert dense.grad[:, 0].tolist() == expected.tolist()


def test_lent_values_that_were_resized_raise():
    csr = ops.CSR(sparse(4, 5), "cpu")
    values = torch.ones(csr.nnz)
    lent = csr.with_values(values)
    values.data = torch.ones(1)
    with pytest.raises(InputError, match="values must have shape"):
        lent.dense()


@pytest.mark.parametrize("array", [np.empty, torch.empty])
def test_a_result_beyond_any_memory_is_refused(array):
    with pytest.raises(MemoryError):
        ops.top_k_scores(array((2**30, 0)), 2**31 - 1)

"""Runs each test that takes `backend` on every CPU level, on emulated CUDA in both thread orders, and on a GPU."""

import os
from dataclasses import dataclass

import numpy as np
import pytest
import torch

from recproof import ops
from recproof.ops import _native, _space, _torch

BACKENDS = ["baseline", "v3", "v4", "emulated", "emulated-reverse", "cuda"]


@dataclass
class Backend:
    name: str
    device: str

    def put(self, array):
        """An argument for this back end: NumPy on the host, a tensor on a GPU."""
        return array if self.device == "cpu" else self.tensor(array)

    def tensor(self, array, grad=False):
        return torch.tensor(np.asarray(array), device=self.device, requires_grad=grad)

    def csr(self, matrix):
        return ops.CSR(matrix, device=None if self.device == "cpu" else self.device)


def require_gpu():
    if obstacle := _native.cuda_obstacle():
        (pytest.fail if os.environ.get("RECPROOF_REQUIRE_GPU") else pytest.skip)(obstacle)


@pytest.fixture
def poisoned_memory(monkeypatch):
    """New outputs and scratch start as garbage, so that an element which no kernel writes shows."""
    for space in (_space.Space, _torch._Cpu, _torch._Cuda):

        def empty(self, shape, dtype, allocate=space.empty):
            array = allocate(self, shape, dtype)
            array[...] = np.nan if dtype.startswith("float") else 255 if dtype == "uint8" else -99
            return array

        monkeypatch.setattr(space, "empty", empty)
    monkeypatch.setattr(_space.Space, "scratch", _torch._Cuda.scratch)


@pytest.fixture
def emulator(monkeypatch, poisoned_memory):
    if not _native.is_built("_emulated"):
        pytest.skip("the CUDA emulator is not built; `make test` builds it")
    module = _native.load("_emulated")
    monkeypatch.setattr(_native, "host", module)
    module.configure(False, "")
    return module


@pytest.fixture(params=BACKENDS)
def backend(request, monkeypatch, poisoned_memory):
    name = request.param
    if name == "cuda":
        require_gpu()
    elif name.startswith("emulated"):
        request.getfixturevalue("emulator").configure(name.endswith("reverse"), "")
    else:
        use_level(name, monkeypatch)
    return Backend(name, "cuda" if name == "cuda" else "cpu")


@pytest.fixture(params=BACKENDS[:3])
def cpu_level(request, monkeypatch, poisoned_memory):
    use_level(request.param, monkeypatch)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """For what concerns torch more than the kernels."""
    if request.param == "cuda":
        require_gpu()
    return request.param


def use_level(level, monkeypatch):
    if level not in _native.cpu_levels:
        pytest.skip(f"this processor cannot run level {level}")
    for role in ("cpu", "host"):
        monkeypatch.setattr(_native, role, _native.load(f"_cpu_{level}"))

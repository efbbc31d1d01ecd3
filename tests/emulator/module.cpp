#include <cuda_runtime.h>
#include <pybind11/stl.h>

#include "bindings/bindings.h"
#include "emulator.h"

PYBIND11_MODULE(_emulated, module) {
  recproof::bind_kernels(module);
  module.def("configure", [](bool reverse, const std::string& removed_barrier) {
    emulator::reverse = reverse;
    emulator::removed_barrier = removed_barrier;
    emulator::barriers.clear();
    emulator::capturing = false;
  });
  module.def("begin_capture", [] { emulator::capturing = true; });
  module.def("barriers", [] { return emulator::barriers; });
}

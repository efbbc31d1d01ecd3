#include <cuda_runtime_api.h>

#include "bindings/bindings.h"

PYBIND11_MODULE(_cuda, module) {
  recproof::bind_kernels(module);
  module.attr("architectures") = RP_ARCHITECTURES;
  module.attr("runtime_version") = CUDART_VERSION;
  // 0 without a driver.
  module.def("driver_version", [] {
    int version = 0;
    cudaDriverGetVersion(&version);
    return version;
  });
  module.def("device_count", [] {
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
  });
}

#include "bindings/bindings.h"

PYBIND11_MODULE(RP_MODULE, module) { recproof::bind_cpu(module); }

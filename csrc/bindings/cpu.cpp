// What the CPU back ends have beyond the common kernels. Compiled once, for the baseline level.
#include "bindings/bindings.h"
#include "core/adam_factors.h"
#include "core/aggregate.h"
#include "core/causes.h"
#include "core/cofactors.h"
#include "core/densest_block.h"
#include "core/narrow.h"
#include "core/nmf.h"
#include "core/overlaps.h"
#include "core/sort_cells.h"
#include "core/subsets.h"
#include "core/sums.h"
#include "core/svd.h"
#include "core/symmetric.h"
#include "core/transpose.h"
#include "cpu/parallel.h"

namespace recproof {

static py::list runnable_levels() {
  py::list levels;
  levels.append("baseline");
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2"))
    return levels;
  levels.append("v3");
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq")) {
    levels.append("v4");
  }
#endif
  return levels;
}

void bind_cpu(py::module_& module) {
  bind_kernels(module);
  bind(module, "adam_factors", adam_factors);
  bind(module, "fit_svd", fit_svd);
  bind(module, "group_rows", group_rows);
  bind(module, "narrow", narrow);
  bind(module, "nmf_update", nmf_update);
  bind(module, "fit_cofactors", fit_cofactors);
  bind(module, "densest_block", densest_block);
  bind(module, "find_overlaps", find_overlaps);
  bind(module, "sort_cells", sort_cells);
  bind(module, "transpose_csr", transpose_csr);
  RP_BIND_BOTH(module, row_sums);
  RP_BIND_BOTH(module, column_sums);
  bind(module, "symmetric_outer", symmetric_outer);
  bind(module, "symmetric_inverse", symmetric_inverse);
  bind(module, "symmetric_product", symmetric_product);
  bind(module, "rating_causes", rating_causes);
  bind(module, "settle_subsets", settle_subsets);
  module.attr("factor_padding") = kFactorPadding;
  module.attr("compiler") = RP_COMPILER;
  module.def("runnable_levels", runnable_levels);
  module.def("thread_count", thread_count);
}

}  // namespace recproof

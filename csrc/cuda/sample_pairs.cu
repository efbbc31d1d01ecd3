// A thread per slot.
#include "core/sample_pairs.h"
#include "cuda/launch.cuh"

namespace recproof {
namespace {

__global__ void __launch_bounds__(kThreads) sample_pairs_kernel(Pattern matrix, Deal deal) {
  for (int64_t slot = grid_thread(); slot < deal.batches * deal.size; slot += grid_threads()) {
    const int64_t batch = slot / deal.size, run = slot - batch * deal.size;
    const int64_t entry = deal.entry(matrix, batch, run, deal.word<float>(run, 0)), r = matrix.row_of(entry);
    for (int64_t n = 0; n <= deal.negatives; ++n) {
      const int64_t at = (batch * (1 + deal.negatives) + n) * deal.size + run;
      deal.rows[at] = r;
      deal.cols[at] = n ? absent_column(matrix, matrix.row(r), deal.word<float>(slot, n)) : matrix.indices[entry];
    }
  }
}

}  // namespace

void sample_pairs(Context& context, Pattern matrix, Deal deal) {
  launch(context, sample_pairs_kernel, strided(deal.batches * deal.size), matrix, deal);
}

}  // namespace recproof

// A thread per slot.
#include "core/sample_pairs.h"
#include "cuda/launch.cuh"

namespace recproof {
namespace {

__global__ void __launch_bounds__(kThreads) sample_pairs_kernel(Pattern matrix, Deal deal) {
  for (int64_t slot = grid_thread(); slot < deal.batches * deal.size; slot += grid_threads()) {
    const int64_t batch = slot / deal.size, run = slot - batch * deal.size;
    const int64_t entry = deal.entry(matrix, batch, run, deal.word<float>(run, 0)), r = matrix.row_of(entry);
    const int64_t at = batch * (1 + deal.negatives) * deal.size + run;
    deal.rows[at] = r, deal.cols[at] = matrix.indices[entry];
    for (int64_t n = 1; n <= deal.negatives; ++n) {
      AbsentColumn search = AbsentColumn::start(matrix, r, deal.word<float>(slot, n));
      while (search.left > 1) search.step();
      deal.rows[at + n * deal.size] = r, deal.cols[at + n * deal.size] = search.found();
    }
  }
}

}  // namespace

void sample_pairs(Context& context, Pattern matrix, Deal deal) {
  launch(context, sample_pairs_kernel, strided(deal.batches * deal.size), matrix, deal);
}

}  // namespace recproof

// A block lists the similarities of a row that pass a bar. When the list grows long it is sorted and cut to k, which
// raises the bar.
#include "core/neighbors.h"
#include "cuda/similarity.cuh"

namespace recproof::knn {
namespace {

// A key that at least k of the threads' own keys reach, for k up to kThreads: each warp vouches for its share.
RP_DEVICE uint64_t reached_by(uint64_t own, int k) {
  RP_SHARED(uint64_t[kWarps], bars);
  uint64_t top = 0;
  for (int taken = 0; taken < k; taken += kWarps) {
    const uint32_t high = __reduce_max_sync(kWarpMask, static_cast<uint32_t>(own >> 32));
    top = uint64_t{high} << 32 | __reduce_max_sync(kWarpMask, own >> 32 == high ? static_cast<uint32_t>(own) : 0u);
    if (own == top) own = 0;
  }
  if (lane_id() == 0) bars[threadIdx.x / 32] = top;
  __syncthreads();
  for (int warp = 0; warp < kWarps; ++warp) top = lesser(top, bars[warp]);
  return top;
}

RP_HD int64_t longest_list(int64_t k) { return greater<int64_t>(2 * k, kThreads); }

template <class Slot>
__global__ void __launch_bounds__(kThreads, kBlocksPerProcessor)
    find_neighbors(Comparison data, Queue queue, uint64_t* lists, int64_t capacity, Ranking<float> out) {
  Workspace& shared = Workspace::get();
  uint64_t* list = lists + blockIdx.x * capacity;
  for (int32_t row; (row = queue.take()) >= 0;) {
    uint64_t bar = 0;
    compare_row<Slot>(data, 0, row, [&](const Table<Slot>& table) {
      const auto key_at = [&](int slot) { return key_of(similarity_at(data.rule, table, slot), table.index(slot)); };
      if (bar == 0 && out.k <= kThreads && table.size > kThreads) {
        uint64_t best = 0;
        for (int slot = threadIdx.x; slot < table.size; slot += kThreads) best = greater(best, key_at(slot));
        bar = reached_by(best, out.k);
      }
      for (int slot = threadIdx.x; slot < table.size; slot += kThreads) {
        const uint64_t key = key_at(slot);
        if (key != 0 && key >= bar) list[atomicAdd(&shared.found, 1u)] = key;
      }
      __syncthreads();
      if (shared.found <= longest_list(out.k)) return;
      block_sort(list, shared.found, shared.table);
      bar = list[out.k - 1];
      if (threadIdx.x == 0) shared.found = out.k;
      __syncthreads();
    });
    const uint32_t found = shared.found;
    block_sort(list, found, shared.table);
    for (int64_t place = threadIdx.x; place < out.k; place += kThreads) {
      out.write(row, place, place < found ? candidate_of(list[place]) : no_neighbor());
    }
  }
}

}  // namespace

void neighbors(Context& context, Layers ratings, Similarity rule, Ranking<float> out) {
  const Pattern& matrix = ratings.pattern;
  if (matrix.rows == 0 || out.k == 0) return;
  const Comparison data = prepare_comparison(context, ratings, rule, 0);
  const Queue queue = make_queue(context, matrix, nullptr, matrix.rows, 1);
  with_slot(rule, [&]<class Slot>() {
    const int64_t capacity = std::min(matrix.rows, longest_list(out.k) + Table<Slot>::kArraySlots);
    const Shape shape = queue.shape(capacity);
    launch(context, find_neighbors<Slot>, shape, data, queue, context.scratch<uint64_t>(shape.blocks * capacity),
           capacity, out);
  });
}

}  // namespace recproof::knn

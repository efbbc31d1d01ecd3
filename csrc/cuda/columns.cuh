// Walks a minibatch of CSR rows by columns, in row order, without building its transpose or knowing its size on the
// host: a bit per cell marks each column's rows, and a binary search in such a row finds the entry.
#pragma once

#include "cuda/reduce.cuh"

namespace recproof {

constexpr int kRowsPerPass = 1024;  // a warp holds a column's bits in one word per lane

struct ColumnBits {
  uint32_t* words;  // cols x words_per_column
  int64_t first_row;
  int words_per_column;
};

// A block per row.
static __global__ void mark_columns(Pattern matrix, ColumnBits bits) {
  const Span row = matrix.row(bits.first_row + blockIdx.x);
  for (int64_t p = row.begin + threadIdx.x; p < row.end; p += blockDim.x) {
    const int64_t col = matrix.indices[p];
    atomicOr(&bits.words[col * bits.words_per_column + blockIdx.x / 32], 1u << blockIdx.x % 32);
  }
}

// The position of the n-th set bit, counted from 0.
RP_DEVICE int nth_bit(uint32_t word, int n) {
  int position = 0;
  RP_UNROLL
  for (int step = 16; step > 0; step /= 2) {
    const int below = __popc(word >> position & ((1u << step) - 1));
    if (n >= below) n -= below, position += step;
  }
  return position;
}

// A warp per column.
template <class Visit>
__global__ void __launch_bounds__(kThreads, sizeof(typename Visit::Value) == 4 ? 3 : 2)
    walk_columns(Pattern matrix, ColumnBits bits, Visit visit) {
  const int64_t col = grid_warp();
  if (col >= matrix.cols) return;
  const int lane = lane_id();
  const uint32_t word = lane < bits.words_per_column ? bits.words[col * bits.words_per_column + lane] : 0;
  const int through = warp_prefix_sum(__popc(word)), total = __shfl_sync(kWarpMask, through, 31);
  if (total == 0 && bits.first_row == 0) visit(col, 0, 0, 0, false);
  for (int first = 0; first < total; first += 32) {
    const int rank = lesser(first + lane, total - 1);
    int holder = 0;
    for (int step = 16; step > 0; step /= 2) {
      if (__shfl_sync(kWarpMask, through, holder + step - 1) <= rank) holder += step;
    }
    const uint32_t held = __shfl_sync(kWarpMask, word, holder);
    const int before = __shfl_sync(kWarpMask, through, holder) - __popc(held);
    const int32_t r = bits.first_row + holder * 32 + nth_bit(held, rank - before);
    const Span row = matrix.row(r);
    visit(col, r, lower_bound(matrix.indices, row.begin, row.end, col), lesser(32, total - first),
          first > 0 || bits.first_row > 0);
  }
}

// A whole warp calls visit(col, row, entry, count, again) for up to 32 entries of a column at a time, its first `count`
// lanes holding one each. `again` is false on a column's first call; an empty column gets one call with count 0.
// Each of the `strips` has a warp of its own, and is blockIdx.y.
template <class Visit>
void for_each_column(Context& context, const Pattern& matrix, int64_t strips, Visit visit) {
  ColumnBits bits{nullptr, 0, static_cast<int>(ceil_div(std::min<int64_t>(matrix.rows, kRowsPerPass), 32))};
  bits.words = context.scratch<uint32_t>(matrix.cols * bits.words_per_column);
  do {
    zero(context, bits.words, matrix.cols * bits.words_per_column);
    launch(context, mark_columns, {std::min<int64_t>(matrix.rows - bits.first_row, kRowsPerPass), kThreads}, matrix,
           bits);
    launch(context, walk_columns<Visit>, {ceil_div(matrix.cols, kWarps), kThreads, strips}, matrix, bits, visit);
  } while ((bits.first_row += kRowsPerPass) < matrix.rows);
}

}  // namespace recproof

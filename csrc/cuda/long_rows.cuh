// A warp for each row, and the whole block for a long one, so that skewed rows do not hold up the card.
#pragma once

#include "cuda/pack.cuh"
#include "cuda/reduce.cuh"

namespace recproof {

// Each warp of a block of kThreads brings a row, or -1. part(row, first, end, stride) gives each lane a Pack for the
// entries [first, first + 32), [first + stride, first + stride + 32), ... before `end`. Then the row's own warp calls
// finish(sum), with the Packs added lane by lane in an order that depends on the row alone.
template <class Rows, class Part, class Finish>
RP_DEVICE void share_long_rows(const Rows& matrix, int64_t row, Part part, Finish finish) {
  using Sum = decltype(part(row, row, row, 32));
  RP_SHARED(int64_t[kWarps], long_rows);
  RP_SHARED(Sum[kThreads], parts);
  const int warp = threadIdx.x / 32;
  const bool is_long = row >= 0 && matrix.row(row).size() > kThreads;
  __syncthreads();  // an earlier call may still be reading
  if (lane_id() == 0) long_rows[warp] = is_long ? row : -1;
  __syncthreads();
  Sum sum{};
  for (int owner = 0; owner < kWarps; ++owner) {
    const int64_t r = long_rows[owner];
    if (r < 0) continue;
    const Span span = matrix.row(r);
    parts[threadIdx.x] = part(r, span.begin + 32 * warp, span.end, kThreads);
    __syncthreads();
    for (int other = 0; warp == owner && other < kWarps; ++other) sum.add(parts[32 * other + lane_id()]);
    __syncthreads();
  }
  if (row < 0) return;
  if (!is_long) sum = part(row, matrix.row(row).begin, matrix.row(row).end, 32);
  finish(sum);
}

// The same for a plain sum: one lane calls finish(the sum of term(row, entry) over the row).
template <class Term, class Finish>
RP_DEVICE void sum_each_row(const Pattern& matrix, int64_t row, Term term, Finish finish) {
  const auto part = [&](int64_t r, int64_t first, int64_t end, int stride) {
    Pack<double, 1> sum{};
    RP_UNROLL_BY(4)
    for (int64_t p = first + lane_id(); p < end; p += stride) sum.at[0] += term(r, p);
    return sum;
  };
  share_long_rows(matrix, row, part, [&](Pack<double, 1> sum) {
    const double total = warp_sum(sum.at[0]);
    if (lane_id() == 0) finish(total);
  });
}

}  // namespace recproof

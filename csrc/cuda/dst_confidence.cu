#include "core/dst_confidence.h"
#include "cuda/pack.cuh"
#include "cuda/reduce.cuh"

namespace recproof {
namespace {

// A range that atomicMax can widen and that zeroed memory leaves empty: the bounds as ordered unsigned integers, the
// lower one inverted.
struct AtomicRange {
  uint32_t inverted_low, high;

  RP_DEVICE void include(uint32_t key) { inverted_low = greater(inverted_low, ~key), high = greater(high, key); }
  RP_DEVICE void include(float value) {
    const int32_t bits = __float_as_int(value);
    include(static_cast<uint32_t>(bits ^ (bits >> 31 | INT32_MIN)));
  }
  // The whole warp calls this. Looking first spares most warps the atomics.
  RP_DEVICE void merge_into(AtomicRange& total) const {
    const AtomicRange warp{__reduce_max_sync(kWarpMask, inverted_low), __reduce_max_sync(kWarpMask, high)};
    if (lane_id() == 0 && warp.inverted_low > total.inverted_low) atomicMax(&total.inverted_low, warp.inverted_low);
    if (lane_id() == 0 && warp.high > total.high) atomicMax(&total.high, warp.high);
  }
  RP_DEVICE MinMax integers() const { return {static_cast<double>(~inverted_low), static_cast<double>(high)}; }
  RP_DEVICE MinMax floats() const {
    const auto value = [](int32_t key) { return __int_as_float(key ^ (~key >> 31 | INT32_MIN)); };
    return {value(~inverted_low), value(high)};
  }
};

struct Ranges {
  AtomicRange values, lengths, variances;
};

template <int V>
__global__ void find_ranges(Pattern ratings, const float* __restrict__ values, Ranges* ranges) {
  AtomicRange own_values{}, own_lengths{};
  for (int64_t p = grid_thread() * V; p < ratings.nnz; p += grid_threads() * V) {
    for (const float value : Pack<float, V>::load(values + p, ratings.nnz - p).at) own_values.include(value);
  }
  for (int64_t r = grid_thread(); r < ratings.rows; r += grid_threads()) {
    own_lengths.include(static_cast<uint32_t>(ratings.row(r).size()));
  }
  own_values.merge_into(ranges->values);
  own_lengths.merge_into(ranges->lengths);
}

// Four lanes per entry, one for each moment and one idle, so that an entry's atomics travel as one request.
__global__ void sum_moments(Pattern ratings, const float* __restrict__ values, const Ranges* ranges, Moments* moments) {
  const FixedPoint fixed(ranges->values.floats(), ratings.rows);
  const int moment = threadIdx.x % 4;
  if (moment == 3) return;
  RP_UNROLL_BY(4)
  for (int64_t p = grid_thread() / 4; p < ratings.nnz; p += grid_threads() / 4) {
    const unsigned long long step = fixed(values[p]);
    auto* item = reinterpret_cast<unsigned long long*>(moments + ratings.indices[p]);
    atomicAdd(item + moment, moment == 0 ? 1 : moment == 1 ? step : step * step);
  }
}

__global__ void find_variances(const Moments* moments, int64_t cols, Ranges* ranges) {
  AtomicRange own{};
  for (int64_t col = grid_thread(); col < cols; col += grid_threads()) own.include(moments[col].variance());
  own.merge_into(ranges->variances);
}

__global__ void find_terms(Pattern ratings, const Moments* moments, const Ranges* ranges, bool invert,
                           ItemTerms* terms) {
  for (int64_t col = grid_thread(); col < ratings.cols; col += grid_threads()) {
    terms[col] =
        ItemTerms::of(moments[col].count, moments[col].variance(), ratings.rows, ranges->variances.floats(), invert);
  }
}

constexpr int kRun = 1024;

// A warp per run of entries, however the rows divide them. A lane has V neighbors at a time.
template <int V>
__global__ void write_stored(Pattern ratings, const ItemTerms* __restrict__ terms, const Ranges* ranges,
                             float* __restrict__ out) {
  const int64_t first = grid_warp() * kRun, end = lesser(ratings.nnz, first + kRun);
  if (first >= end) return;
  const MinMax lengths = ranges->lengths.integers();
  const int64_t bound = ratings.row_of(lane_id() % 2 ? end - 1 : first);
  int64_t r = __shfl_sync(kWarpMask, bound, 0) - 1, row_end = 0;
  const int64_t last_row = __shfl_sync(kWarpMask, bound, 1);
  float activity = 0;
  for (int64_t p = first + lane_id() * V; p < end; p += 32 * V) {
    const auto cols = Pack<int32_t, V>::load(ratings.indices + p, end - p);
    ItemTerms items[V];
    RP_UNROLL
    for (int v = 0; v < V; ++v) items[v] = terms[cols.at[v]];
    Pack<float, V> confidences;
    RP_UNROLL
    for (int v = 0; v < V; ++v) {
      if (p + v >= row_end && p + v < end) {
        r = lower_bound(ratings.indptr, r + 2, last_row + 1, p + v + 1) - 1;
        row_end = ratings.indptr[r + 1], activity = lengths(row_end - ratings.indptr[r]);
      }
      confidences.at[v] = items[v].confidence(activity);
    }
    confidences.store(out + p, end - p);
  }
}

// A block per row and kRun columns.
__global__ void write_rows(Pattern ratings, const ItemTerms* __restrict__ terms, const Ranges* ranges,
                           float* __restrict__ out) {
  const float activity = ranges->lengths.integers()(ratings.row(blockIdx.x).size());
  RP_UNROLL_BY(4)
  for (int64_t col = blockIdx.y * kThreads + threadIdx.x; col < ratings.cols; col += gridDim.y * kThreads) {
    out[blockIdx.x * ratings.cols + col] = terms[col].confidence(activity);
  }
}

}  // namespace

void dst_confidence(Context& context, Pattern ratings, const float* values, bool invert_variance, bool dense,
                    float* out) {
  const Pattern all = without_picks(ratings);
  static_assert(sizeof(Ranges) <= sizeof(Moments));
  Moments* moments = context.scratch<Moments>(all.cols + 1);
  Ranges* ranges = reinterpret_cast<Ranges*>(moments + all.cols);
  ItemTerms* terms = context.scratch<ItemTerms>(all.cols);
  zero(context, moments, all.cols + 1);
  with_pack<float>(0, {values}, [&](auto v) {
    launch(context, find_ranges<v>, strided(std::max(ceil_div(all.nnz, v), all.rows)), all, values, ranges);
  });
  launch(context, sum_moments, strided(all.nnz), all, values, ranges, moments);
  launch(context, find_variances, strided(all.cols), moments, all.cols, ranges);
  launch(context, find_terms, strided(all.cols), all, moments, ranges, invert_variance, terms);
  if (dense) {
    launch(context, write_rows, {ratings.rows, kThreads, std::min<int64_t>(ceil_div(all.cols, kRun), 1024)}, ratings,
           terms, ranges, out);
  } else {
    with_pack<float>(0, {all.indices, out}, [&](auto v) {
      launch(context, write_stored<v>, warp_each(ceil_div(all.nnz, kRun)), all, terms, ranges, out);
    });
  }
}

}  // namespace recproof

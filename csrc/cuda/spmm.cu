// A team of threads sums one task: a row's head or one of its tails. Its groups take turns at the entries, and a
// group's lanes cover a strip of the dense columns.
#include "core/spmm.h"

#include <bit>

#include "cuda/columns.cuh"
#include "cuda/pieces.cuh"
#include "cuda/rows.cuh"

namespace recproof {
namespace {

// All sizes are powers of two, given as exponents.
struct Teams {
  int group, team;

  RP_DEVICE int64_t col(int pack) const { return ((blockIdx.y << group) + (threadIdx.x & ((1 << group) - 1))) * pack; }
  RP_DEVICE int turn() const { return (threadIdx.x & ((1 << team) - 1)) >> group; }
  RP_DEVICE int turns() const { return 1 << (team - group); }
};

// The team's first group gets the sum of all its groups.
template <class T, int V>
RP_DEVICE Pack<T, V> team_sum(const Teams& teams, Pack<T, V> sum) {
  for (int step = 1 << teams.group; step < lesser(32, 1 << teams.team); step *= 2) {
    RP_UNROLL
    for (int v = 0; v < V; ++v) sum.at[v] += __shfl_xor_sync(kWarpMask, sum.at[v], step);
  }
  if (teams.team > 5) {
    RP_SHARED(T[kThreads][V], parts);
    sum.store(parts[threadIdx.x]);
    __syncthreads();
    for (int other = 32; teams.turn() == 0 && other < 1 << teams.team; other += 32) {
      sum.add(Pack<T, V>::load(parts[threadIdx.x + other]));
    }
  }
  return sum;
}

template <class T, int V>
__global__ void __launch_bounds__(kThreads, 4)
    sum_rows(Pieces pieces, const T* __restrict__ values, const T* __restrict__ dense, int64_t width, Teams teams,
             T* __restrict__ tails, T* __restrict__ out) {
  constexpr int kInFlight = 4;
  const int64_t task = grid_thread() >> teams.team, col = teams.col(V);
  const auto [row, span] = pieces.take(task);
  Pack<T, V> sum{};
  const int32_t* __restrict__ indices = pieces.matrix.indices + span.begin;
  values += span.begin;
  const int size = col < width ? span.size() : 0, turns = teams.turns();
  for (int first = teams.turn(); first < size; first += kInFlight * turns) {
    int32_t picks[kInFlight];
    T factors[kInFlight];
    Pack<T, V> rows[kInFlight];
    RP_UNROLL
    for (int n = 0; n < kInFlight; ++n) {
      const int e = first + n * turns;
      picks[n] = e < size ? indices[e] : -1;
      factors[n] = e < size ? values[e] : 0;
    }
    RP_UNROLL
    for (int n = 0; n < kInFlight; ++n) {
      rows[n] = picks[n] >= 0 ? Pack<T, V>::load(dense + picks[n] * width + col) : Pack<T, V>{};
    }
    RP_UNROLL
    for (int n = 0; n < kInFlight; ++n) sum.add(rows[n], factors[n]);
  }
  sum = team_sum(teams, sum);
  if (row >= 0 && col < width && teams.turn() == 0) sum.store(pieces.sum_of(task, tails, out, width) + col);
}

template <class T, int V>
struct SumColumn {
  using Value = T;
  const T *values, *dense;
  int64_t width;
  T* out;

  RP_DEVICE void operator()(int64_t col, int32_t row, int64_t entry, int count, bool again) const {
    const T value = count ? values[entry] : 0;
    warp_weighted_strip<T, V, 8>(row, value, count, dense, width, blockIdx.y * 32 * V, again, out + col * width);
  }
};

int exponent_for(int64_t size) { return std::bit_width(static_cast<uint64_t>(std::max<int64_t>(size, 1) - 1)); }

}  // namespace

template <class T>
void spmm(Context& context, Pattern matrix, const T* values, const T* dense, int64_t width, T* out) {
  constexpr int kBlock = 8;  // kThreads, as an exponent
  // An empty tensor of picks has a null address, which would select all the entries.
  if (matrix.rows == 0) return;
  with_pack<T>(width, {dense, out}, [&](auto v) {
    Teams teams{};
    teams.group = std::min(5, exponent_for(width / v));
    // A group gets about 32 entries of an average row, or as few as 4 where the rows alone would not fill the card.
    const int per_group = std::clamp(exponent_for(matrix.rows) + exponent_for(matrix.mean_row_size()) - 15, 2, 5);
    teams.team = std::min(kBlock, teams.group + std::max(0, exponent_for(matrix.mean_row_size()) - per_group));
    const Pieces pieces(context, matrix, std::max(8, teams.team - teams.group + 5), 1 << 16);
    T* tails = context.scratch<T>(pieces.count * width);
    const int threads = std::max(128, 1 << teams.team);
    const Shape shape{ceil_div(pieces.tasks() << teams.team, threads), threads, ceil_div(width, v << teams.group)};
    launch(context, sum_rows<T, v>, shape, pieces, values, dense, width, teams, tails, out);
    add_tails(context, pieces, tails, width, out);
  });
}

template <class T>
void spmm_transposed(Context& context, Pattern matrix, const T* values, const T* dense, int64_t width, T* out) {
  with_pack<T>(width, {dense, out}, [&](auto v) {
    for_each_column(context, matrix, ceil_div(width, 32 * v), SumColumn<T, v>{values, dense, width, out});
  });
}

RP_INSTANTIATE(spmm);
RP_INSTANTIATE(spmm_transposed);

}  // namespace recproof

// A team of threads sums one row. Its groups take turns at the entries, and a group's lanes cover a strip of the
// dense columns. So that one long row cannot hold up the card, a whole matrix is also cut at every multiple of
// `piece` entries: pieces that begin at least that far into a row go to teams of their own, and a second kernel adds
// them to the row in order.
#include "core/spmm.h"

#include <bit>

#include "cuda/columns.cuh"
#include "cuda/rows.cuh"

namespace recproof {
namespace {

// All sizes are powers of two, given as exponents.
struct Teams {
  int group, team, piece;
  int64_t pieces;

  RP_DEVICE int64_t col(int pack) const { return ((blockIdx.y << group) + (threadIdx.x & ((1 << group) - 1))) * pack; }
  RP_DEVICE int turn() const { return (threadIdx.x & ((1 << team) - 1)) >> group; }
  RP_DEVICE int turns() const { return 1 << (team - group); }
  // Where the team of a row stops.
  RP_DEVICE int64_t head_end(Span row) const {
    return pieces ? lesser(row.end, (((row.begin - 1) >> piece) + 2) << piece) : row.end;
  }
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

// The pieces come first in the grid, since they are the longest tasks.
template <class T, int V>
__global__ void __launch_bounds__(kThreads)
    sum_rows(Pattern matrix, const T* __restrict__ values, const T* __restrict__ dense, int64_t width, Teams teams,
             T* __restrict__ tails, int32_t* __restrict__ tail_rows, T* __restrict__ out) {
  constexpr int kInFlight = 4;
  const int64_t task = grid_thread() >> teams.team, col = teams.col(V);
  Span span{0, 0};
  T* to = nullptr;
  if (task < teams.pieces) {
    const int64_t begin = task << teams.piece, r = matrix.row_of(begin);
    const Span row = matrix.row(r);
    const int64_t head_end = teams.head_end(row);
    if (begin >= head_end) span = {begin, lesser(row.end, (task + 1) << teams.piece)}, to = tails + task * width;
    if (col == 0 && teams.turn() == 0) tail_rows[task] = begin == head_end ? r : -1;
  } else if (task - teams.pieces < matrix.rows) {
    span = matrix.row(task - teams.pieces);
    span.end = teams.head_end(span);
    to = out + (task - teams.pieces) * width;
  }

  Pack<T, V> sum{};
  const int32_t* __restrict__ indices = matrix.indices + span.begin;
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
  if (to && col < width && teams.turn() == 0) sum.store(to + col);
}

// A block per piece, as one team; only a row's first piece has work.
template <class T, int V>
__global__ void __launch_bounds__(kThreads)
    add_tails(Pattern matrix, int64_t width, Teams teams, const T* tails, const int32_t* tail_rows, T* out) {
  const int64_t r = tail_rows[blockIdx.x], col = teams.col(V);
  if (r < 0) return;
  const int64_t last = col < width ? (matrix.row(r).end - 1) >> teams.piece : -1;
  Pack<T, V> sum{};
  for (int64_t piece = blockIdx.x + teams.turn(); piece <= last; piece += teams.turns()) {
    sum.add(Pack<T, V>::load(tails + piece * width + col));
  }
  sum = team_sum(teams, sum);
  if (col < width && teams.turn() == 0) {
    sum.add(Pack<T, V>::load(out + r * width + col));
    sum.store(out + r * width + col);
  }
}

template <class T, int V>
struct SumColumn {
  const T *values, *dense;
  int64_t width;
  T* out;

  RP_DEVICE void operator()(int64_t col, int32_t row, int64_t entry, int count, bool again) const {
    warp_weighted_rows<T, V>(row, count ? values[entry] : 0, count, dense, width, again, out + col * width);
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
    teams.piece = std::max(8, teams.team - teams.group + 6);
    teams.pieces = matrix.picks || matrix.cols <= 1 << teams.piece ? 0 : ceil_div(matrix.nnz, 1 << teams.piece);
    T* tails = context.scratch<T>(teams.pieces * width);
    int32_t* tail_rows = context.scratch<int32_t>(teams.pieces);
    const int64_t strips = ceil_div(width, v << teams.group);
    const int threads = std::max(128, 1 << teams.team);
    launch(context, sum_rows<T, v>, {ceil_div((teams.pieces + matrix.rows) << teams.team, threads), threads, strips},
           matrix, values, dense, width, teams, tails, tail_rows, out);
    teams.team = kBlock;
    launch(context, add_tails<T, v>, {teams.pieces, kThreads, strips}, matrix, width, teams, tails, tail_rows, out);
  });
}

template <class T>
void spmm_transposed(Context& context, Pattern matrix, const T* values, const T* dense, int64_t width, T* out) {
  with_pack<T>(width, {dense, out},
               [&](auto v) { for_each_column(context, matrix, SumColumn<T, v>{values, dense, width, out}); });
}

RP_INSTANTIATE(spmm);
RP_INSTANTIATE(spmm_transposed);

}  // namespace recproof

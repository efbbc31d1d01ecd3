// Chooses among the strategies, and has the two that look at the members before their scores.
#include "cuda/aggregate.cuh"
#include "cuda/long_rows.cuh"

namespace recproof {
namespace {

// A warp per membership. Whole numbers add exactly, in any order.
__global__ void __launch_bounds__(kThreads, 4) count_raters(Pattern rated, Ballot ballot, Pattern groups, double* out) {
  const int64_t m = grid_warp() < groups.nnz ? grid_warp() : -1;
  RP_SHARED(int64_t[kWarps], owners);
  if (lane_id() == 0) owners[threadIdx.x / 32] = m < 0 ? 0 : groups.row_of(m);
  __syncthreads();
  if (ballot.candidates) {
    if (m < 0) return;
    const Span row = rated.row(groups.indices[m]);
    for (int64_t i = lane_id(); i < ballot.size; i += 32) {
      const int64_t col = ballot.col(i), p = lower_bound(rated.indices, row.begin, row.end, col);
      if (p < row.end && rated.indices[p] == col) atomicAdd(out + owners[threadIdx.x / 32] * ballot.size + i, 1.0);
    }
    return;
  }
  // The members' rows, picked in the order of the memberships.
  const struct {
    const Pattern &rated, &groups;
    RP_DEVICE Span row(int64_t membership) const { return rated.row(groups.indices[membership]); }
  } rows{rated, groups};
  const auto count = [&](int64_t membership, int64_t first, int64_t end, int stride) {
    double* to = out + owners[membership % kWarps] * ballot.size;
    for (int64_t p = first + lane_id(); p < end; p += stride) atomicAdd(to + rated.indices[p], 1.0);
    return Pack<int, 1>{};
  };
  share_long_rows(rows, m, count, [](Pack<int, 1>) {});
}

// A warp per user.
template <class T, int V>
__global__ void __launch_bounds__(kThreads)
    total_scores(const T* __restrict__ scores, int64_t users, int64_t cols, const uint8_t* belongs, double* totals) {
  const int64_t user = grid_warp();
  if (user >= users || (belongs && !belongs[user])) return;
  double total = 0;
  RP_UNROLL_BY(8)
  for (int64_t col = lane_id() * V; col < cols; col += 32 * V) {
    for (const T x : Pack<T, V>::load(scores + user * cols + col).at) total += known(x);
  }
  total = warp_sum(total);
  if (lane_id() == 0) totals[user] = total;
}

// A block per group.
template <class T>
__global__ void __launch_bounds__(kThreads) follow_leaders(const T* __restrict__ scores, Ballot ballot, Pattern groups,
                                                           const double* totals, double* __restrict__ out) {
  RP_SHARED(Leader[kWarps], leaders);
  const Span members = groups.row(blockIdx.x);
  Leader leader = Leader::none();
  RP_UNROLL_BY(4)
  for (int64_t p = members.begin + threadIdx.x; p < members.end; p += kThreads) {
    leader.merge({totals[groups.indices[p]], groups.indices[p]});
  }
  leader = warp_merge(leader);
  if (lane_id() == 0) leaders[threadIdx.x / 32] = leader;
  __syncthreads();
  for (const Leader& other : leaders) leader.merge(other);
  RP_UNROLL_BY(4)
  for (int64_t i = threadIdx.x; i < ballot.size; i += kThreads) {
    out[blockIdx.x * ballot.size + i] = members.size() ? scores[leader.user * ballot.cols + ballot.col(i)] : 0;
  }
}

__global__ void mark_members(Pattern groups, uint8_t* belongs) {
  for (int64_t p = grid_thread(); p < groups.nnz; p += grid_threads()) belongs[groups.indices[p]] = 1;
}

}  // namespace

const uint8_t* members_of(Context& context, const Pattern& groups) {
  if (2 * groups.nnz >= groups.cols) return nullptr;
  uint8_t* belongs = context.scratch<uint8_t>(groups.cols);
  zero(context, belongs, groups.cols);
  launch(context, mark_members, strided(groups.nnz), groups, belongs);
  return belongs;
}

template <class T>
void aggregate(Context& context, const T* scores, Ballot ballot, Pattern groups, Strategy strategy, double threshold,
               Pattern rated, double* out) {
  if (ballot.size == 0) return;
  if (strategy == Strategy::kSimpleCount) {
    zero(context, out, groups.rows * ballot.size);
    launch(context, count_raters, warp_each(groups.nnz), rated, ballot, groups, out);
  } else if (strategy == Strategy::kMostRespected) {
    double* totals = context.scratch<double>(groups.cols);
    with_pack<T>(ballot.cols, {scores}, [&](auto v) {
      launch(context, total_scores<T, v>, warp_each(groups.cols), scores, groups.cols, ballot.cols,
             members_of(context, groups), totals);
    });
    launch(context, follow_leaders<T>, {groups.rows, kThreads}, scores, ballot, groups, totals, out);
  } else if (strategy == Strategy::kBorda) {
    borda(context, scores, ballot, groups, out);
  } else if (strategy == Strategy::kCopeland) {
    copeland(context, scores, ballot, groups, out);
  } else {
    fold(context, scores, ballot, groups, strategy, static_cast<T>(threshold), out);
  }
}

RP_INSTANTIATE(aggregate);

}  // namespace recproof

#include "core/aggregate.h"

#include <bit>

#include "cuda/long_rows.cuh"

namespace recproof {
namespace {

// A warp folds a strip of candidates for one group. So that a large group cannot hold up the card, the memberships are
// also cut at every multiple of 2^piece: pieces that begin at least that far into a group are folded first, by warps of
// their own.
template <Strategy S, class T>
struct Fold {
  using Running = Tally<S, T, double>;
  static constexpr int kCols = 4, kStrip = 32 * kCols, kInFlight = 16 / sizeof(T);

  const T* scores;
  Ballot ballot;
  Pattern groups;
  double threshold;
  int piece;
  Running* tails;  // pieces x ballot.size

  RP_HD int64_t strips() const { return ceil_div(ballot.size, kStrip); }
  RP_DEVICE int64_t head_end(Span members) const {
    return lesser(members.end, (((members.begin - 1) >> piece) + 2) << piece);
  }

  // A lane has the candidates first, first + 32, ...
  RP_DEVICE void run(Span members, int64_t first, Running (&tallies)[kCols]) const {
    int32_t cols[kCols];
    RP_UNROLL
    for (int v = 0; v < kCols; ++v) {
      cols[v] = ballot.col(lesser(first + 32 * v, ballot.size - 1));
      tallies[v] = Running::none();
    }
    for (int64_t p = members.begin; p < members.end; p += 32) {
      const int count = lesser<int64_t>(32, members.end - p);
      const int32_t user = groups.indices[p + lesser(lane_id(), count - 1)];
      for (int done = 0; done < count; done += kInFlight) {
        T x[kInFlight][kCols];
        RP_UNROLL
        for (int n = 0; n < kInFlight; ++n) {
          const T* __restrict__ row = scores + __shfl_sync(kWarpMask, user, done + n) * ballot.cols;
          RP_UNROLL
          for (int v = 0; v < kCols; ++v) x[n][v] = done + n < count ? row[cols[v]] : 0;
        }
        RP_UNROLL
        for (int n = 0; n < kInFlight; ++n) {
          RP_UNROLL
          for (int v = 0; v < kCols; ++v) {
            if (done + n < count) tallies[v].merge(Running::of(Running::prepare(x[n][v]), threshold));
          }
        }
      }
    }
  }
};

template <class F>
__global__ void __launch_bounds__(kThreads) fold_tails(F fold) {
  const int64_t piece = grid_warp() / fold.strips(), first = grid_warp() % fold.strips() * F::kStrip + lane_id();
  const int64_t begin = piece << fold.piece;
  if (begin >= fold.groups.nnz) return;
  const Span members = fold.groups.row(fold.groups.row_of(begin));
  if (begin < fold.head_end(members)) return;
  typename F::Running tallies[F::kCols];
  fold.run({begin, lesser(members.end, (piece + 1) << fold.piece)}, first, tallies);
  RP_UNROLL
  for (int v = 0; v < F::kCols; ++v) {
    if (first + 32 * v < fold.ballot.size) fold.tails[piece * fold.ballot.size + first + 32 * v] = tallies[v];
  }
}

template <class F>
__global__ void __launch_bounds__(kThreads, 3) fold_groups(F fold, double* __restrict__ out) {
  const int64_t group = grid_warp() / fold.strips(), first = grid_warp() % fold.strips() * F::kStrip + lane_id();
  if (group >= fold.groups.rows) return;
  const Span members = fold.groups.row(group);
  const int64_t head_end = fold.head_end(members), size = fold.ballot.size;
  typename F::Running tallies[F::kCols];
  fold.run({members.begin, head_end}, first, tallies);
  const int64_t pieces_end = head_end < members.end ? ((members.end - 1) >> fold.piece) + 1 : 0;
  RP_UNROLL_BY(4)
  for (int64_t piece = head_end >> fold.piece; piece < pieces_end; ++piece) {
    RP_UNROLL
    for (int v = 0; v < F::kCols; ++v) tallies[v].merge(fold.tails[piece * size + lesser(first + 32 * v, size - 1)]);
  }
  RP_UNROLL
  for (int v = 0; v < F::kCols; ++v) {
    if (first + 32 * v < size) out[group * size + first + 32 * v] = tallies[v].result(members.size(), fold.threshold);
  }
}

template <Strategy S, class T>
void fold(Context& context, const T* scores, Ballot ballot, Pattern groups, double threshold, double* out) {
  using F = Fold<S, T>;
  // About the square root of the memberships, which balances a piece against the sum of the pieces.
  const int piece = std::max<int>(5, std::bit_width(static_cast<uint64_t>(groups.nnz)) / 2 - 1);
  const int64_t pieces = groups.cols > 1 << piece ? ceil_div(groups.nnz, 1 << piece) : 0;
  const F work{scores, ballot, groups, threshold, piece, context.scratch<typename F::Running>(pieces * ballot.size)};
  launch(context, fold_tails<F>, warp_each(pieces * work.strips()), work);
  launch(context, fold_groups<F>, warp_each(groups.rows * work.strips()), work, out);
}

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

__global__ void mark_members(Pattern groups, uint8_t* belongs) {
  for (int64_t p = grid_thread(); p < groups.nnz; p += grid_threads()) belongs[groups.indices[p]] = 1;
}

// Which users are in some group, or null where that cannot spare much work.
const uint8_t* members_of(Context& context, const Pattern& groups) {
  if (2 * groups.nnz >= groups.cols) return nullptr;
  uint8_t* belongs = context.scratch<uint8_t>(groups.cols);
  zero(context, belongs, groups.cols);
  launch(context, mark_members, strided(groups.nnz), groups, belongs);
  return belongs;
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

// A block per user sorts `tile` scores at a time, a power of two, and looks each candidate up among them.
template <class T>
__global__ void __launch_bounds__(kThreads)
    rank_scores(const T* __restrict__ scores, Ballot ballot, const uint8_t* belongs, int tile, T* __restrict__ ranks) {
  using Key = decltype(sort_key(T()));
  if (belongs && !belongs[blockIdx.x]) return;
  Key* keys = dynamic_shared<Key>();
  scores += blockIdx.x * ballot.cols, ranks += blockIdx.x * ballot.size;
  for (int64_t first = 0; first < ballot.size; first += tile) {
    for (int i = threadIdx.x; i < tile; i += blockDim.x) {
      keys[i] = first + i < ballot.size ? sort_key(scores[ballot.col(first + i)]) : ~Key{0};
    }
    __syncthreads();
    for (int run = 2; run <= tile; run *= 2) {
      for (int step = run / 2; step > 0; step /= 2) {
        for (int pair = threadIdx.x; pair < tile / 2; pair += blockDim.x) {
          const int low = 2 * pair - (pair & (step - 1));
          const Key a = keys[low], b = keys[low + step];
          if ((a > b) == !(low & run)) keys[low] = b, keys[low + step] = a;
        }
        // Short steps stay within the 64 keys that one warp handles.
        if (step > 32 || (step == 1 && run >= 64)) {
          __syncthreads();
        } else {
          __syncwarp();
        }
      }
    }
    for (int64_t i = threadIdx.x; i < ballot.size; i += blockDim.x) {
      const T score = scores[ballot.col(i)];
      const Key key = sort_key(score);
      int below = 0, through = 0;
      for (int step = tile / 2; step > 0; step /= 2) {
        below += keys[below + step - 1] < key ? step : 0;
        through += keys[through + step - 1] <= key ? step : 0;
      }
      const T counts = (first ? ranks[i] : 0) + (below + (keys[below] < key) + through + (keys[through] <= key));
      ranks[i] = first + tile < ballot.size ? counts : mean_rank(score, counts);
    }
    __syncthreads();
  }
}

template <class T>
void borda(Context& context, const T* scores, Ballot ballot, Pattern groups, double* out) {
  const int tile = std::bit_ceil<uint64_t>(std::clamp<int64_t>(ballot.size, 64, 32768 / sizeof(T)));
  T* ranks = context.scratch<T>(groups.cols * ballot.size);
  launch(context, rank_scores<T>, {groups.cols, std::min(kThreads, tile / 2), 1, tile * sizeof(T)}, scores, ballot,
         members_of(context, groups), tile, ranks);
  fold<Strategy::kAdditive>(context, ranks, {nullptr, ballot.size, ballot.size}, groups, 0, out);
}

// A warp per user copies the candidates' scores into a row of `stride`.
template <class T>
__global__ void __launch_bounds__(kThreads) gather_scores(const T* __restrict__ scores, Ballot ballot, int64_t users,
                                                          const uint8_t* belongs, int64_t stride, T* __restrict__ out) {
  const int64_t user = grid_warp();
  if (user >= users || (belongs && !belongs[user])) return;
  RP_UNROLL_BY(4)
  for (int64_t i = lane_id(); i < stride; i += 32) {
    out[user * stride + i] = i < ballot.size ? scores[user * ballot.cols + ballot.col(i)] : 0;
  }
}

// A warp takes one group, 32 candidates and a few rivals, with their margins in registers while the members pass.
template <class T>
__global__ void __launch_bounds__(kThreads, 2)
    meet_rivals(const T* __restrict__ scores, int64_t size, int64_t stride, Pattern groups, double* out) {
  constexpr int V = 16 / sizeof(T), kRivals = 4 * V;
  using Margins = Pack<T, kRivals>;
  const int64_t batches = ceil_div(groups.rows, kWarps), own = blockIdx.x / batches * 32 + lane_id();
  const int64_t group = blockIdx.x % batches * kWarps + threadIdx.x / 32;
  T wins = 0;
  for (int64_t rival = blockIdx.y * kRivals; rival < size; rival += gridDim.y * kRivals) {
    const auto vote = [&](int64_t, int64_t first, int64_t end, int step) {
      Margins margins{};
      for (; first < end; first += step) {
        const int count = lesser<int64_t>(32, end - first);
        const int32_t user = groups.indices[first + lesser(lane_id(), count - 1)];
        RP_UNROLL_BY(2)
        for (int member = 0; member < count; ++member) {
          const T* row = scores + __shfl_sync(kWarpMask, user, member) * stride;
          const T score = row[own];
          RP_UNROLL
          for (int j = 0; j < kRivals; j += V) {
            const auto rivals = Pack<T, V>::load(row + rival + j);
            RP_UNROLL
            for (int v = 0; v < V; ++v) count_preference(margins.at[j + v], score, rivals.at[v]);
          }
          margins.at[0] = score == score ? margins.at[0] : score;
        }
      }
      return margins;
    };
    share_long_rows(groups, group < groups.rows ? group : -1, vote, [&](const Margins& margins) {
      RP_UNROLL
      for (int j = 0; j < kRivals; ++j) {
        if (rival + j < size) count_preference(wins, margins.at[j], T(0));
      }
      wins = margins.at[0] == margins.at[0] ? wins : margins.at[0];
    });
  }
  if (group < groups.rows && own < size) atomicAdd(out + group * size + own, static_cast<double>(wins));
}

template <class T>
void copeland(Context& context, const T* scores, Ballot ballot, Pattern groups, double* out) {
  const int64_t stride = ceil_div(ballot.size, 32) * 32;
  T* gathered = context.scratch<T>(groups.cols * stride);
  launch(context, gather_scores<T>, warp_each(groups.cols), scores, ballot, groups.cols, members_of(context, groups),
         stride, gathered);
  zero(context, out, groups.rows * ballot.size);
  launch(context, meet_rivals<T>,
         {ceil_div(groups.rows, kWarps) * stride / 32, kThreads, std::min<int64_t>(8, stride / 16)}, gathered,
         ballot.size, stride, groups, out);
}

}  // namespace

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
    with_tally(strategy, [&](auto s) { fold<s()>(context, scores, ballot, groups, static_cast<T>(threshold), out); });
  }
}

RP_INSTANTIATE(aggregate);

}  // namespace recproof

// A warp folds a strip of candidates for one piece of a group: first the large groups' tails, then every group's head.
#include <bit>

#include "cuda/aggregate.cuh"
#include "cuda/pack.cuh"
#include "cuda/pieces.cuh"
#include "cuda/reduce.cuh"

namespace recproof {
namespace {

template <Strategy S, class T>
struct Fold {
  using Running = Tally<S, T, double>;
  static constexpr int V = 16 / sizeof(T), kCols = 4, kStrip = 32 * kCols, kInFlight = V;

  const T* scores;
  Ballot ballot;
  Pieces groups;
  double threshold;
  bool packed;     // whether a lane can load neighboring candidates together
  Running* tails;  // pieces x ballot.size

  RP_HD int64_t strips() const { return ceil_div(ballot.size, kStrip); }
  // The place on the ballot of a lane's candidate.
  RP_DEVICE int64_t place(int64_t strip, int v) const {
    return strip * kStrip + (packed ? (v / V * 32 + lane_id()) * V + v % V : 32 * v + lane_id());
  }

  RP_DEVICE void run(Span members, int64_t strip, Running (&tallies)[kCols]) const {
    int32_t cols[kCols];
    RP_UNROLL
    for (int v = 0; v < kCols; ++v) {
      cols[v] = ballot.col(place(strip, v) < ballot.size ? place(strip, v) : 0);
      tallies[v] = Running::none();
    }
    for (int64_t p = members.begin; p < members.end; p += 32) {
      const int count = lesser<int64_t>(32, members.end - p);
      const int32_t user = groups.matrix.indices[p + lesser(lane_id(), count - 1)];
      for (int done = 0; done < count; done += kInFlight) {
        Pack<T, V> x[kInFlight][kCols / V];
        // Past the last member, this loads that one again.
        const auto row = [&](int n) { return scores + __shfl_sync(kWarpMask, user, done + n) * ballot.cols; };
        if (packed) {
          RP_UNROLL
          for (int n = 0; n < kInFlight; ++n) {
            const T* __restrict__ own = row(n);
            RP_UNROLL
            for (int v = 0; v < kCols; v += V) x[n][v / V] = Pack<T, V>::load(own + cols[v]);
          }
        } else {
          RP_UNROLL
          for (int n = 0; n < kInFlight; ++n) {
            const T* __restrict__ own = row(n);
            RP_UNROLL
            for (int v = 0; v < kCols; ++v) x[n][v / V].at[v % V] = own[cols[v]];
          }
        }
        RP_UNROLL
        for (int n = 0; n < kInFlight; ++n) {
          RP_UNROLL
          for (int v = 0; v < kCols; ++v) {
            if (done + n < count) tallies[v].merge(Running::of(Running::prepare(x[n][v / V].at[v % V]), threshold));
          }
        }
      }
    }
  }
};

template <class F>
__global__ void __launch_bounds__(kThreads, 2) fold_tails(F fold) {
  const int64_t piece = grid_warp() / fold.strips(), strip = grid_warp() % fold.strips();
  if (piece >= fold.groups.count) return;
  const Task task = fold.groups.take(piece);
  if (task.row < 0) return;
  typename F::Running tallies[F::kCols];
  fold.run(task.span, strip, tallies);
  RP_UNROLL
  for (int v = 0; v < F::kCols; ++v) {
    if (fold.place(strip, v) < fold.ballot.size)
      fold.tails[piece * fold.ballot.size + fold.place(strip, v)] = tallies[v];
  }
}

template <class F>
__global__ void __launch_bounds__(kThreads, F::V == 4 ? 3 : 2) fold_groups(F fold, double* __restrict__ out) {
  const Pieces& groups = fold.groups;
  const int64_t group = grid_warp() / fold.strips(), strip = grid_warp() % fold.strips(), size = fold.ballot.size;
  if (group >= groups.matrix.rows) return;
  typename F::Running tallies[F::kCols];
  fold.run(groups.take(groups.count + group).span, strip, tallies);
  const Span tails = groups.count ? groups.tails(group, groups.exponent()) : Span{};
  RP_UNROLL_BY(2)
  for (int64_t piece = tails.begin; piece < tails.end; ++piece) {
    RP_UNROLL
    for (int v = 0; v < F::kCols; ++v)
      tallies[v].merge(fold.tails[piece * size + lesser(fold.place(strip, v), size - 1)]);
  }
  const int64_t members = groups.matrix.row(group).size();
  RP_UNROLL
  for (int v = 0; v < F::kCols; ++v) {
    if (fold.place(strip, v) < size)
      out[group * size + fold.place(strip, v)] = tallies[v].result(members, fold.threshold);
  }
}

}  // namespace

template <class T>
void fold(Context& context, const T* scores, Ballot ballot, Pattern groups, Strategy strategy, double threshold,
          double* out) {
  // About the square root of the memberships, which balances a piece against the sum of the pieces.
  const int exponent = std::max<int>(5, std::bit_width(static_cast<uint64_t>(groups.nnz)) / 2 - 1);
  const Pieces pieces(context, groups, exponent, INT32_MAX);
  bool packed = false;
  with_pack<T>(ballot.cols, {scores}, [&](auto v) { packed = v > 1 && !ballot.candidates; });
  with_tally(strategy, [&](auto s) {
    using F = Fold<s(), T>;
    const F work{scores,    ballot, pieces,
                 threshold, packed, context.scratch<typename F::Running>(pieces.count * ballot.size)};
    launch(context, fold_tails<F>, warp_each(pieces.count * work.strips()), work);
    launch(context, fold_groups<F>, warp_each(groups.rows * work.strips()), work, out);
  });
}

RP_INSTANTIATE(fold);

}  // namespace recproof

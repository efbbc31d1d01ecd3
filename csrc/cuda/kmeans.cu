// Lloyd's steps: the clusters' sums and centers.
#include "cuda/kmeans.cuh"
#include "cuda/long_rows.cuh"

namespace recproof {
namespace {

using namespace lloyd;

RP_DEVICE int64_t own_row(const Pattern& matrix) { return grid_warp() < matrix.rows ? grid_warp() : -1; }

template <class T>
__global__ void __launch_bounds__(kThreads, 4) start_rows(Run<T> run) {
  const auto square = [&](int64_t, int64_t p) { return static_cast<double>(run.values[p]) * run.values[p]; };
  sum_each_row(run.matrix, own_row(run.matrix), square, [&](double norm) {
    run.start_row(grid_warp(), norm);
    atomicMax(&run.progress->largest_norm, bit_cast<unsigned long long>(norm));
  });
}

// A block per cluster: takes its center from `start`, or else from its sum if that has changed.
template <class T>
__global__ void __launch_bounds__(kThreads) write_centers(Run<T> run, const T* __restrict__ start) {
  RP_SHARED(int32_t, slot);
  const int64_t c = blockIdx.x, cols = run.matrix.cols;
  if (!start && !run.changed[c]) return;
  if (threadIdx.x == 0) run.recent_clusters[slot = atomicAdd(&run.progress->recent, 1)] = c;
  __syncthreads();
  const SumScale fixed = run.sum_scale();
  const int32_t size = run.sizes[c];
  const int64_t* __restrict__ sum = run.sums + c * cols;
  T* __restrict__ center = run.centers + c * cols;
  T* __restrict__ all = run.all + run.cell(c, 0);
  T* __restrict__ recent = run.recent + run.cell(slot, 0);
  double norm[1] = {};
  constexpr int kInFlight = 4;
  for (int64_t first = threadIdx.x; first < cols; first += kInFlight * kThreads) {
    int64_t totals[kInFlight];
    RP_UNROLL
    for (int n = 0; n < kInFlight; ++n) totals[n] = first + n * kThreads < cols ? sum[first + n * kThreads] : 0;
    RP_UNROLL
    for (int n = 0; n < kInFlight; ++n) {
      const int64_t col = first + n * kThreads;
      if (col >= cols) break;
      const T x = start ? start[c * cols + col] : totals[n] ? fixed.mean<T>(totals[n], size) : 0;
      center[col] = all[col * run.kWidth] = recent[col * run.kWidth] = x;
      norm[0] += static_cast<double>(x) * x;
    }
  }
  block_sum(norm);
  if (threadIdx.x == 0) run.center_norms[c] = norm[0];
}

// One block starts a step, and fills the empty clusters in turn. Each thread keeps the best of its own rows.
template <class T>
__global__ void __launch_bounds__(kThreads) refill_empty(Run<T> run, Signal converged) {
  RP_SHARED(Nearest<double>[kWarps], leaders);
  const int64_t k = run.settings.clusters;
  for (int64_t c = threadIdx.x; c < k; c += kThreads) run.changed[c] = 0;
  if (threadIdx.x == 0) {
    if (run.progress->recent == 0) converged.raise();
    run.progress->recent = run.progress->doubtful = 0;
  }
  bool some = false;
  RP_UNROLL_BY(8)
  for (int64_t c = lane_id(); c < k; c += 32) some |= run.sizes[c] == 0;
  if (!__any_sync(kWarpMask, some)) return;

  Nearest<double> own{0, 0, -1};  // the score is minus the distance, and the "cluster" a row
  for (int64_t first = 0; first < k; first += 32) {
    uint32_t empty = __ballot_sync(kWarpMask, first + lane_id() < k && run.sizes[first + lane_id()] == 0);
    for (; empty; empty &= empty - 1) {
      if (own.cluster < 0 || (own.score <= 0 && run.spare_distance(own.cluster) < 0)) {
        own = Nearest<double>::none();
        for (int64_t r = threadIdx.x; r < run.matrix.rows; r += kThreads) {
          own.merge({-run.spare_distance(r), 0, static_cast<int32_t>(r)});
        }
      }
      Nearest<double> farthest = warp_merge(own);
      if (lane_id() == 0) leaders[threadIdx.x / 32] = farthest;
      __syncthreads();
      if (threadIdx.x == 0) {
        for (int warp = 1; warp < kWarps; ++warp) farthest.merge(leaders[warp]);
        run.refill(first + __ffs(empty) - 1, farthest.cluster);
      }
      __syncthreads();
    }
  }
}

// Moves each row whose label has changed from one sum to the other.
template <class T>
__global__ void __launch_bounds__(kThreads) move_rows(Run<T> run) {
  const int64_t row = own_row(run.matrix);
  const bool moves = row >= 0 && run.labels[row] != run.summed[row];
  const auto move = [&](int64_t r, int64_t first, int64_t end, int stride) {
    const SumScale fixed = run.sum_scale();
    const int64_t from = run.summed[r], to = run.labels[r], cols = run.matrix.cols;
    for (int64_t p = first + lane_id(); p < end; p += stride) {
      auto* column = reinterpret_cast<unsigned long long*>(run.sums) + run.matrix.indices[p];
      const unsigned long long amount = fixed.of(run.values[p]);
      atomicAdd(column + to * cols, amount);
      if (from >= 0) atomicAdd(column + from * cols, 0 - amount);
    }
    return Pack<int, 1>{};
  };
  share_long_rows(run.matrix, moves ? row : -1, move, [&](Pack<int, 1>) {
    __syncwarp();
    if (lane_id() > 0) return;
    if (run.summed[row] >= 0) run.changed[run.summed[row]] = 1;
    run.changed[run.summed[row] = run.labels[row]] = 1;
  });
}

// Replaces each row's norm by its share of the inertia.
template <class T>
__global__ void __launch_bounds__(kThreads, 4) measure_rows(Run<T> run) {
  const auto product = [&](int64_t r, int64_t p) {
    return static_cast<double>(run.values[p]) * run.centers[run.labels[r] * run.matrix.cols + run.matrix.indices[p]];
  };
  sum_each_row(run.matrix, own_row(run.matrix), product,
               [&](double dot) { run.row_norms[grid_warp()] = run.residual(grid_warp(), dot); });
}

struct WriteInertia {
  double* inertia;
  RP_DEVICE void operator()(const double* sums) const { *inertia = sums[0]; }
};

}  // namespace

template <class T>
void kmeans(Context& context, Pattern matrix, const T* values, const T* start, KMeansSettings settings, int64_t* labels,
            T* centers, double* inertia) {
  const Run<T> run(context, {context, matrix, values, settings, labels, centers});
  launch(context, start_rows<T>, warp_each(matrix.rows), run);
  if (start) {
    launch(context, write_centers<T>, {settings.clusters, kThreads}, run, start);
    assign(context, run, Pass::kChangedCenters);
  } else {
    seed(context, run);
  }
  const Signal converged(context);
  for (int64_t step = 0; step < settings.max_iter && !converged.raised(); ++step) {
    launch(context, refill_empty<T>, {1, kThreads}, run, step ? converged : Signal());
    launch(context, move_rows<T>, warp_each(matrix.rows), run);
    launch(context, write_centers<T>, {settings.clusters, kThreads}, run, nullptr);
    assign(context, run, Pass::kChangedCenters);
    if (step && run.few(1, run.kWidth)) assign(context, run, Pass::kDoubtfulRows);
  }
  launch(context, measure_rows<T>, warp_each(matrix.rows), run);
  launch(context, finish_sums<double, 1, WriteInertia>, {1, kThreads}, run.row_norms, matrix.rows, {inertia});
}

RP_INSTANTIATE(kmeans);

}  // namespace recproof

// Centers are scored from panels: transposed copies of 128 bytes' worth of them, so that a stored rating reads one
// cache line. The kernels find their work in a Progress on the device and do nothing once the run has converged, so the
// host queues several steps at a time, and all of them in a CUDA graph.
#include "core/kmeans.h"

#include "cuda/long_rows.cuh"

namespace recproof {
namespace {

constexpr int kMostSlices = 32;  // the panels that are searched side by side

struct Progress {
  int32_t chosen;                   // by k-means++, before the recent centers
  int32_t recent;                   // the centers that the last step made or changed
  int32_t doubtful;                 // the rows that must search all centers
  unsigned long long largest_norm;  // as bits, which order as the numbers do
  Draw draws[kMostDraws];
  uint64_t rejected_by[kMostDraws];
};

enum class Pass { kNewCenters, kChangedCenters, kDoubtfulRows };

template <class T>
struct Run : Clustering<T> {
  static constexpr int V = 16 / sizeof(T), kWidth = 8 * V;

  Progress* progress;
  T *all, *recent;  // panels x cols x kWidth
  int32_t *recent_clusters, *doubtful;
  Nearest<T>* found;  // slices x rows

  Run(Context& context, const Clustering<T>& state) : Clustering<T>(state) {
    const int64_t k = state.settings.clusters, rows = state.matrix.rows;
    const int64_t size = ceil_div(k, kWidth) * kWidth * state.matrix.cols;
    progress = context.scratch<Progress>(1);
    all = context.scratch<T>(2 * size), recent = all + size;
    recent_clusters = context.scratch<int32_t>(k + rows), doubtful = recent_clusters + k;
    found = context.scratch<Nearest<T>>(slices(k) * rows);
    zero(context, progress, 1), zero(context, all, 2 * size);
    zero(context, state.sizes, 2 * k), zero(context, state.sums, k * state.matrix.cols);
  }

  static RP_HD int slices(int64_t centers) { return lesser<int64_t>(kMostSlices, ceil_div(centers, kWidth)); }
  RP_DEVICE int64_t cell(int64_t slot, int64_t col) const {
    return (slot / kWidth * this->matrix.cols + col) * kWidth + slot % kWidth;
  }
  RP_DEVICE SumScale sum_scale() const { return {sqrt(bit_cast<double>(progress->largest_norm)), this->matrix.rows}; }
};

// What a pass has to search.
struct Work {
  bool recent_only;
  int32_t rows, centers;

  template <class T>
  RP_DEVICE Work(const Run<T>& run, Pass pass) {
    const int32_t recent = run.progress->recent;
    recent_only = pass == Pass::kNewCenters || (pass == Pass::kChangedCenters && run.few(recent, run.kWidth));
    rows = pass == Pass::kDoubtfulRows ? run.progress->doubtful : recent ? run.matrix.rows : 0;
    centers = recent_only ? recent : run.settings.clusters;
  }
};

RP_DEVICE int64_t own_row(const Pattern& matrix) { return grid_warp() < matrix.rows ? grid_warp() : -1; }

template <class T>
__global__ void __launch_bounds__(kThreads) start_rows(Run<T> run) {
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
  T* __restrict__ center = run.centers + c * cols, * __restrict__ all = run.all + run.cell(c, 0), * __restrict__ recent = run.recent + run.cell(slot, 0);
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

// A task is a block's rows against one slice of the panels. Eight lanes share a rating, each with V centers.
template <class T>
__global__ void __launch_bounds__(kThreads, sizeof(T) == 4 ? 3 : 2) search(Run<T> run, Pass pass) {
  constexpr int V = Run<T>::V, kWidth = Run<T>::kWidth;
  const Work work(run, pass);
  const int lane = lane_id(), slices = run.slices(work.centers), batches = ceil_div(work.rows, kWarps);
  for (int slice = 0, batch = blockIdx.x; batches; batch += gridDim.x) {
    slice += batch / batches, batch %= batches;
    if (slice >= slices) break;
    const int i = batch * kWarps + threadIdx.x / 32;
    const int32_t row = i >= work.rows ? -1 : pass == Pass::kDoubtfulRows ? run.doubtful[i] : i;
    for (int slot = slice * kWidth; slot < work.centers; slot += slices * kWidth) {
      const T* __restrict__ panel = (work.recent_only ? run.recent : run.all) + slot * run.matrix.cols + lane % 8 * V;
      const auto dots = [&](int64_t, int64_t first, int64_t end, int stride) {
        Pack<T, V> sum{};
        for (int left = end - first; left > 0; left -= stride, first += stride) {
          const int32_t col = lane < left ? run.matrix.indices[first + lane] : -1;
          const T value = lane < left ? run.values[first + lane] : 0;
          Pack<T, V> lines[8];
          RP_UNROLL
          for (int n = 0; n < 8; ++n) {
            const int32_t own = __shfl_sync(kWarpMask, col, 4 * n + lane / 8);
            lines[n] = own < 0 ? Pack<T, V>{} : Pack<T, V>::load(panel + static_cast<uint32_t>(own) * uint64_t{kWidth});
          }
          RP_UNROLL
          for (int n = 0; n < 8; ++n) sum.add(lines[n], __shfl_sync(kWarpMask, value, 4 * n + lane / 8));
        }
        return sum;
      };
      share_long_rows(run.matrix, row, dots, [&](Pack<T, V> sum) {
        // Each lane ends up with the whole product for one center.
        T dot = 0;
        RP_UNROLL
        for (int v = 0; v < V; ++v) {
          const T half = sum.at[v] + __shfl_xor_sync(kWarpMask, sum.at[v], 8);
          const T whole = half + __shfl_xor_sync(kWarpMask, half, 16);
          dot = v == lane / 8 ? whole : dot;
        }
        const int own = slot + lane % 8 * V + lane / 8;
        Nearest<T> nearest = Nearest<T>::none();
        if (lane / 8 < V && own < work.centers) {
          nearest.cluster = work.recent_only ? run.recent_clusters[own] : own;
          nearest.score = center_score<T>(run.center_norms[nearest.cluster], dot);
        }
        nearest = warp_merge(nearest);
        if (lane > 0) return;
        Nearest<T>& found = run.found[static_cast<int64_t>(slice) * work.rows + i];
        if (slot >= slices * kWidth) nearest.merge(found);
        found = nearest;
      });
    }
  }
}

// A thread per row that was searched.
template <class T>
__global__ void __launch_bounds__(kThreads) label_rows(Run<T> run, Pass pass) {
  const Work work(run, pass);
  for (int64_t i = grid_thread(); i < work.rows; i += grid_threads()) {
    const int64_t r = pass == Pass::kDoubtfulRows ? run.doubtful[i] : i;
    Nearest<T> nearest = Nearest<T>::none();
    const int64_t slices = run.slices(work.centers);
    RP_UNROLL_BY(4)
    for (int64_t slice = 0; slice < slices; ++slice) nearest.merge(run.found[slice * work.rows + i]);
    if (work.recent_only && !run.settle(r, nearest)) {
      run.doubtful[atomicAdd(&run.progress->doubtful, 1)] = r;
      continue;
    }
    run.nearest[r] = nearest;
    const int64_t old = run.labels[r];
    if (old == nearest.cluster) continue;
    if (old >= 0) atomicAdd(&run.sizes[old], -1);
    atomicAdd(&run.sizes[run.labels[r] = nearest.cluster], 1);
  }
}

// One block starts a step, and fills the empty clusters in turn. Each thread keeps the best of its own rows.
template <class T>
__global__ void __launch_bounds__(kThreads) refill_empty(Run<T> run) {
  RP_SHARED(Nearest<double>[kWarps], leaders);
  const int64_t k = run.settings.clusters;
  for (int64_t c = threadIdx.x; c < k; c += kThreads) run.changed[c] = 0;
  if (threadIdx.x == 0) run.progress->recent = run.progress->doubtful = 0;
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

// One block starts a round of k-means++.
template <class T>
__global__ void __launch_bounds__(kDrawParts) draw_rows(Run<T> run) {
  RP_SHARED(double[kDrawParts], through);
  Progress& progress = *run.progress;
  const int32_t chosen = progress.chosen + progress.recent;
  through[threadIdx.x] = chosen < run.settings.clusters ? run.part_weight(threadIdx.x) : 0;
  __syncthreads();
  if (threadIdx.x == 0) {
    progress.chosen = chosen, progress.recent = 0;
    double sum = 0;
    RP_UNROLL_BY(16)
    for (int part = 0; part < kDrawParts; ++part) through[part] = sum += through[part];
  }
  __syncthreads();
  if (static_cast<int>(threadIdx.x) >= run.draw_count(chosen)) return;
  progress.draws[threadIdx.x] = run.draw(chosen, threadIdx.x, through);
  progress.rejected_by[threadIdx.x] = 0;
}

// A block per pair of draws.
template <class T>
__global__ void __launch_bounds__(kThreads) compare_draws(Run<T> run) {
  Progress& progress = *run.progress;
  const int i = blockIdx.x, j = blockIdx.y;
  if (i >= j || j >= run.draw_count(progress.chosen)) return;
  const Span a = run.matrix.row(progress.draws[i].row), b = run.matrix.row(progress.draws[j].row);
  const Span shorter = a.size() < b.size() ? a : b, longer = a.size() < b.size() ? b : a;
  const int32_t* indices = run.matrix.indices;
  double dot[1] = {};
  for (int64_t p = shorter.begin + threadIdx.x; p < shorter.end; p += kThreads) {
    const int64_t q = lower_bound(indices, longer.begin, longer.end, indices[p]);
    if (q < longer.end && indices[q] == indices[p]) dot[0] += static_cast<double>(run.values[p]) * run.values[q];
  }
  block_sum(dot);
  if (threadIdx.x == 0 && run.rejects(progress.draws[i], progress.draws[j], dot[0])) {
    atomicOr(reinterpret_cast<unsigned long long*>(&progress.rejected_by[j]), 1ull << i);
  }
}

// A block per draw: makes it a center, if it is kept.
template <class T>
__global__ void __launch_bounds__(kThreads) keep_draws(Run<T> run) {
  Progress& progress = *run.progress;
  const uint64_t kept = run.kept_draws(progress.chosen, progress.rejected_by), own = uint64_t{1} << blockIdx.x;
  if (!(kept & own)) return;
  const int64_t slot = __popcll(kept & (own - 1)), c = progress.chosen + slot, r = progress.draws[blockIdx.x].row;
  T *center = run.centers + c * run.matrix.cols, *recent = run.recent + run.cell(slot, 0);
  for (int64_t col = threadIdx.x; col < run.matrix.cols; col += kThreads) center[col] = recent[col * run.kWidth] = 0;
  __syncthreads();
  const Span row = run.matrix.row(r);
  for (int64_t p = row.begin + threadIdx.x; p < row.end; p += kThreads) {
    const int64_t col = run.matrix.indices[p];
    center[col] = recent[col * run.kWidth] = run.values[p];
  }
  if (threadIdx.x > 0) return;
  run.recent_clusters[slot] = c, run.center_norms[c] = run.row_norms[r];
  if (slot == 0) progress.recent = __popcll(kept);
}

// Replaces each row's norm by its share of the inertia.
template <class T>
__global__ void __launch_bounds__(kThreads) measure_rows(Run<T> run) {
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

template <class T>
void assign(Context& context, const Run<T>& run, Pass pass) {
  const int64_t rows = run.matrix.rows, k = run.settings.clusters;
  const int64_t tasks = run.slices(pass == Pass::kNewCenters ? kMostDraws : k) * ceil_div(rows, kWarps);
  launch(context, search<T>, {std::min<int64_t>(tasks, pass == Pass::kDoubtfulRows ? 1024 : 4096), kThreads}, run,
         pass);
  launch(context, label_rows<T>, strided(rows), run, pass);
}

template <class T>
void seed(Context& context, const Run<T>& run) {
  const int64_t k = run.settings.clusters, draws = std::min<int64_t>(kMostDraws, 2 * k);
  // Every round keeps a center. The host looks when there could be enough.
  for (int64_t round = 0, look = 1 + ceil_div(k - 1, kMostDraws); round < k; ++round) {
    if (Progress seen; round == look && fetch(context, run.progress, seen)) {
      if (seen.chosen + seen.recent == k) return;
      look += ceil_div(k - seen.chosen - seen.recent, kMostDraws);
    }
    launch(context, draw_rows<T>, {1, kDrawParts}, run);
    launch(context, compare_draws<T>, {round ? draws : 0, kThreads, draws}, run);
    launch(context, keep_draws<T>, {draws, kThreads}, run);
    assign(context, run, Pass::kNewCenters);
  }
}

}  // namespace

template <class T>
void kmeans(Context& context, Pattern matrix, const T* values, const T* start, KMeansSettings settings, int64_t* labels,
            T* centers, double* inertia) {
  constexpr int kStepsAtOnce = 6;
  const Run<T> run(context, {context, matrix, values, settings, labels, centers});
  launch(context, start_rows<T>, warp_each(matrix.rows), run);
  if (start) {
    launch(context, write_centers<T>, {settings.clusters, kThreads}, run, start);
    assign(context, run, Pass::kChangedCenters);
  } else {
    seed(context, run);
  }
  for (int64_t step = 0; step < settings.max_iter; ++step) {
    Progress seen;
    if (step && step % kStepsAtOnce == 0 && fetch(context, run.progress, seen) && seen.recent == 0) break;
    launch(context, refill_empty<T>, {1, kThreads}, run);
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

// Centers are scored from panels: transposed copies of 128 bytes' worth of them, so that a stored rating reads one
// cache line.
#include "cuda/kmeans.cuh"
#include "cuda/long_rows.cuh"

namespace recproof::lloyd {
namespace {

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

}  // namespace

template <class T>
void assign(Context& context, const Run<T>& run, Pass pass) {
  const int64_t rows = run.matrix.rows, k = run.settings.clusters;
  const int64_t tasks = run.slices(pass == Pass::kNewCenters ? kMostDraws : k) * ceil_div(rows, kWarps);
  launch(context, search<T>, {std::min<int64_t>(tasks, pass == Pass::kDoubtfulRows ? 1024 : 4096), kThreads}, run,
         pass);
  launch(context, label_rows<T>, strided(rows), run, pass);
}

RP_INSTANTIATE(assign);

}  // namespace recproof::lloyd

// k-means++, a round of draws at a time.
#include "cuda/kmeans.cuh"
#include "cuda/reduce.cuh"

namespace recproof::lloyd {
namespace {

// One block starts a round of k-means++.
template <class T>
__global__ void __launch_bounds__(kDrawParts) draw_rows(Run<T> run, Signal done) {
  RP_SHARED(double[kDrawParts], through);
  Progress& progress = *run.progress;
  const int32_t chosen = progress.chosen + progress.recent;
  through[threadIdx.x] = chosen < run.settings.clusters ? run.part_weight(threadIdx.x) : 0;
  __syncthreads();
  if (threadIdx.x == 0) {
    progress.chosen = chosen, progress.recent = 0;
    if (chosen == run.settings.clusters) done.raise();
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

}  // namespace

template <class T>
void seed(Context& context, const Run<T>& run) {
  const int64_t k = run.settings.clusters, draws = std::min<int64_t>(kMostDraws, 2 * k);
  const Signal done(context);
  // Every round keeps a center, and most keep many.
  for (int64_t round = 0; round < k && !done.raised(); ++round) {
    launch(context, draw_rows<T>, {1, kDrawParts}, run, done);
    launch(context, compare_draws<T>, {round ? draws : 0, kThreads, draws}, run);
    launch(context, keep_draws<T>, {draws, kThreads}, run);
    assign(context, run, Pass::kNewCenters);
  }
}

RP_INSTANTIATE(seed);

}  // namespace recproof::lloyd

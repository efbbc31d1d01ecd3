// The state of a k-means run. The kernels find their work in a Progress on the device and do nothing once the run has
// converged, so the host queues steps without waiting, until a Signal stops it, and all of them in a CUDA graph.
#pragma once

#include "core/kmeans.h"
#include "cuda/launch.cuh"

namespace recproof::lloyd {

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

// Labels the rows that this pass concerns.
template <class T>
void assign(Context& context, const Run<T>& run, Pass pass);

// Chooses the centers by k-means++, and labels all rows.
template <class T>
void seed(Context& context, const Run<T>& run);

}  // namespace recproof::lloyd

#include "cuda/grouping.cuh"
#include "cuda/similarity.cuh"

namespace recproof::knn {
namespace {

// A warp per row and layer.
__global__ void __launch_bounds__(kThreads) scale_rows(Layers ratings, Similarity rule, RowScale* scales) {
  const Pattern& matrix = ratings.pattern;
  const int64_t row = grid_warp();
  if (row >= matrix.rows) return;
  const float* values = ratings.values + blockIdx.y * matrix.nnz;
  const Tally tally = warp_tally(matrix.row(row), [&](int64_t p) { return values[p]; });
  if (lane_id() == 0) scales[blockIdx.y * matrix.rows + row] = RowScale(rule, tally);
}

// A thread per entry of the columns writes that entry on both sides.
__global__ void __launch_bounds__(kThreads)
    prepare_entries(Layers ratings, Comparison data, int predicted, int32_t* column_indices) {
  const Pattern& matrix = ratings.pattern;
  for (int64_t q = grid_thread(); q < matrix.nnz; q += grid_threads()) {
    const int64_t p = data.origins[q], row = matrix.row_of(p);
    column_indices[q] = row;
    for (int64_t layer = 0, shift = 0; layer < ratings.count; ++layer, shift += matrix.nnz) {
      const RowScale scale = data.scales[layer * matrix.rows + row];
      const float rating = ratings.values[shift + p];
      data.rows.compared[shift + p] = data.columns.compared[shift + q] = scale.compared(data.rule, rating);
      if (layer < predicted) data.rows.centered[shift + p] = scale.centered(rating);
    }
  }
}

// Long rows fill the order from its front and the others from its back. No result depends on it.
__global__ void order_tasks(Pattern matrix, const int64_t* rows, int64_t count, unsigned long long* placed,
                            int64_t* order) {
  const int64_t long_row = 3 * matrix.mean_row_size();
  for (int64_t task = grid_thread(); task < count; task += grid_threads()) {
    if (matrix.row(rows ? rows[task] : task).size() > long_row) {
      order[atomicAdd(&placed[0], 1ull)] = task;
    } else {
      order[count - 1 - atomicAdd(&placed[1], 1ull)] = task;
    }
  }
}

}  // namespace

Comparison prepare_comparison(Context& context, const Layers& ratings, Similarity rule, int predicted) {
  const Pattern& matrix = ratings.pattern;
  const int64_t nnz = matrix.nnz, all = ratings.count * nnz;
  const Grouping columns = group_by(context, matrix.indices, nnz, matrix.cols);
  RowScale* scales = context.scratch<RowScale>(ratings.count * matrix.rows);
  int32_t* column_indices = context.scratch<int32_t>(nnz);
  float* values = context.scratch<float>(2 * all + predicted * nnz);
  const Comparison data{rule,
                        ratings.count,
                        {matrix.indptr, matrix.indices, values, values + 2 * all, matrix.rows, nnz},
                        {columns.starts, column_indices, values + all, nullptr, matrix.cols, nnz},
                        scales,
                        columns.order};
  launch(context, scale_rows, {ceil_div(matrix.rows, kWarps), kThreads, ratings.count}, ratings, rule, scales);
  launch(context, prepare_entries, strided(nnz), ratings, data, predicted, column_indices);
  return data;
}

Queue make_queue(Context& context, const Pattern& matrix, const int64_t* rows, int64_t count, int repeats) {
  int64_t* order = context.scratch<int64_t>(count + 3);
  auto* counters = reinterpret_cast<unsigned long long*>(order + count);
  zero(context, counters, 3);
  launch(context, order_tasks, strided(count), matrix, rows, count, counters, order);
  return {order, counters + 2, count, repeats};
}

}  // namespace recproof::knn

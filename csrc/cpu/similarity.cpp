#include "cpu/similarity.h"

namespace recproof::knn {

Comparison::Comparison(Context& context, const Layers& ratings, Similarity rule, int predicted)
    : rule(rule), layers(ratings.count) {
  const Pattern& matrix = ratings.pattern;
  const int64_t nnz = matrix.nnz;
  rows = {matrix.indptr,
          matrix.indices,
          context.scratch<float>(layers * nnz),
          context.scratch<float>(predicted * nnz),
          matrix.rows,
          nnz};
  columns = {run_starts(context, matrix.indices, nnz, matrix.cols), nullptr, nullptr, nullptr, matrix.cols, nnz};
  means = context.scratch<float>(layers * matrix.rows);
  parallel_ranges(matrix.rows, grain_for(4 * layers * (matrix.mean_row_size() + 8)), [&](int64_t begin, int64_t end) {
    for (int layer = 0; layer < layers; ++layer) {
      const float* values = ratings.values + layer * nnz;
      const Side out = rows.from_layer(layer);
      for (int64_t row = begin; row < end; ++row) {
        const Span span = rows.span(row);
        Tally tally{};
        for (int64_t p = span.begin; p < span.end; ++p) tally.add(values[p]);
        const RowScale scale(rule, tally);
        means[layer * rows.count + row] = scale.mean;
        for (int64_t p = span.begin; p < span.end; ++p) out.compared[p] = scale.compared(rule, values[p]);
        if (layer >= predicted) continue;
        for (int64_t p = span.begin; p < span.end; ++p) out.centered[p] = scale.centered(values[p]);
      }
    }
  });
}

void Comparison::add_columns(Context& context, bool compared, int predicted) {
  const int64_t nnz = rows.nnz, compared_layers = compared ? layers : 0;
  int32_t* indices = context.scratch<int32_t>(nnz);
  columns.indices = indices;
  columns.compared = context.scratch<float>(compared_layers * nnz);
  columns.centered = context.scratch<float>(predicted * nnz);
  const auto fill = [&](int64_t task) {
    std::vector<int64_t> next(columns.starts, columns.starts + columns.count);
    if (task == 0) {
      for (int64_t row = 0; row < rows.count; ++row) {
        for (auto [p, end] = rows.span(row); p < end; ++p) indices[next[rows.indices[p]]++] = row;
      }
      return;
    }
    const auto array = task <= compared_layers ? &Side::compared : &Side::centered;
    const int64_t offset = (task <= compared_layers ? task - 1 : task - 1 - compared_layers) * nnz;
    const float* from = rows.*array + offset;
    float* to = columns.*array + offset;
    for (int64_t p = 0; p < nnz; ++p) to[next[rows.indices[p]]++] = from[p];
  };
  // Threads take whole arrays, so that no two write near each other.
  parallel_ranges(1 + compared_layers + predicted, grain_for(8 * nnz), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) fill(task);
  });
}

double Comparison::panel_cost() const {
  const double bytes = static_cast<double>(columns.count) * layers * sizeof(PanelLine);
  if (bytes > 128 << 20) return INFINITY;
  const double per_entry = bytes < 4 << 20 ? 6 : bytes < 24 << 20 ? 12 : 30;  // by the cache that holds the panel
  return layers * (per_entry * rows.nnz + 80. * rows.count);
}

double Comparison::walk_cost(Span entries) const {
  int64_t co_ratings = 0;
  for (int64_t p = entries.begin; p < entries.end; ++p) co_ratings += columns.span(rows.indices[p]).size();
  return layers * (8. * co_ratings + 30. * entries.size());
}

}  // namespace recproof::knn

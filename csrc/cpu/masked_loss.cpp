#include "cpu/masked_loss.h"

#include "cpu/parallel.h"

namespace recproof {

// Calls visit(col, lanes, term) with the loss of each vector of a row against 0. The plain squared error is so cheap
// that it gets a loop without the choice of loss.
template <class T, class Visit>
RP_HD void against_zero(const T* row, int64_t cols, Loss loss, Visit visit) {
  constexpr Loss kPlain{LossKind::kMse, Activation::kNone};
  int64_t col = 0;
  if (loss.kind == kPlain.kind && loss.activation == kPlain.activation) {
    for (; col + kLanes<T> <= cols; col += kLanes<T>) visit(col, kLanes<T>, kPlain(load(row + col), Vec<T>{}));
  }
  for (; col < cols; col += kLanes<T>) {
    const int count = lanes_before<T>(col, cols);
    visit(col, count, loss(load(row + col, count), Vec<T>{}));
  }
}

template <class T>
void masked_loss(Context&, const T* prediction, Target<T> target, Loss loss, double unobserved_weight, Reduced<T> out) {
  const Pattern& pattern = target.pattern;
  const bool everywhere = unobserved_weight != 0;
  const int64_t grain = grain_for(16 * pattern.mean_row_size() + (everywhere ? pattern.cols : 0) + 16);
  out.write(parallel_sum(pattern.rows, grain, [&](int64_t begin, int64_t end) {
    WideSum stored, weight, all_cells, stored_cells;
    int64_t unobserved = 0;
    for (int64_t r = begin; r < end; ++r) {
      const T* predicted = prediction + r * pattern.cols;
      const Span row = pattern.row(r);
      unobserved += pattern.cols - row.size();
      against_zero(predicted, everywhere ? pattern.cols : 0, loss,
                   [&](int64_t, int count, auto term) RP_INLINE { all_cells.add(first_lanes<T>(term.value, count)); });
      for (int64_t p = row.begin; p < row.end; p += kLanes<T>) {
        const int count = lanes_before<T>(p, row.end);
        const Vec<T> x = gather(predicted, pattern.indices + p, count), w = entry_weights(target.weights, p, count);
        stored.add(w * loss(x, load(target.values + p, count)).value);
        weight.add(w);
        if (everywhere) stored_cells.add(first_lanes<T>(loss(x, Vec<T>{}).value, count));
      }
    }
    return LossSum{stored.total() + unobserved_weight * (all_cells.total() - stored_cells.total()),
                   weight.total() + unobserved_weight * unobserved};
  }));
}

// Each row is filled as if nothing were stored, then its stored entries are overwritten while it is in the cache.
template <class T>
void masked_loss_backward(Context&, const T* prediction, Target<T> target, Loss loss, double unobserved_weight,
                          const T* upstream, const T* factor, T* grad) {
  const Pattern& pattern = target.pattern;
  const T scale = *upstream * *factor, unobserved_scale = scale * unobserved_weight;
  const int64_t grain = grain_for(16 * pattern.mean_row_size() + pattern.cols);
  parallel_ranges(pattern.rows, grain, [&](int64_t begin, int64_t end) {
    for (int64_t r = begin; r < end; ++r) {
      const T* predicted = prediction + r * pattern.cols;
      T* slopes = grad + r * pattern.cols;
      if (unobserved_weight == 0) {
        std::fill_n(slopes, pattern.cols, T(0));
      } else {
        against_zero(predicted, pattern.cols, loss, [=](int64_t col, int count, auto term) RP_INLINE {
          store(slopes + col, unobserved_scale * term.slope, count);
        });
      }
      const Span row = pattern.row(r);
      for (int64_t p = row.begin; p < row.end; p += kLanes<T>) {
        const int count = lanes_before<T>(p, row.end);
        const Vec<T> slope = scale * entry_weights(target.weights, p, count) *
                             loss(gather(predicted, pattern.indices + p, count), load(target.values + p, count)).slope;
        for (int lane = 0; lane < count; ++lane) slopes[pattern.indices[p + lane]] = slope[lane];
      }
    }
  });
}

RP_INSTANTIATE(masked_loss);
RP_INSTANTIATE(masked_loss_backward);

}  // namespace recproof

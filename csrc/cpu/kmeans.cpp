#include "core/kmeans.h"

#include <bit>
#include <numeric>

#include "cpu/center_panels.h"

namespace recproof {
namespace {

std::vector<int32_t> numbers(int64_t first, int64_t count) {
  std::vector<int32_t> all(count);
  std::iota(all.begin(), all.end(), first);
  return all;
}

template <class T>
double squared_norm(const T* values, int64_t count) {
  WideSum sum;
  for (int64_t p = 0; p < count; p += kLanes<T>) {
    for (const Vec<double> x : widen(load(values + p, lanes_before<T>(p, count)))) sum.add(x * x);
  }
  return sum.total();
}

template <class T>
class Run : Clustering<T> {
  using Base = Clustering<T>;
  using Base::center_norms, Base::centers, Base::changed, Base::labels, Base::matrix, Base::nearest, Base::row_norms,
      Base::sizes, Base::summed, Base::sums, Base::values;

 public:
  Run(Context& context, const Base& state)
      : Base(state),
        k_(state.settings.clusters),
        rows_(numbers(0, matrix.rows)),
        found_(matrix.rows),
        all_(context, k_, matrix.cols),
        recent_(context, std::max<int64_t>(k_, kMostDraws), matrix.cols) {
    all_.hold(numbers(0, k_));
    std::fill_n(changed, k_, 0), std::fill_n(sizes, k_, 0);
    parallel_ranges(matrix.rows, grain_in(*this, matrix.mean_row_size() + 8), [&](int64_t begin, int64_t end) {
      for (int64_t r = begin; r < end; ++r) {
        this->start_row(r, squared_norm(values + matrix.row(r).begin, matrix.row(r).size()));
      }
    });
  }

  void start_from(const T* start) {
    parallel_ranges(k_, grain_in(*this, matrix.cols), [&](int64_t begin, int64_t end) {
      for (int64_t c = begin; c < end; ++c) {
        std::copy_n(start + c * matrix.cols, matrix.cols, centers + c * matrix.cols);
        center_norms[c] = squared_norm(start + c * matrix.cols, matrix.cols);
      }
    });
    std::fill_n(changed, k_, 1);
    assign(numbers(0, k_));
  }

  void seed() {
    for (int64_t chosen = 0; chosen < k_;) {
      const std::vector<int32_t> kept = draw_round(chosen);
      recent_.hold(numbers(chosen, kept.size()));
      recent_.write_rows(*this, kept);
      recent_.search(*this, rows_, found_.data());
      for (const int32_t r : rows_) nearest[r].merge(found_[r]);
      for (const int32_t r : kept) {
        T* center = centers + chosen * matrix.cols;
        std::fill_n(center, matrix.cols, T(0));
        for (int64_t p = matrix.row(r).begin; p < matrix.row(r).end; ++p) center[matrix.indices[p]] = values[p];
        center_norms[chosen++] = row_norms[r];
      }
    }
    label();
  }

  void iterate() {
    // The norm of a row is at least its largest value.
    const SumScale fixed(std::sqrt(*std::max_element(row_norms, row_norms + matrix.rows)), matrix.rows);
    for (int64_t step = 0; step < this->settings.max_iter; ++step) {
      refill_empty();
      const std::vector<int32_t> moved = update(fixed, step == 0);
      if (moved.empty()) return;
      assign(moved);
    }
  }

  double inertia() const {
    return parallel_sum(matrix.rows, grain_for(4 * matrix.mean_row_size() + 8), [&](int64_t begin, int64_t end) {
      double total = 0;
      for (int64_t r = begin; r < end; ++r) {
        const T* center = centers + labels[r] * matrix.cols;
        const auto term = [&](int64_t p) { return static_cast<double>(values[p]) * center[matrix.indices[p]]; };
        double even = 0, odd = 0;
        auto [p, last] = matrix.row(r);
        for (; p + 1 < last; p += 2) even += term(p), odd += term(p + 1);
        total += this->residual(r, even + odd + (p < last ? term(p) : 0));
      }
      return total;
    });
  }

 private:
  // The rows that a round of k-means++ makes centers.
  std::vector<int32_t> draw_round(int64_t chosen) {
    double through[kDrawParts];
    for (int part = 0; part < kDrawParts; ++part) through[part] = this->part_weight(part);
    std::partial_sum(through, through + kDrawParts, through);
    const int count = this->draw_count(chosen);
    Draw draws[kMostDraws];
    std::vector<int32_t> drawn(count), kept;
    for (int j = 0; j < count; ++j) drawn[j] = (draws[j] = this->draw(chosen, j, through)).row;

    recent_.hold(numbers(0, count));
    recent_.write_rows(*this, drawn);
    uint64_t rejected_by[kMostDraws] = {};
    for (int j = 1; j < count; ++j) {
      const Span row = matrix.row(drawn[j]);
      T dots[kMostDraws];
      for (int first = 0; first < j; first += CenterPanels<T>::kWidth) {
        weighted_rows(matrix.indices + row.begin, values + row.begin, row.size(), recent_.panel(first),
                      recent_.width(first), false, dots + first);
      }
      for (int i = 0; i < j; ++i) rejected_by[j] |= uint64_t{this->rejects(draws[i], draws[j], dots[i])} << i;
    }
    for (uint64_t bits = this->kept_draws(chosen, rejected_by); bits; bits &= bits - 1) {
      kept.push_back(drawn[std::countr_zero(bits)]);
    }
    return kept;
  }

  // Finds each row's nearest center after these have changed.
  void assign(const std::vector<int32_t>& moved) {
    all_.write_centers(*this, [&](int32_t cluster) { return changed[cluster]; });
    if (this->few(moved.size(), kLanes<T>)) {
      recent_.hold(moved);
      recent_.write_centers(*this, [](int32_t) { return true; });
      recent_.search(*this, rows_, found_.data());
      std::vector<int32_t> doubtful;
      for (const int32_t r : rows_) {
        if (!this->settle(r, found_[r])) doubtful.push_back(r);
        nearest[r] = found_[r];
      }
      all_.search(*this, doubtful, found_.data());
      for (size_t i = 0; i < doubtful.size(); ++i) nearest[doubtful[i]] = found_[i];
    } else {
      all_.search(*this, rows_, nearest);
    }
    label();
  }

  void label() {
    for (int64_t r = 0, rows = matrix.rows; r < rows; ++r) {
      if (labels[r] == nearest[r].cluster) continue;
      if (labels[r] >= 0) --sizes[labels[r]];
      ++sizes[labels[r] = nearest[r].cluster];
    }
  }

  void refill_empty() {
    if (std::find(sizes, sizes + k_, 0) == sizes + k_) return;
    std::vector<std::pair<double, int32_t>> heap;
    for (const int32_t r : rows_) heap.emplace_back(this->distance(r), -r);
    std::make_heap(heap.begin(), heap.end());
    for (int64_t c = 0; c < k_; ++c) {
      for (; sizes[c] == 0; heap.pop_back()) {
        std::pop_heap(heap.begin(), heap.end());
        if (this->spare_distance(-heap.back().second) >= 0) this->refill(c, -heap.back().second);
      }
    }
  }

  // Brings the sums and centers in line with the labels, and returns the clusters that changed.
  std::vector<int32_t> update(const SumScale& fixed, bool first) {
    std::vector<std::vector<int32_t>> moves(k_);  // a row that enters, or the complement of one that leaves
    for (const int32_t r : rows_) {
      if (labels[r] == summed[r]) continue;
      if (!first) moves[summed[r]].push_back(~r);
      moves[summed[r] = labels[r]].push_back(r);
    }
    std::vector<int32_t> moved;
    for (int64_t c = 0; c < k_; ++c) {
      if ((changed[c] = !moves[c].empty())) moved.push_back(c);
    }
    const int64_t grain = grain_in(*this, 4 * matrix.cols + (first ? matrix.nnz / k_ : 0));
    parallel_ranges(moved.size(), grain, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) recenter(moved[i], moves[moved[i]], fixed, first);
    });
    return moved;
  }

  void recenter(int32_t c, const std::vector<int32_t>& moves, const SumScale fixed, bool first) {
    const int64_t cols = matrix.cols;
    const int32_t size = sizes[c];
    int64_t* sum = sums + c * cols;
    if (first) std::fill_n(sum, cols, 0);
    for (const int32_t move : moves) {
      const T sign = move < 0 ? -1 : 1;
      for (auto [p, end] = matrix.row(move < 0 ? ~move : move); p < end; ++p) {
        // Unsigned, so that the sum may wrap where the rows' norms have overflowed.
        sum[matrix.indices[p]] += static_cast<uint64_t>(fixed.of(sign * values[p]));
      }
    }
    T* center = centers + c * cols;
    for (int64_t col = 0; col < cols; ++col) center[col] = fixed.mean<T>(sum[col], size);
    center_norms[c] = squared_norm(center, cols);
  }

  const int64_t k_;
  const std::vector<int32_t> rows_;
  std::vector<Nearest<T>> found_;
  CenterPanels<T> all_, recent_;
};

}  // namespace

template <class T>
void kmeans(Context& context, Pattern matrix, const T* values, const T* start, KMeansSettings settings, int64_t* labels,
            T* centers, double* inertia) {
  Run<T> run(context, {context, matrix, values, settings, labels, centers});
  start ? run.start_from(start) : run.seed();
  run.iterate();
  *inertia = run.inertia();
}

RP_INSTANTIATE(kmeans);

}  // namespace recproof

// Centers are scored from panels: transposed copies of a few vectors' worth of them, so that each stored rating
// multiplies one contiguous row, and a panel stays in cache while all the ratings pass.
#include "core/kmeans.h"

#include <bit>
#include <numeric>

#include "cpu/parallel.h"
#include "cpu/rows.h"

namespace recproof {
namespace {

// A small run stays on one thread: passing its centers between cores at every step costs more than sharing saves.
template <class T>
int64_t grain_in(const Clustering<T>& state, int64_t cost) {
  const int64_t k = state.settings.clusters;
  const int64_t step = (state.matrix.nnz + state.matrix.rows) * ceil_div(k, kLanes<T>) + k * state.matrix.cols;
  return step < 1 << 20 ? INT32_MAX : grain_for(cost);
}

template <class T>
class Panels {
 public:
  // Up to this width weighted_rows adds in one order, so a center's score does not depend on its slot.
  static constexpr int L = kLanes<T>, kWidth = 4 * L;

  Panels(Context& context, int64_t capacity, int64_t cols) : cols_(cols) {
    const auto memory = reinterpret_cast<uintptr_t>(context.scratch<T>(ceil_div(capacity, L) * L * cols + L));
    memory_ = reinterpret_cast<T*>(ceil_div(memory, sizeof(Vec<T>)) * sizeof(Vec<T>));
  }

  // Gives these clusters, in ascending order, a slot each. Their contents are still to be written.
  void hold(const std::vector<int32_t>& clusters) {
    clusters_ = clusters;
    norms_.assign(ceil_div(clusters.size(), L) * L, INFINITY);
  }

  int64_t slots() const { return norms_.size(); }
  // Of the panel that starts at slot `first`.
  int width(int64_t first) const { return std::min<int64_t>(kWidth, slots() - first); }
  const T* panel(int64_t first) const { return memory_ + first * cols_; }

  // Fills the slots, in order, with rows of the matrix.
  void write_rows(const Clustering<T>& state, const std::vector<int32_t>& rows) {
    std::fill_n(memory_, slots() * cols_, T(0));
    for (size_t slot = 0; slot < rows.size(); ++slot) {
      const Span row = state.matrix.row(rows[slot]);
      const auto [to, stride] = column(slot);
      for (int64_t p = row.begin; p < row.end; ++p) to[state.matrix.indices[p] * stride] = state.values[p];
      norms_[slot] = state.row_norms[rows[slot]];
    }
  }

  // Copies the clusters' centers, L slots at a time, where `stale` says that one of those needs it.
  template <class Stale>
  void write_centers(const Clustering<T>& state, Stale stale) {
    const int64_t count = clusters_.size();
    parallel_ranges(slots() / L, grain_in(state, L * cols_), [&](int64_t begin, int64_t end) {
      for (int64_t first = begin * L; first < end * L; first += L) {
        const int held = lanes_before<T>(first, count);
        if (std::none_of(&clusters_[first], &clusters_[first] + held, stale)) continue;
        const T* from[L];
        for (int lane = 0; lane < L; ++lane) {
          const int64_t cluster = clusters_[first + std::min(lane, held - 1)];
          from[lane] = state.centers + cluster * cols_;
          if (lane < held) norms_[first + lane] = state.center_norms[cluster];
        }
        const auto [to, stride] = column(first);
        for (int64_t col = 0; col < cols_; col += L) {
          const int size = lanes_before<T>(col, cols_);
          Vec<T> tile[L];
          RP_UNROLL
          for (int lane = 0; lane < L; ++lane) tile[lane] = load(from[lane] + col, size);
          transpose(tile);
          RP_UNROLL
          for (int lane = 0; lane < L; ++lane) {
            if (lane < size) store(to + (col + lane) * stride, tile[lane]);
          }
        }
      }
    });
  }

  // found[i] = the nearest of these centers to rows[i].
  void search(const Clustering<T>& state, const std::vector<int32_t>& rows, Nearest<T>* found) const {
    const Pattern& matrix = state.matrix;
    const int64_t count = rows.size(), grain = grain_in(state, L * (4 * matrix.mean_row_size() + 16));
    std::vector<Batch> batches(ceil_div(count, L));
    for (int64_t first = 0; first < slots(); first += kWidth) {
      parallel_ranges(batches.size(), grain, [&](int64_t begin, int64_t end) {
        alignas(Vec<T>) T dots[L][kWidth] = {};
        for (int64_t batch = begin; batch < end; ++batch) {
          for (int lane = 0; lane < lanes_before<T>(batch * L, count); ++lane) {
            const Span row = matrix.row(rows[batch * L + lane]);
            weighted_rows(matrix.indices + row.begin, state.values + row.begin, row.size(), panel(first), width(first),
                          false, dots[lane]);
          }
          batches[batch] = compared(batches[batch], first, dots);
        }
      });
    }
    for (int64_t i = 0; i < count; ++i) {
      const Batch& batch = batches[i / L];
      found[i] = {batch.score[i % L], batch.bound[i % L], clusters_[batch.slot[i % L]]};
    }
  }

 private:
  // A Nearest for a row in each lane.
  struct Batch {
    Vec<T> score = splat<Vec<T>>(INFINITY), bound = score;
    Whole<T> slot{};
  };

  std::pair<T*, int64_t> column(int64_t slot) const {
    const int64_t first = slot / kWidth * kWidth;
    return {memory_ + first * cols_ + slot - first, width(first)};
  }

  // Takes in a panel, given the rows' products with its centers.
  Batch compared(Batch batch, int64_t first, const T (&dots)[L][kWidth]) const {
    for (int offset = 0; offset < width(first); offset += L) {
      Vec<T> tile[L];
      RP_UNROLL
      for (int lane = 0; lane < L; ++lane) {
        tile[lane] = center_score(load(&norms_[first + offset]), load(dots[lane] + offset));
      }
      transpose(tile);
      Whole<T> slot = Whole<T>{} + static_cast<int32_t>(first + offset);
      RP_UNROLL
      for (int center = 0; center < L; ++center, slot += 1) {
        batch.slot = tile[center] < batch.score ? slot : batch.slot;
        batch.bound = lesser(batch.bound, greater(batch.score, tile[center]));
        batch.score = lesser(batch.score, tile[center]);
      }
    }
    return batch;
  }

  int64_t cols_;
  T* memory_;
  std::vector<int32_t> clusters_;
  std::vector<T> norms_;
};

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
    std::fill_n(changed, k_, 0);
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
      for (int first = 0; first < j; first += Panels<T>::kWidth) {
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
    std::fill_n(sizes, k_, 0);
    for (const int32_t r : rows_) ++sizes[labels[r] = nearest[r].cluster];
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
    const int64_t cols = matrix.cols;
    parallel_ranges(moved.size(), grain_in(*this, 4 * cols + (first ? matrix.nnz / k_ : 0)),
                    [&](int64_t begin, int64_t end) {
                      const SumScale point = fixed;
                      for (int64_t i = begin; i < end; ++i) {
                        const int32_t c = moved[i], size = sizes[c];
                        int64_t* sum = sums + c * cols;
                        if (first) std::fill_n(sum, cols, 0);
                        for (const int32_t move : moves[c]) {
                          const Span row = matrix.row(move < 0 ? ~move : move);
                          const T sign = move < 0 ? -1 : 1;
                          for (int64_t p = row.begin; p < row.end; ++p)
                            sum[matrix.indices[p]] += point.of(sign * values[p]);
                        }
                        T* center = centers + c * cols;
                        for (int64_t col = 0; col < cols; ++col) center[col] = point.mean<T>(sum[col], size);
                        center_norms[c] = squared_norm(center, cols);
                      }
                    });
    return moved;
  }

  const int64_t k_;
  const std::vector<int32_t> rows_;
  std::vector<Nearest<T>> found_;
  Panels<T> all_, recent_;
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

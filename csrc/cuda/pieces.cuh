// Divides the entries of a matrix, or of a minibatch of its rows, into tasks of about one size, however skewed the
// rows.
//
// The rows are laid end to end and cut at every multiple of a power of two. A row's head runs up to the second cut that
// it meets, and the pieces after that are its tails. Sums over a row add its head and its tails in a fixed order.
#pragma once

#include "cuda/launch.cuh"

namespace recproof {

struct Task {
  int64_t row;  // -1 if there is nothing to do
  Span span;
};

struct Pieces {
  Pattern matrix;
  const int64_t* starts;  // of the rows, end to end
  int32_t* owners;        // by piece: the row whose first tail it is, or -1. `take` writes them.
  int64_t count;
  int least;

  // At most `most` pieces of at least 2^least entries. Only the device knows a minibatch's size, so it lengthens them.
  Pieces(Context& context, const Pattern& matrix, int least, int64_t most);

  // The pieces come first, then each row's head.
  RP_HD int64_t tasks() const { return count + matrix.rows; }

  RP_DEVICE int exponent() const {
    int exponent = least;
    while (matrix.picks && starts[matrix.rows] > count << exponent) ++exponent;
    return exponent;
  }
  // The numbers of a row's tails; none if the span is empty or reversed.
  RP_DEVICE Span tails(int64_t row, int exponent) const {
    return {((starts[row] - 1) >> exponent) + 2, ((starts[row + 1] - 1) >> exponent) + 1};
  }

  RP_DEVICE Task take(int64_t task) const {
    if (task >= tasks()) return {-1, {}};
    if (count == 0) return {task, matrix.row(task)};
    const int shift = exponent();
    const int64_t row = task < count ? lower_bound(starts, 1, matrix.rows, (task << shift) + 1) - 1 : task - count;
    const Span whole = matrix.row(row), own = tails(row, shift);
    const auto cut = [&](int64_t piece) { return lesser(whole.end, whole.begin + (piece << shift) - starts[row]); };
    if (task >= count) return {row, {whole.begin, cut(own.begin)}};
    owners[task] = task == own.begin && task < own.end ? row : -1;
    if (task < own.begin || task >= own.end) return {-1, {}};
    return {row, {cut(task), cut(task + 1)}};
  }

  // Where a task puts its sum: its piece's row of `tails`, or its own row of `out`.
  template <class T>
  RP_DEVICE T* sum_of(int64_t task, T* tails, T* out, int64_t width) const {
    return task < count ? tails + task * width : out + (task - count) * width;
  }
};

// Adds each row's tails (pieces x width) to its row of `out`, once every task has been taken.
template <class T>
void add_tails(Context& context, const Pieces& pieces, const T* tails, int64_t width, T* out);

}  // namespace recproof

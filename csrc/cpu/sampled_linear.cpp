#include "core/sampled_linear.h"

#include "cpu/parallel.h"
#include "cpu/rows.h"

namespace recproof {

namespace {

// The entries start in row r.
template <class T, int N>
[[gnu::noinline]] void add_products(Strip<T, N> strip, const Linear<T> layer, const Pattern& pattern, int64_t r,
                                    Span entries, Vec<T>* sums) {
  const T *hidden = layer.hidden + strip.col, *weight = layer.weight + strip.col;
  const int32_t* cols = pattern.indices;
  const bool far = needs_prefetch<T>(pattern.cols, layer.width) && entries.end + kAhead <= pattern.nnz;
  for (int64_t p = entries.begin; p < entries.end; ++r) {
    const Held own(strip, hidden + r * layer.width);
    strip.prefetch(hidden + std::min(r + kAhead, pattern.rows - 1) * layer.width);
    for (const int64_t stop = std::min(entries.end, pattern.indptr[r + 1]); p < stop; ++p, ++sums) {
      if (far) strip.prefetch(weight + cols[p + kAhead] * layer.width);
      own.add_product(weight + cols[p] * layer.width, *sums);
    }
  }
}

}  // namespace

// Tasks are equal runs of entries, however the rows divide them.
template <class T>
void sampled_linear(Context&, Linear<T> layer, Pattern pattern, T* out) {
  parallel_ranges(pattern.nnz, grain_for(layer.width / 2 + 8), [&](int64_t begin, int64_t end) {
    int64_t r = pattern.row_of(begin);
    dots_by_strips(begin, end, layer.width, out, [&](auto strip, Span entries, Vec<T>* sums) {
      while (pattern.indptr[r + 1] <= entries.begin) ++r;
      for (int64_t p = entries.end; p < entries.end + entries.size(); p += kLineBytes / 4)
        __builtin_prefetch(pattern.indices + p);
      add_products(strip, layer, pattern, r, entries, sums);
    });
    if (layer.bias) {
      for (int64_t p = begin; p < end; ++p) out[p] += layer.bias[pattern.indices[p]];
    }
  });
}

RP_INSTANTIATE(sampled_linear);

}  // namespace recproof

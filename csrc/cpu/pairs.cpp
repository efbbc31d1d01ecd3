#include "core/pairs.h"

#include "cpu/rows.h"
#include "cpu/scatter.h"

namespace recproof {
namespace {

template <class T, int N>
[[gnu::noinline]] void add_products(Strip<T, N> strip, const int32_t* rows, const int32_t* cols, int count,
                                    const T* left, const T* right, int64_t width, bool far, Vec<T>* sums) {
  for (int e = 0; e < count; ++e) {
    if (far) strip.prefetch(left + rows[e + kAhead] * width), strip.prefetch(right + cols[e + kAhead] * width);
    Held(strip, left + rows[e] * width).add_product(right + cols[e] * width, sums[e]);
  }
}

}  // namespace

template <class T>
void pair_dots(Context&, Pairs pairs, const T* left, const T* right, int64_t width, T* out) {
  const bool far = needs_prefetch<T>(std::max(pairs.row_limit, pairs.col_limit), width);
  parallel_ranges(pairs.count, std::min<int64_t>(4096, grain_for(width / 2 + 8)), [=](int64_t begin, int64_t end) {
    pairs.check(begin, end);
    dots_by_strips(begin, end, width, out, [&](auto strip, Span own, Vec<T>* sums) {
      add_products(strip, pairs.rows + own.begin, pairs.cols + own.begin, own.size(), left + strip.col,
                   right + strip.col, width, far && own.end + kAhead <= end, sums);
    });
  });
}

template <class T>
void pair_spmm(Context& context, Pairs pairs, const T* values, const T* dense, int64_t width, T* out) {
  pairs.check(0, pairs.count);
  const auto cols = [&](int64_t first, int, int32_t*) { return pairs.cols + first; };
  scatter_rows<T>(context, {pairs.rows, values, dense, pairs.count, pairs.col_limit, width, false}, cols,
                  pairs.row_limit, out);
}

RP_INSTANTIATE(pair_dots);
RP_INSTANTIATE(pair_spmm);

}  // namespace recproof

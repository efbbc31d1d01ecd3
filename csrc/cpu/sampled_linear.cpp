#include "core/sampled_linear.h"

#include "cpu/parallel.h"
#include "cpu/rows.h"

namespace recproof {

// Tasks are equal runs of entries, however the rows divide them.
template <class T>
void sampled_linear(Context&, Linear<T> layer, Pattern pattern, T* out) {
  parallel_ranges(pattern.nnz, grain_for(layer.width / 2 + 8), [&](int64_t begin, int64_t end) {
    for (int64_t r = pattern.row_of(begin), p = begin; p < end; ++r) {
      const int64_t stop = std::min(end, pattern.indptr[r + 1]);
      row_dots(pattern.indices + p, stop - p, layer.weight, layer.hidden + r * layer.width, layer.width, out + p);
      p = stop;
    }
    if (layer.bias) {
      for (int64_t p = begin; p < end; ++p) out[p] += layer.bias[pattern.indices[p]];
    }
  });
}

RP_INSTANTIATE(sampled_linear);

}  // namespace recproof

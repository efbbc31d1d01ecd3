#include "core/narrow.h"

#include "cpu/parallel.h"

namespace recproof {

void narrow(Context&, const int64_t* wide, int64_t count, int32_t* out) {
  parallel_ranges(count, grain_for(1), [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) out[i] = lesser<int64_t>(greater<int64_t>(wide[i], -1), INT32_MAX);
  });
}

}  // namespace recproof

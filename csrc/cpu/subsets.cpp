#include "core/subsets.h"

#include "cpu/parallel.h"

namespace recproof {

void settle_subsets(Context&, const int64_t* offsets, int64_t subsets, const int64_t* last, int64_t limit,
                    int64_t* draws) {
  std::vector<uint8_t> held(limit);
  for (int64_t s = 0; s < subsets; ++s) {
    check_interrupt();
    for (int64_t n = offsets[s]; n < offsets[s + 1]; ++n) held[draws[n] = held[draws[n]] ? last[n] : draws[n]] = 1;
    for (int64_t n = offsets[s]; n < offsets[s + 1]; ++n) held[draws[n]] = 0;
  }
}

}  // namespace recproof

// DST-AttentiveGAN's Eq. 2-7: c = p v + v a + p a - 2 p v a, from an item's popularity p, its min-max scaled rating
// variance v and the user's min-max scaled activity a.
//
// An item's moments are summed in fixed point. Integer sums are the same in any order, so threads and atomics need no
// order, and the usual rating steps are exact.
#pragma once

#include <cmath>

#include "core/common.h"

namespace recproof {

// Maps [low, high] onto [0, 1], and everything to 0 when the two are equal.
struct MinMax {
  double low, high;

  RP_HD double operator()(double x) const { return high > low ? (x - low) / (high - low) : 0; }
};

struct FixedPoint {
  double low, scale;

  // The largest power of two for which `rows` squares still fit in 63 bits.
  RP_HD FixedPoint(MinMax values, int64_t rows) : low(values.low) {
    const int bits = (61 - ilogb(static_cast<double>(greater<int64_t>(rows, 2)))) / 2;
    scale = values.high > values.low ? scalbn(1.0, bits - 1 - ilogb(values.high - values.low)) : 0;
  }
  // Values that nobody checked may be NaN, which becomes 0 and cannot overflow the sums.
  RP_HD int32_t operator()(float value) const {
    return static_cast<int32_t>(greater(0.0, (value - low) * scale + 0.5));
  }
};

struct Moments {
  int64_t count, sum, squares, padding;  // one 32-byte sector on a GPU

  // In fixed-point units. Centering on a whole number first keeps the subtraction exact, so that rounding to single
  // precision makes equal variances equal.
  RP_HD float variance() const {
    if (count == 0) return 0;
    const int64_t center = sum / count, rest = sum - center * count;
    const double mean = static_cast<double>(rest) / count;
    return static_cast<double>(squares - center * (sum + rest)) / count - mean * mean;
  }
};

// An item's part of Eq. 7, which is linear in the user's activity.
struct alignas(8) ItemTerms {
  float base, slope;

  static RP_HD ItemTerms of(int64_t raters, float variance, int64_t users, MinMax variances, bool invert) {
    const double p = static_cast<double>(raters) / greater<int64_t>(users, 1), scaled = variances(variance);
    const double v = invert ? 1 - scaled : scaled;
    return {static_cast<float>(p * v), static_cast<float>(p + v - 2 * p * v)};
  }
  RP_HD float confidence(float activity) const { return base + slope * activity; }
};

RP_HD Pattern without_picks(Pattern matrix) {
  matrix.picks = nullptr;
  matrix.rows = matrix.stored_rows;
  return matrix;
}

// Writes a value per stored entry or, with `dense`, rows x cols. The statistics cover all stored rows.
void dst_confidence(Context& context, Pattern ratings, const float* values, bool invert_variance, bool dense,
                    float* out);

}  // namespace recproof

// Dempster's and Yager's rules on the frame {reliable, noisy}. Masses are sources x count, results kResults x count.
#pragma once

#include "core/math.h"

namespace recproof {

enum class Rule : int32_t { kDempster, kYager };
enum Result { kReliable, kNoisy, kEither, kConfidence, kConflict, kResults };

// The conjunction of the sources so far. Each step only adds and multiplies masses, so nothing cancels.
template <class F>
struct Belief {
  F reliable{}, noisy{}, either = splat<F>(1), conflict{};

  // Masses that are negative, or sum to more than 1 beyond rounding, make every result NaN.
  RP_HD void add(F r, F n) {
    const F rest = 1 - r - n, least = lesser_lanes(lesser_lanes(r, n), rest + Scalar<F>(1e-6));
    const F u = (rest < 0 ? F{} : rest) + (least >= 0 ? F{} : splat<F>(NAN));
    conflict += reliable * n + noisy * r + 0 * u;
    reliable = reliable * (r + u) + either * r;
    noisy = noisy * (n + u) + either * n;
    either *= u;
  }

  RP_HD void finish(Rule rule, F (&out)[kResults]) const {
    const F scale = rule == Rule::kYager ? splat<F>(1) : normalizer();
    out[kReliable] = reliable * scale;
    out[kNoisy] = noisy * scale;
    out[kEither] = rule == Rule::kYager ? either + conflict : scale == 0 ? splat<F>(1) : either * scale;
    out[kConfidence] = out[kReliable] + out[kEither] / 2;
    out[kConflict] = conflict;
  }

  // The slopes in the three products of (1 - n), (1 - r) and (1 - r - n) over the sources, which are reliable + either,
  // noisy + either, and either.
  RP_HD void product_slopes(Rule rule, const F (&upstream)[kResults], F (&slopes)[3]) const {
    F for_reliable = upstream[kReliable] + upstream[kConfidence], for_noisy = upstream[kNoisy];
    F for_either = upstream[kEither] + upstream[kConfidence] / 2, for_all = -upstream[kConflict];
    if (rule == Rule::kYager) {
      for_all -= for_either;
    } else {
      const F scale = normalizer();
      for_reliable *= scale, for_noisy *= scale, for_either *= scale;
      for_all -= (for_reliable * reliable + for_noisy * noisy + for_either * either) * scale;
    }
    slopes[0] = for_reliable + for_all;
    slopes[1] = for_noisy + for_all;
    slopes[2] = for_either + for_all - slopes[0] - slopes[1];
  }

 private:
  static RP_HD F lesser_lanes(F a, F b) { return a < b ? a : b; }
  // 1 / (1 - conflict), and 0 under total conflict.
  RP_HD F normalizer() const {
    const F agreed = reliable + noisy + either;
    return agreed < Scalar<F>(1e-12) ? F{} : 1 / agreed;
  }
};

// The gradients of one position, or one vector of them. read(array, row) and write(array, row, value) reach it.
template <class F, class T, class Read, class Write>
RP_HD void evidence_gradients(const T* reliable, const T* noisy, int64_t sources, Rule rule, const T* upstream,
                              T* reliable_grad, T* noisy_grad, Read read, Write write) {
  Belief<F> all;
  for (int64_t s = 0; s < sources; ++s) all.add(read(reliable, s), read(noisy, s));
  F given[kResults], slopes[3];
  for (int result = 0; result < kResults; ++result) given[result] = read(upstream, result);
  all.product_slopes(rule, given, slopes);
  for (int64_t left_out = 0; left_out < sources; ++left_out) {
    Belief<F> others;
    for (int64_t s = 0; s < sources; ++s) {
      if (s != left_out) others.add(read(reliable, s), read(noisy, s));
    }
    write(reliable_grad, left_out, -slopes[1] * (others.noisy + others.either) - slopes[2] * others.either);
    write(noisy_grad, left_out, -slopes[0] * (others.reliable + others.either) - slopes[2] * others.either);
  }
}

// The CPU throws std::invalid_argument on bad masses. A GPU cannot without making the host wait, and leaves NaN.
template <class T>
void combine_evidence(Context& context, const T* reliable, const T* noisy, int64_t sources, int64_t count, Rule rule,
                      T* out);

template <class T>
void combine_evidence_backward(Context& context, const T* reliable, const T* noisy, int64_t sources, int64_t count,
                               Rule rule, const T* upstream, T* reliable_grad, T* noisy_grad);

}  // namespace recproof

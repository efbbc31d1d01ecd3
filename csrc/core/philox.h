// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, SC 2011): four random words as a function of a counter and a key.
#pragma once

#include "core/math.h"

namespace recproof {

// Replaces N counters by their random words, in each lane of F. Their rounds alternate, because each round waits for
// the one before it.
template <class F, int N>
RP_HD void philox_each(typename Lanes<F>::Bits (*counters)[4], uint64_t key) {
  uint32_t key0 = static_cast<uint32_t>(key), key1 = static_cast<uint32_t>(key >> 32);
  RP_UNROLL
  for (int round = 0; round < 10; ++round) {
    RP_UNROLL
    for (int n = 0; n < N; ++n) {
      typename Lanes<F>::Bits *words = counters[n], high0, low0, high1, low1;
      Lanes<F>::multiply_wide(words[0], 0xD2511F53u, high0, low0);
      Lanes<F>::multiply_wide(words[2], 0xCD9E8D57u, high1, low1);
      words[0] = high1 ^ words[1] ^ key0;
      words[1] = low1;
      words[2] = high0 ^ words[3] ^ key1;
      words[3] = low0;
    }
    key0 += 0x9E3779B9u;
    key1 += 0xBB67AE85u;
  }
}

template <class F>
RP_HD void philox(typename Lanes<F>::Bits (&words)[4], uint64_t key) {
  philox_each<F, 1>(&words, key);
}

}  // namespace recproof

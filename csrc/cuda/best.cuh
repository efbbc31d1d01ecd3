// The best k of a stream of candidates, kept by one warp as a sorted list in memory.
#pragma once

#include "core/top_k.h"
#include "cuda/reduce.cuh"

namespace recproof {

// Every lane gets the best of the lanes' candidates, none of which is NaN.
template <class T>
RP_DEVICE Candidate<T> warp_best(Candidate<T> own) {
  T top = own.score;
  if constexpr (std::is_same_v<T, float>) {
    // Flipping the low bits of negative floats orders them all as integers; adding 0 turns -0 into 0.
    const auto ordered = [](int bits) { return bits ^ (bits >> 31 & 0x7fffffff); };
    top = __int_as_float(ordered(__reduce_max_sync(kWarpMask, ordered(__float_as_int(top + 0.f)))));
  } else {
    for (int step = 16; step > 0; step /= 2) top = greater(top, __shfl_xor_sync(kWarpMask, top, step));
  }
  return {top, __reduce_min_sync(kWarpMask, own.score == top ? own.index : INT32_MAX)};
}

// A row of a Ranking. Place p is only ever touched by lane p % 32, so the list needs no fence.
template <class T>
struct WarpList {
  int64_t* indices;
  T* scores;
  int k;

  RP_DEVICE WarpList(const Ranking<T>& out, int64_t row)
      : indices(out.indices + row * out.k), scores(out.scores + row * out.k), k(out.k) {}

  RP_DEVICE Candidate<T> get(int place) const {
    return place < k ? Candidate<T>{scores[place], static_cast<int32_t>(indices[place])} : Candidate<T>::none();
  }
  RP_DEVICE void set(int place, Candidate<T> candidate) const {
    if (place < k) scores[place] = candidate.score, indices[place] = candidate.index;
  }
  RP_DEVICE void clear() const {
    for (int place = lane_id(); place < k; place += 32) set(place, Candidate<T>::none());
  }

  // Takes every score above `threshold`, the list's last, and returns the new one. index_of(n) is the index of this
  // lane's scores[n]; it ascends with n, and from call to call. The best go first, so at most k are inserted.
  template <int N, class IndexOf>
  RP_DEVICE T offer(T (&offered)[N], IndexOf index_of, T threshold) const {
    const int lane = lane_id();
    Candidate<T> head = get(lane);  // the first 32 places stay in registers
    while (true) {
      Candidate<T> own{threshold, -1};
      RP_UNROLL
      for (int n = 0; n < N; ++n) {
        if (offered[n] > own.score) own = {offered[n], index_of(n)};
      }
      Candidate<T> incoming = warp_best(own);
      if (incoming.index < 0) break;
      RP_UNROLL
      for (int n = 0; n < N; ++n) {
        if (index_of(n) == incoming.index) offered[n] = threshold;
      }
      Candidate<T> last = head = insert(head, incoming, k > 32);
      for (int first = 32; first < k; first += 32) set(first + lane, last = insert(get(first + lane), incoming, true));
      threshold = __shfl_sync(kWarpMask, last.score, (k - 1) % 32);
    }
    set(lane, head);
    return threshold;
  }

 private:
  // Inserts into 32 places, one per lane. With `carry`, `incoming` becomes what falls off their end.
  static RP_DEVICE Candidate<T> insert(Candidate<T> own, Candidate<T>& incoming, bool carry) {
    const Candidate<T> above{__shfl_up_sync(kWarpMask, own.score, 1), __shfl_up_sync(kWarpMask, own.index, 1)};
    const Candidate<T> placed = !incoming.beats(own) ? own : lane_id() > 0 && incoming.beats(above) ? above : incoming;
    if (carry) {
      const Candidate<T> last{__shfl_sync(kWarpMask, own.score, 31), __shfl_sync(kWarpMask, own.index, 31)};
      if (incoming.beats(last)) incoming = last;
    }
    return placed;
  }
};

}  // namespace recproof

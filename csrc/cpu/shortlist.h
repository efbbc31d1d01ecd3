// The largest of many distinct 64-bit keys. For k in the tens, appending and cutting back now and then costs a fraction
// of a heap, whose branches the processor cannot predict.
#pragma once

#include <algorithm>

#include "core/common.h"

namespace recproof::knn {

// Moves the largest keys to the front, from `least` to `most` of them with their smallest last, and returns how many.
// There must be at least `least` keys.
inline int64_t select_largest(uint64_t* keys, int64_t count, int64_t least, int64_t most) {
  for (int64_t begin = 0, end = count;;) {
    const int64_t quarter = (end - begin) / 4;
    uint64_t *a = keys + begin + quarter, *b = a + quarter, *c = b + quarter;
    std::swap(*((*a > *b) == (*b > *c) ? b : (*a > *b) == (*a > *c) ? c : a), keys[end - 1]);
    const uint64_t pivot = keys[end - 1];
    int64_t above = begin;
    for (int64_t n = begin; n < end - 1; ++n) {
      const uint64_t key = keys[n];
      keys[n] = keys[above], keys[above] = key;
      above += key > pivot;
    }
    std::swap(keys[above], keys[end - 1]);
    if (above + 1 >= least && above < most) return above + 1;
    above < least ? begin = above + 1 : end = above;
  }
}

class Shortlist {
 public:
  static int64_t capacity(int64_t k) { return 2 * k + 28; }

  Shortlist() = default;
  Shortlist(uint64_t* memory, int64_t k) : keys_(memory), k_(k) {}

  // Only a key above it can still be among the k largest.
  uint64_t bar() const { return bar_; }

  RP_HD void offer(uint64_t key) {
    keys_[count_] = key;
    if ((count_ += key > bar_) < capacity(k_)) return;
    count_ = select_largest(keys_, count_, k_, k_ + k_ / 4);
    bar_ = keys_[count_ - 1];
  }

  void offer_all(const Shortlist& other) {
    for (int64_t n = 0; n < other.count_; ++n) offer(other.keys_[n]);
  }

  // Calls write(place, key) for the k largest, or for all if there are fewer, and returns their number.
  template <class Write>
  int64_t finish(Write write) {
    const int64_t count = count_ > k_ ? select_largest(keys_, count_, k_, k_) : count_;
    const bool many = count > 128;
    if (many) std::sort(keys_, keys_ + count, std::greater{});
    for (int64_t n = 0; n < count; ++n) {
      int64_t place = many ? n : 0;
      for (int64_t other = 0; other < (many ? 0 : count); ++other) place += keys_[other] > keys_[n];
      write(place, keys_[n]);
    }
    return count;
  }

 private:
  uint64_t* keys_;
  int64_t k_, count_ = 0;
  uint64_t bar_ = 0;
};

}  // namespace recproof::knn

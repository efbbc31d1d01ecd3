// An epoch of training pairs: the stored entries dealt into batches, each with columns that its row does not store.
// Every run of `batches` consecutive entries gives one to each batch, starting at a random one, so a batch covers all
// rows evenly and in order. Slots past the last entry start again at the first.
#pragma once

#include "core/philox.h"

namespace recproof {

struct Deal {
  const int64_t* key;  // added to `seed` when not null, so that a seed can live on the device
  int64_t seed;
  int64_t batches, size, negatives;
  int32_t *rows, *cols;  // batches x (1 + negatives) x size

  // A random word for each lane's index. Stream 0 turns the runs, and stream n draws each slot's n-th negative.
  template <class F>
  RP_HD typename Lanes<F>::Bits word(typename Lanes<F>::Bits index, uint32_t stream) const {
    using Bits = typename Lanes<F>::Bits;
    Bits words[4] = {index, Bits{} + stream, Bits{}, Bits{}};
    philox<F>(words, static_cast<uint64_t>(seed) + (key ? *key : 0));
    return words[0];
  }
  // The entry at place `run` of a batch, given that run's word.
  RP_HD int64_t entry(const Pattern& matrix, int64_t batch, int64_t run, uint32_t word) const {
    const int64_t turned = batch + (static_cast<uint64_t>(word) * batches >> 32);
    const int64_t entry = run * batches + (turned < batches ? turned : turned - batches);
    return entry < matrix.nnz ? entry : entry % matrix.nnz;
  }
};

// A uniform choice among the columns that a row does not store, or -1 if it stores them all. It is found by rank and
// not by rejection, so a nearly full row costs no more than another: indices[p] - p columns are missing before entry p.
// The binary search goes a step at a time, so that a CPU can keep many in flight.
struct AbsentColumn {
  const int32_t* indices;
  int32_t left, rank, p;

  static RP_HD AbsentColumn start(const Pattern& matrix, int64_t r, uint32_t word) {
    const int64_t begin = matrix.indptr[r];
    const int32_t stored = matrix.indptr[r + 1] - begin, absent = matrix.cols - stored;
    const int32_t rank = static_cast<uint64_t>(word) * absent >> 32;
    return {matrix.indices + begin, stored, absent ? rank : -1, 0};
  }
  // Halves `left`; at 1 it does nothing.
  RP_HD void step() {
    const int32_t half = left >> 1, probe = p + half;
    p = indices[probe] - probe <= rank ? probe : p;
    left -= half;
  }
  RP_HD int32_t found() const { return rank + p + (indices[p] - p <= rank); }
};

// Overwrites deal.rows and deal.cols. deal.size is the number of entries over deal.batches, rounded up.
void sample_pairs(Context& context, Pattern matrix, Deal deal);

}  // namespace recproof

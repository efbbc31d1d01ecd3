// The best k of a stream of candidates.
#pragma once

#include <algorithm>

#include "core/top_k.h"

namespace recproof {

// A heap in the caller's memory, with the worst kept candidate on top. It starts full of padding, so there is always
// a score to beat.
template <class T>
class Best {
 public:
  Best() = default;
  Best(Candidate<T>* memory, int64_t size) : heap_(memory), size_(size) {
    std::fill_n(heap_, size_, Candidate<T>::none());
  }

  // Candidates that come in ascending index order matter only above this score.
  T threshold() const { return heap_[0].score; }

  void offer(Candidate<T> candidate) {
    if (!candidate.beats(heap_[0])) return;
    int64_t hole = 0;
    for (int64_t child = 1; child < size_; child = 2 * hole + 1) {
      child += heap_[child].beats(heap_[std::min(child + 1, size_ - 1)]);
      if (!candidate.beats(heap_[child])) break;
      heap_[hole] = heap_[child];
      hole = child;
    }
    heap_[hole] = candidate;
  }

  // Writes a row of the ranking. The heap is spent afterwards.
  void finish(const Ranking<T>& out, int64_t row) {
    std::sort(heap_, heap_ + size_, [](const auto& a, const auto& b) { return a.beats(b); });
    for (int64_t place = 0; place < out.k; ++place) {
      out.write(row, place, place < size_ ? heap_[place] : Candidate<T>::none());
    }
  }

  // The heap size for a ranking of k among `candidates`.
  static int64_t size_for(int64_t k, int64_t candidates) { return std::max<int64_t>(1, std::min(k, candidates)); }

 private:
  Candidate<T>* heap_;
  int64_t size_;
};

}  // namespace recproof

// The best k of a stream of candidates.
#pragma once

#include <vector>

#include "core/top_k.h"
#include "cpu/simd.h"

namespace recproof {

// A sorted list that takes an insertion a vector at a time, with no branch to mispredict while it fits in one. It
// starts full of padding, so there is always a score to beat. Of equal scores, the one offered first wins.
template <class T>
class Best {
 public:
  // For a ranking of k among `candidates`.
  Best(int64_t k, int64_t candidates)
      : size_(std::max<int64_t>(1, std::min(k, candidates))), places_(ceil_div(size_, L) + 1) {
    clear();
  }

  void clear() {
    places_[0].scores = splat<Vec<T>>(INFINITY);
    for (size_t v = 1; v < places_.size(); ++v)
      places_[v] = {splat<Vec<T>>(Candidate<T>::none().score), Whole<T>{} - 1};
  }

  T threshold() const { return at(size_ - 1).score; }

  void offer(Candidate<T> candidate) {
    const Vec<T> score = splat<Vec<T>>(candidate.score);
    for (Places* own = &places_.back();; --own) {
      const Places above{shifted(own[-1].scores, own->scores), shifted(own[-1].indices, own->indices)};
      const Whole<T> beaten = score > own->scores, pushed = score > above.scores;
      own->indices = pushed ? above.indices : beaten ? Whole<T>{} + candidate.index : own->indices;
      own->scores = pushed ? above.scores : beaten ? score : own->scores;
      if (!(candidate.score > own[-1].scores[L - 1])) return;
    }
  }

  // Takes the list of a later range of candidates.
  void merge(const Best& other) {
    for (int64_t place = 0; place < size_; ++place) offer(other.at(place));
  }

  void write(const Ranking<T>& out, int64_t row) const {
    for (int64_t place = 0; place < out.k; ++place)
      out.write(row, place, place < size_ ? at(place) : Candidate<T>::none());
  }

 private:
  static constexpr int L = kLanes<T>;
  struct Places {
    Vec<T> scores;
    Whole<T> indices;
  };

  Candidate<T> at(int64_t place) const {
    const Places& own = places_[static_cast<size_t>(place) / L + 1];
    return {own.scores[place & (L - 1)], static_cast<int32_t>(own.indices[place & (L - 1)])};
  }

  // What lies one place above each lane of `own`.
  template <class V>
  static RP_HD V shifted(V before, V own) {
    return [&]<size_t... N>(std::index_sequence<N...>) RP_INLINE {
      return __builtin_shufflevector(before, own, (L - 1 + N)...);
    }(std::make_index_sequence<L>{});
  }

  int64_t size_;
  std::vector<Places> places_;  // the first is a sentinel that nothing beats
};

}  // namespace recproof

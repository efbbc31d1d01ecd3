// The k best columns of each row, best first. NaN and -inf are never ranked.
#pragma once

#include <cmath>

#include "core/common.h"

namespace recproof {

template <class T>
struct Candidate {
  T score;
  int32_t index;

  // What pads a short list. Every rankable candidate beats it.
  static RP_HD Candidate none() { return {static_cast<T>(-INFINITY), -1}; }
  // Ties go to the lower index.
  RP_HD bool beats(const Candidate& other) const {
    return (score > other.score) | ((score == other.score) & (index < other.index));
  }
};

template <class T>
struct Ranking {
  int64_t* indices;  // rows x k
  T* scores;         // rows x k
  int64_t k;

  RP_HD void write(int64_t row, int64_t place, Candidate<T> candidate) const {
    indices[row * k + place] = candidate.index;
    scores[row * k + place] = candidate.score;
  }
};

// `exclude` always gives the shape; its arrays are null when nothing is excluded.
RP_HD Span excluded(const Pattern& exclude, int64_t row) { return exclude.indptr ? exclude.row(row) : Span{0, 0}; }

template <class T>
void top_k(Context& context, const T* users, const T* items, int64_t width, Pattern exclude, Ranking<T> out);

template <class T>
void top_k_scores(Context& context, const T* scores, Pattern exclude, Ranking<T> out);

}  // namespace recproof

// A user's mean plus the weighted deviations of the k most similar users who rated the item.
#pragma once

#include "core/similarity.h"

namespace recproof::knn {

// Orders users with a positive similarity: the more similar first, then the lower index.
RP_HD uint64_t closeness(float similarity, int32_t user) {
  return uint64_t{bit_cast<uint32_t>(similarity)} << 32 | ~static_cast<uint32_t>(user);
}
RP_HD float similarity_in(uint64_t closeness) { return bit_cast<float>(static_cast<uint32_t>(closeness >> 32)); }
RP_HD int32_t user_in(uint64_t closeness) { return static_cast<int32_t>(~closeness); }

template <class F>
struct Votes {
  F sum, weight;

  RP_HD void add(F similarity, float deviation) {
    sum = Lanes<F>::multiply_add(similarity, splat<F>(deviation), sum);
    weight += similarity;
  }
  // Without votes, the mean if `fallback`, else NaN.
  RP_HD F prediction(F mean, bool fallback) const {
    return weight > 0 ? mean + sum / weight : fallback ? mean : splat<F>(NAN);
  }
};

// The votes for an item, and how many raters gave them.
struct CountedVotes {
  Votes<float> votes;
  int32_t count;

  RP_HD void add(float similarity, float deviation) {
    if (is_given(deviation)) votes.add(similarity, deviation), ++count;
  }
};

// The cells that are wanted for one user.
struct Request {
  int32_t user;
  int64_t count;
  const int64_t* items;   // null for all
  const int64_t* places;  // in `items` and `out`; null for 0, 1, 2, ...
  float* out;

  RP_HD int64_t place(int64_t cell) const { return places ? places[cell] : cell; }
  RP_HD int64_t item(int64_t cell) const { return items ? items[place(cell)] : cell; }
};

// Every one of `users` with every one of `items`, or each with the one at its own position. Null stands for all.
struct Cells {
  const int64_t *users, *items;
  int64_t user_count, item_count;
  bool paired, fallback;
  float* out;  // a block of size() for each predicted layer

  RP_HD int64_t size() const { return paired ? user_count : user_count * item_count; }
  RP_HD int64_t requests(int64_t rows) const { return paired ? rows : user_count; }
  // Pairs come grouped by user.
  RP_HD Request request(int64_t number, int64_t layer, const Grouping& pairs) const {
    float* block = out + layer * size();
    const auto user = static_cast<int32_t>(paired || !users ? number : users[number]);
    if (!paired) return {user, item_count, items, nullptr, block + number * item_count};
    return {user, pairs.starts[user + 1] - pairs.starts[user], items, pairs.order + pairs.starts[user], block};
  }
  RP_HD bool in_range(int64_t position, const Pattern& matrix) const {
    const auto fits = [&](const int64_t* list, int64_t count, int64_t limit) {
      return !list || position >= count || (list[position] >= 0 && list[position] < limit);
    };
    return fits(users, user_count, matrix.rows) && fits(items, item_count, matrix.cols);
  }
  RP_HD void check(int64_t position, const Pattern& matrix) const {
    check_range(in_range(position, matrix), "a user or item number is out of range");
  }
};

// Predicts the first layer from a similarity over all of them or, with `separately`, each layer from itself alone.
void knn_predict(Context& context, Layers ratings, Similarity rule, int32_t k, bool separately, Cells cells);

}  // namespace recproof::knn

#include "core/svd.h"

#include "cpu/sgd_grid.h"

namespace recproof {
namespace {

constexpr int L = kLanes<float>;
constexpr int64_t kCachedBytes = 1 << 20;  // In larger tables of factors, rows are fetched
constexpr int kFetchAhead = 20;            // this many ratings before their use.

// Fetching a line for writing spares a second round trip to the core that had it.
RP_HD void fetch_to_write(const float* line) {
#ifdef __AVX2__  // The levels' own flags would turn the builtin into a fetch for reading.
  asm volatile("prefetchw %0" ::"m"(*line));
#else
  __builtin_prefetch(line, 1);
#endif
}

// GCC would otherwise compute the address of each vector of a row on its own, and park them all in vector registers.
RP_HD float* opaque(float* row) {
  asm volatile("" : "+r"(row));
  return row;
}

// N is the number of vectors that hold a row's factors, or 0 when they are too many to unroll.
template <int N>
struct Steps {
  SvdModel model;
  float rate, penalty;

  RP_HD int64_t used() const { return N ? N * L : model.width; }
  RP_HD int64_t width() const { return ceil_div(used(), kFactorPadding) * kFactorPadding; }
  RP_HD float* user(const Rating& rating) const { return opaque(model.user_factors + rating.user * width()); }
  RP_HD float* item(const Rating& rating) const { return opaque(model.item_factors + rating.item * width()); }

  RP_HD void fetch(const Rating& rating) const {
    const float *p = user(rating), *q = item(rating);
    const int64_t count = used();
    RP_UNROLL
    for (int64_t f = 0; f < count; f += kFactorPadding) {
      fetch_to_write(p + f);
      fetch_to_write(q + f);
    }
  }

  RP_HD float error(const Rating& rating) const {
    const float *p = user(rating), *q = item(rating);
    const int64_t count = used();
    Vec<float> products[2] = {};
    RP_UNROLL
    for (int64_t f = 0; f < count; f += L) products[N ? f / L % 2 : 0] += load(p + f) * load(q + f);
    const float residual = rating.value - (model.mean + model.user_bias[rating.user] + model.item_bias[rating.item]);
    return residual - sum_lanes(products[0] + products[1]);
  }

  RP_HD void update(const Rating rating, float error) const {
    float* __restrict of_user = user(rating), * __restrict of_item = item(rating);
    const int64_t count = used();
    const float step = rate * rating.weight, keep = 1 - step * penalty, pull = step * error;
    RP_UNROLL
    for (int64_t f = 0; f < count; f += L) {
      const Vec<float> p = load(of_user + f), q = load(of_item + f);
      store(of_user + f, keep * p + pull * q);
      store(of_item + f, keep * q + pull * p);
    }
    model.user_bias[rating.user] = keep * model.user_bias[rating.user] + pull;
    model.item_bias[rating.item] = keep * model.item_bias[rating.item] + pull;
  }
};

// An error is a long chain of dependent sums. Starting the next one before this rating's update hides that wait; it is
// taken again where the update has changed its inputs.
template <int N>
void train_block(const Rating* rating, const Rating* end, const SvdModel model, float rate, float penalty, bool far) {
  if (rating == end) return;
  const Steps<N> steps{model, rate, penalty};
  for (int i = 1; far && i < std::min<int64_t>(kFetchAhead, end - rating); ++i) steps.fetch(rating[i]);
  float error = steps.error(*rating);
  for (; rating + 1 < end; ++rating) {
    if (far && end - rating > kFetchAhead) steps.fetch(rating[kFetchAhead]);
    const Rating now = rating[0], next = rating[1];
    const float early = steps.error(next);
    steps.update(now, error);
    error = early;
    if (next.user == now.user || next.item == now.item) [[unlikely]]
      error = steps.error(next);
  }
  steps.update(*rating, error);
}

void clear_unrated(const Pattern& ratings, const float* weights, const SvdModel& model) {
  std::vector<uint8_t> rated(ratings.cols);
  for (int64_t user = 0; user < ratings.rows; ++user) {
    const auto [begin, end] = ratings.row(user);
    bool any = false;
    for (int64_t p = begin; p < end; ++p) {
      if (!weights || weights[p] > 0) rated[ratings.indices[p]] = any = true;
    }
    if (!any) std::fill_n(model.user_factors + user * model.width, model.width, 0);
  }
  for (int64_t item = 0; item < ratings.cols; ++item) {
    if (!rated[item]) std::fill_n(model.item_factors + item * model.width, model.width, 0);
  }
}

}  // namespace

void fit_svd(Context&, Pattern ratings, const float* values, const float* weights, SvdModel model, int64_t epochs,
             float rate, float penalty, int64_t seed) {
  clear_unrated(ratings, weights, model);
  if (ratings.nnz == 0) return;
  Grid grid(ratings, values, weights, seed);
  constexpr int kMostUnrolled = 16;
  auto* train = train_block<0>;
  if (const int64_t vectors = ceil_div(model.factors, L); vectors >= 1 && vectors <= kMostUnrolled) {
    with_count<kMostUnrolled>(vectors, [&]<int N>() { train = train_block<N>; });
  }
  const bool far = (ratings.rows + ratings.cols) * model.width * int64_t{sizeof(float)} > kCachedBytes;
  grid.sweep({0, epochs}, seed,
             [&](const Rating* begin, const Rating* end) { train(begin, end, model, rate, penalty, far); });
}

}  // namespace recproof

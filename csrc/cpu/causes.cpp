// The lanes are one user's ratings. A first pass over them sums that user's habits, and a second applies them.
#include "core/causes.h"

#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace recproof {
namespace {

using V = Vec<float>;
constexpr int L = kLanes<float>;

RP_HD V exp_of(V x) {
  V power, rest;
  split_exp(x, power, rest);
  return power + power * rest;
}

// A vector of ratings before their user's habits are known. Each array has a vector for each true level.
struct Belief {
  V level;
  V prior[kMostLevels];      // from the signal
  V chance[kMostLevels];     // that it becomes the given level
  V posterior[kMostLevels];  // from both

  RP_HD Belief(const Observed& ratings, const NoiseParameters& model, const float* odds, int64_t first, int lanes) {
    alignas(V) float given[L] = {};
    std::copy_n(ratings.level + first, lanes, given);
    level = load(given);
    const V logit = model.slope * load(ratings.signal + first, lanes);
    const V above = exp_of(logit < -30 ? splat<V>(-30) : logit > 30 ? splat<V>(30) : logit);
    V below{}, total{};
    for (int l = 0; l < model.levels; ++l) {
      const V next = l + 1 < model.levels ? 1 / (1 + above * odds[l]) : splat<V>(1);
      prior[l] = next - below + 1e-6f, below = next;
      V found{};
      for (int to = 0; to < model.levels; ++to)
        found = level == float(to) ? splat<V>(model.channel[l * model.levels + to]) : found;
      chance[l] = found, total += posterior[l] = prior[l] * found;
    }
    total = 1 / total;
    for (int l = 0; l < model.levels; ++l) posterior[l] *= total;
  }
};

void explain_user(const Observed& ratings, const NoiseParameters& model, const float* odds, Span own, float* causes,
                  float* habits) {
  const int64_t count = ratings.offsets[ratings.users], levels = model.levels;
  V found[kMostLevels], expected[kMostLevels];
  for (int l = 0; l < levels; ++l) found[l] = expected[l] = V{};
  for (int64_t first = own.begin; first < own.end; first += L) {
    const int lanes = lanes_before<float>(first, own.end);
    const Belief belief(ratings, model, odds, first, lanes);
    const V inside = iota<float>() < float(lanes) ? splat<V>(1) : V{};
    for (int l = 0; l < levels; ++l) found[l] += inside * belief.posterior[l], expected[l] += inside * belief.prior[l];
  }
  for (int l = 0; l < levels; ++l) {
    found[l] = splat<V>(sum_lanes(found[l]) + model.habit_prior / levels);
    expected[l] = splat<V>(sum_lanes(expected[l]) + model.habit_prior / levels);
  }
  for (int64_t first = own.begin; first < own.end; first += L) {
    const int lanes = lanes_before<float>(first, own.end);
    const Belief belief(ratings, model, odds, first, lanes);
    V total{}, clean{}, changed{}, original{}, mean{};
    for (int l = 0; l < levels; ++l) {
      const V ratio = (found[l] - belief.posterior[l]) / (expected[l] - belief.prior[l]);
      const V habit = log_positive(ratio > 0 ? ratio : splat<V>(1));  // A spare lane's may be negative.
      if (habits) store(habits + l * count + first, habit, lanes);
      const V truly = belief.prior[l] * exp_of(model.power * habit), joint = truly * belief.chance[l];
      const V other = belief.level == float(l) ? V{} : joint;
      const float value = 1 + 4.f * l / (levels - 1);
      total += truly, mean += value * truly, clean += joint - other, changed += other, original += value * other;
    }
    if (!causes) continue;
    alignas(V) float rates[L] = {};
    for (int lane = 0; lane < lanes; ++lane) rates[lane] = model.strays[ratings.bin[first + lane]];
    const V stray = load(rates), share = (1 - stray) / total, top = belief.level == float(levels - 1) ? stray : V{};
    const V outputs[] = {clean * share, changed * share, top, original / changed, mean / total};
    for (int n = 0; n < 5; ++n) store(causes + n * count + first, outputs[n], lanes);
  }
}

}  // namespace

void rating_causes(Context&, Observed ratings, NoiseParameters model, float* causes, float* habits) {
  float odds[kMostLevels];
  for (int l = 0; l + 1 < model.levels; ++l) odds[l] = std::exp(-model.cuts[l]);
  const int64_t mean = ratings.offsets[ratings.users] / std::max<int64_t>(ratings.users, 1);
  parallel_ranges(ratings.users, grain_for(4 * model.levels * (mean + L)), [&](int64_t begin, int64_t end) {
    int faults = 0;
    for (int64_t e = ratings.offsets[begin]; e < ratings.offsets[end]; ++e) {
      faults |= (ratings.level[e] >= static_cast<int>(model.levels)) | (ratings.bin[e] >= static_cast<int>(model.bins));
    }
    check_range(!faults, "a level or a bin is out of range");
    for (int64_t user = begin; user < end; ++user) {
      explain_user(ratings, model, odds, {ratings.offsets[user], ratings.offsets[user + 1]}, causes, habits);
    }
  });
}

}  // namespace recproof

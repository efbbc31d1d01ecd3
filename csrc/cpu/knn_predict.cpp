// A task is a panel's worth of users. It estimates, for the similarities and again for the votes, whether they are
// cheaper for the whole panel or user by user.
#include "cpu/votes.h"

namespace recproof::knn {
namespace {

constexpr double kCyclesPerVote = 4, kPanelCyclesPerVote = 8;

struct Task {
  Request requests[kPanelRows];
  int count;
  bool dense;  // compare by a panel
};

template <template <class> class Sums>
class Worker {
 public:
  Worker(int64_t k, const Cells& cells) : k_(k), paired_(cells.paired), fallback_(cells.fallback) {}

  void run(const Comparison& data, const Task& task) {
    if (task.dense) {
      compare_panel(data, task);
      return predict_panel(data, task);
    }
    double alone = 0;
    for (int lane = 0; lane < task.count; ++lane) {
      check_interrupt();
      auto& similar = similar_[lane];
      similar.clear();
      walk_.compare(data, task.requests[lane].user, [&](int32_t other, float similarity) {
        if (similarity > 0) similar.push_back(closeness(similarity, other));
      });
      alone += kCyclesPerVote * std::min(row_votes(data, similar), wanted_votes(data, task.requests[lane]));
    }
    int64_t together = 0;
    for (int lane = 0; lane < (paired_ ? task.count : 1); ++lane) together += wanted_votes(data, task.requests[lane]);
    const int64_t lines = data.rows.count + data.columns.count;
    if (alone < kPanelCyclesPerVote * (std::min(together, data.rows.nnz) + 4 * lines)) {
      for (int lane = 0; lane < task.count; ++lane) predict_alone(data, task.requests[lane], similar_[lane]);
      return;
    }
    votes_.weights.assign(data.rows.count, {});
    for (int lane = 0; lane < task.count; ++lane) {
      for (const uint64_t key : similar_[lane]) votes_.weights[user_in(key)][lane] = similarity_in(key);
    }
    predict_panel(data, task);
  }

 private:
  static int64_t row_votes(const Comparison& data, const std::vector<uint64_t>& similar) {
    int64_t votes = 0;
    for (const uint64_t key : similar) votes += data.rows.span(user_in(key)).size() + 10;
    return votes;
  }

  static int64_t wanted_votes(const Comparison& data, const Request& request) {
    if (!request.items) return data.rows.nnz;
    int64_t votes = 0;
    for (int64_t cell = 0; cell < request.count; ++cell) votes += data.columns.span(request.item(cell)).size();
    return votes;
  }

  void compare_panel(const Comparison& data, const Task& task) {
    int32_t users[kPanelRows];
    for (int lane = 0; lane < task.count; ++lane) users[lane] = task.requests[lane].user;
    votes_.weights.resize(data.rows.count);
    panel_.compare(data, users, task.count, data.rows.count, [&](int64_t other, const PanelLine& line) RP_INLINE {
      RP_UNROLL
      for (int s = 0; s < kStrips; ++s) votes_.weights[other].strips[s] = line.strips[s] > 0 ? line.strips[s] : 0;
    });
    for (int lane = 0; lane < task.count; ++lane) votes_.weights[users[lane]][lane] = 0;
  }

  void predict_panel(const Comparison& data, const Task& task) {
    PanelLine means{};
    for (int lane = 0; lane < task.count; ++lane) means[lane] = data.means[task.requests[lane].user];
    votes_.start(k_);
    if (paired_) return predict_pairs(data, task, means);
    constexpr int kTile = 16;
    const Request& shared = task.requests[0];
    for (int64_t first = 0; first < shared.count; first += kTile) {
      const int count = std::min<int64_t>(kTile, shared.count - first);
      PanelLine tile[kTile];
      for (int c = 0; c < count; ++c) tile[c] = votes_.predict(data.columns, shared.item(first + c), means, fallback_);
      for (int lane = 0; lane < task.count; ++lane) {
        for (int c = 0; c < count; ++c) task.requests[lane].out[first + c] = tile[c][lane];
      }
    }
  }

  // Predicts an item for the whole panel when the first of its users wants it.
  void predict_pairs(const Comparison& data, const Task& task, const PanelLine& means) {
    line_of_.assign(data.columns.count, -1);
    lines_.clear();
    for (int lane = 0; lane < task.count; ++lane) {
      const Request& request = task.requests[lane];
      for (int64_t cell = 0; cell < request.count; ++cell) {
        int32_t& line = line_of_[request.item(cell)];
        if (line < 0)
          line = lines_.size(), lines_.push_back(votes_.predict(data.columns, request.item(cell), means, fallback_));
        request.out[request.place(cell)] = lines_[line][lane];
      }
    }
  }

  // Reads the wanted columns or, if that is less, the rows of the similar users, and then only the crowded columns.
  void predict_alone(const Comparison& data, const Request& request, std::vector<uint64_t>& similar) {
    const float mean = data.means[request.user];
    weights_.resize(data.rows.count);
    for (const uint64_t key : similar) weights_[user_in(key)] = similarity_in(key);
    const auto from_column = [&](int64_t item) {
      return column_votes(data.columns, item, k_, [&](int32_t rater) { return weights_[rater]; }, keys_);
    };
    if (wanted_votes(data, request) < row_votes(data, similar)) {
      for (int64_t cell = 0; cell < request.count; ++cell) {
        request.out[request.place(cell)] = from_column(request.item(cell)).prediction(mean, fallback_);
      }
    } else {
      add_rows(data, similar);
      const auto predict = [&](int64_t item) {
        return (totals_[item].count > k_ ? from_column(item) : totals_[item].votes).prediction(mean, fallback_);
      };
      if (request.items) {
        for (int64_t c = 0; c < request.count; ++c) request.out[request.place(c)] = predict(request.item(c));
      } else {
        std::fill_n(request.out, request.count, Votes<float>{}.prediction(mean, fallback_));
        for (const int32_t item : voted_) request.out[item] = predict(item);
      }
      for (const int32_t item : voted_) totals_[item] = {};
    }
    for (const uint64_t key : similar) weights_[user_in(key)] = 0;
  }

  void add_rows(const Comparison& data, std::vector<uint64_t>& similar) {
    std::sort(similar.begin(), similar.end(), [](uint64_t a, uint64_t b) { return user_in(a) < user_in(b); });
    totals_.resize(data.columns.count);
    voted_.clear();
    for (const uint64_t key : similar) {
      const Span row = data.rows.span(user_in(key));
      int64_t count = voted_.size();
      voted_.resize(count + row.size());
      for (int64_t p = row.begin; p < row.end; ++p) {
        CountedVotes& total = totals_[voted_[count] = data.rows.indices[p]];
        count += total.count == 0;
        total.add(similarity_in(key), data.rows.centered[p]);
      }
      voted_.resize(count);
    }
  }

  int64_t k_;
  bool paired_, fallback_;
  Panel<Sums> panel_;
  Walk<Sums> walk_;
  PanelVotes votes_;
  std::vector<uint64_t> similar_[kPanelRows], keys_;
  std::vector<PanelLine> lines_;
  std::vector<int32_t> line_of_, voted_;
  std::vector<float> weights_;        // per user, all zero between requests
  std::vector<CountedVotes> totals_;  // per item, likewise
};

Grouping group_pairs(Context& context, const Cells& cells, int64_t users) {
  const int64_t* starts = run_starts(context, cells.users, cells.user_count, users);
  int64_t* order = context.scratch<int64_t>(cells.user_count);
  std::vector<int64_t> next(starts, starts + users);
  for (int64_t pair = 0; pair < cells.user_count; ++pair) order[next[cells.users[pair]]++] = pair;
  return {starts, order};
}

// What a user without ratings gets: each item's mean, or else the mean of all.
std::vector<float> item_means(const Layers& ratings, int layer) {
  const Pattern& matrix = ratings.pattern;
  std::vector<Tally> items(matrix.cols);
  Tally all{};
  for (int64_t p = 0; p < matrix.nnz; ++p) {
    items[matrix.indices[p]].add(ratings.values[layer * matrix.nnz + p]);
    all.add(ratings.values[layer * matrix.nnz + p]);
  }
  std::vector<float> means;
  for (const Tally& item : items) means.push_back(item.mean_or(all.mean_or(0)));
  return means;
}

}  // namespace

void knn_predict(Context& context, Layers ratings, Similarity rule, int32_t k, bool separately, Cells cells) {
  const Pattern& matrix = ratings.pattern;
  for (int64_t n = 0; n < std::max(cells.user_count, cells.item_count); ++n) cells.check(n, matrix);
  const int predicted = separately ? ratings.count : 1;
  if (cells.size() == 0 || predicted == 0) return;
  const Grouping pairs = cells.paired ? group_pairs(context, cells, matrix.rows) : Grouping{};
  Comparison data(context, ratings, rule, predicted);

  std::vector<Task> tasks;
  std::vector<int> task_layers;
  for (int layer = 0; layer < predicted; ++layer) {
    const Comparison part = separately ? data.only(layer) : data;
    std::vector<float> fallback;
    double walks = 0;
    for (int64_t number = 0; number < cells.requests(matrix.rows); ++number) {
      const Request request = cells.request(number, layer, pairs);
      if (request.count == 0) continue;
      if (std::isnan(part.means[request.user])) {
        if (fallback.empty()) fallback = cells.fallback ? item_means(ratings, layer) : std::vector(matrix.cols, NAN);
        for (int64_t c = 0; c < request.count; ++c) request.out[request.place(c)] = fallback[request.item(c)];
        continue;
      }
      if (tasks.empty() || tasks.back().count == kPanelRows || task_layers.back() != layer) {
        tasks.emplace_back(), task_layers.push_back(layer), walks = 0;
      }
      Task& task = tasks.back();
      task.requests[task.count++] = request;
      if (!task.dense) task.dense = (walks += part.walk_cost(part.rows.span(request.user))) > part.panel_cost();
    }
  }
  data.add_columns(context, std::any_of(tasks.begin(), tasks.end(), [](auto& task) { return !task.dense; }), predicted);

  with_sums(rule, [&]<template <class> class Sums>() {
    parallel_workers(tasks.size(), [&](auto take) {
      Worker<Sums> worker(k, cells);
      for (int64_t t; (t = take()) >= 0;) worker.run(separately ? data.only(task_layers[t]) : data, tasks[t]);
    });
  });
}

}  // namespace recproof::knn

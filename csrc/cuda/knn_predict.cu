// A block finds a user's positive similarities and sorts them. It then adds up those users' rows, the most similar
// first, and an item stops counting at k votes. Where the users are too few to fill the card, several blocks take
// each, and divide the items.
#include "core/knn_predict.h"
#include "cuda/grouping.cuh"
#include "cuda/similarity.cuh"

namespace recproof::knn {
namespace {

__global__ void check_cells(Cells cells, Pattern matrix, int64_t count) {
  for (int64_t n = grid_thread(); n < count; n += grid_threads()) cells.check(n, matrix);
}

// A warp per item and layer.
__global__ void __launch_bounds__(kThreads) tally_items(Layers ratings, Comparison data, Tally* tallies) {
  const int64_t item = grid_warp();
  if (item >= data.columns.count) return;
  const float* values = ratings.values + blockIdx.y * ratings.pattern.nnz;
  const Tally tally = warp_tally(data.columns.span(item), [&](int64_t q) { return values[data.origins[q]]; });
  if (lane_id() == 0) tallies[blockIdx.y * (data.columns.count + 1) + item] = tally;
}

// A block per layer puts the tally of all items behind theirs.
__global__ void __launch_bounds__(kThreads) tally_all(Tally* tallies, int64_t items) {
  tallies += blockIdx.x * (items + 1);
  double sums[2] = {};
  RP_UNROLL_BY(8)
  for (int64_t item = threadIdx.x; item < items; item += kThreads) {
    sums[0] += tallies[item].count, sums[1] += tallies[item].sum;
  }
  block_sum(sums);
  if (threadIdx.x == 0) tallies[items] = {sums[0], sums[1], 0};
}

struct Job {
  Cells cells;
  Grouping pairs;
  const Tally* tallies;  // per predicted layer: each item's, then that of all
  int32_t k;
  int32_t parts, part_items;  // a user's tasks are its layers x these parts
};

RP_DEVICE void write_fallbacks(const Job& job, const Request& request, int layer, int64_t items, Span part,
                               float mean) {
  const Span cells = request.items ? Span{0, request.count} : part;
  for (int64_t cell = cells.begin + threadIdx.x; cell < cells.end; cell += kThreads) {
    if (request.item(cell) < part.begin || request.item(cell) >= part.end) continue;
    float value = Votes<float>{}.prediction(mean, job.cells.fallback);
    if (job.cells.fallback && mean != mean) {
      const Tally* tallies = job.tallies + layer * (items + 1);
      value = tallies[request.item(cell)].mean_or(tallies[items].mean_or(0));
    }
    request.out[request.place(cell)] = value;
  }
}

// The rules that read several layers need more registers than a full processor has for them.
template <class Slot>
constexpr bool kLayered = std::is_same_v<Slot, BlendedMoments> || std::is_same_v<Slot, Distances<float>>;

template <class Slot>
__global__ void __launch_bounds__(kThreads, kBlocksPerProcessor - kLayered<Slot>)
    predict_users(Comparison data, Queue queue, Job job, uint64_t* lists) {
  Workspace& shared = Workspace::get();
  uint64_t* similar = lists + blockIdx.x * data.rows.count;
  while (queue.take() >= 0) {
    // Working these out again where they are needed saves registers.
    const auto repeat = [&]() -> uint32_t { return queue.repeats == 1 ? 0 : shared.task % queue.repeats; };
    const auto layer = [&]() -> int { return repeat() / job.parts; };
    const auto part = [&] {
      const int64_t begin = repeat() % job.parts * job.part_items;
      return Span{begin, lesser(begin + job.part_items, data.columns.count)};
    };
    const auto request = [&] {
      return job.cells.request(queue.repeats == 1 ? shared.task : shared.task / queue.repeats, layer(), job.pairs);
    };
    if (request().count == 0) continue;
    const auto mean_of = [&](int32_t user) -> float { return data.scales[layer() * data.rows.count + user].mean; };
    write_fallbacks(job, request(), layer(), data.columns.count, part(), mean_of(request().user));

    compare_row<Slot>(data, layer(), request().user, [&](const Table<Slot>& table) {
      for (int slot = threadIdx.x; slot < table.size; slot += kThreads) {
        const float similarity = similarity_at(data.rule, table, slot);
        if (similarity > 0) similar[atomicAdd(&shared.found, 1u)] = closeness(similarity, table.index(slot));
      }
    });
    __syncthreads();
    if (shared.found == 0) continue;
    block_sort(similar, shared.found, shared.table);

    const auto user_of = [&](uint32_t n) { return user_in(similar[n]); };
    Scatter<CountedVotes, decltype(user_of)> scatter(data.rows, data.columns.count, part(), shared.found, user_of);
    while (scatter.next()) {
      scatter.add(
          data.rows.centered + layer() * data.rows.nnz, -1, [&](uint32_t n) { return similarity_in(similar[n]); },
          [&](CountedVotes& slot, float similarity, float deviation, uint32_t, int64_t) {
            if (slot.count < job.k) slot.add(similarity, deviation);
          });
      const Table<CountedVotes>& table = scatter.table;
      const Request wanted = request();
      const float mean = mean_of(wanted.user);
      const auto write = [&](int slot, int64_t place) {
        if (table[slot].count) wanted.out[place] = table[slot].votes.prediction(mean, true);
      };
      if (!wanted.items) {
        for (int slot = threadIdx.x; slot < table.size; slot += kThreads) write(slot, table.index(slot));
        continue;
      }
      for (int64_t cell = threadIdx.x; cell < wanted.count; cell += kThreads) {
        const int32_t item = wanted.item(cell);
        if (item >= table.first && item < table.last) write(table.find(item, false), wanted.place(cell));
      }
    }
  }
}

}  // namespace

void knn_predict(Context& context, Layers ratings, Similarity rule, int32_t k, bool separately, Cells cells) {
  const Pattern& matrix = ratings.pattern;
  const int64_t listed = std::max(cells.users ? cells.user_count : 0, cells.items ? cells.item_count : 0);
  launch(context, check_cells, strided(listed), cells, matrix, listed);
  const int predicted = separately ? ratings.count : 1;
  if (cells.size() == 0 || predicted == 0 || matrix.rows == 0) return;
  const Comparison data = prepare_comparison(context, ratings, rule, predicted);
  const int64_t requests = cells.requests(matrix.rows);
  const int64_t spare = kProcessors * kBlocksPerProcessor / (std::min(requests, cells.user_count) * predicted);
  const int32_t part_items = std::max<int64_t>(kThreads, ceil_div(matrix.cols, std::clamp<int64_t>(spare, 1, 32)));
  const int32_t parts = std::max<int64_t>(1, ceil_div(matrix.cols, part_items));
  Job job{cells, {}, nullptr, k, parts, part_items};
  if (cells.paired) job.pairs = group_by(context, cells.users, cells.user_count, matrix.rows);
  if (cells.fallback) {
    Tally* tallies = context.scratch<Tally>(predicted * (matrix.cols + 1));
    launch(context, tally_items, {ceil_div(matrix.cols, kWarps), kThreads, predicted}, ratings, data, tallies);
    launch(context, tally_all, {predicted, kThreads}, tallies, matrix.cols);
    job.tallies = tallies;
  }
  const int64_t* users = cells.paired ? nullptr : cells.users;
  const Queue queue = make_queue(context, matrix, users, requests, predicted * parts);
  const Shape shape = queue.shape(matrix.rows);
  uint64_t* lists = context.scratch<uint64_t>(shape.blocks * matrix.rows);
  with_slot(rule, [&]<class Slot>() { launch(context, predict_users<Slot>, shape, data, queue, job, lists); });
}

}  // namespace recproof::knn

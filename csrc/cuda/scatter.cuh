// One block adds up sparse lists, in their order and without floating-point atomics, at the cost of their entries.
// The sums live in shared memory, one range of indices at a time: an array where the entries are dense, and a hash
// table over a wider range where they are not.
#pragma once

#include "core/similarity.h"
#include "cuda/block.cuh"

namespace recproof::knn {

constexpr int kBlocksPerProcessor = 4, kTableBytes = 47 * 1024 + 512, kLocks = 1024;

// The part of a list that falls in the range.
struct alignas(16) Segment {
  int64_t begin;
  int32_t offset;  // the entries in the segments before it
  float weight;
};

// A block's dynamic shared memory. Four fit on a processor of an H100.
struct alignas(16) Workspace {
  uint64_t table[kTableBytes / 8];
  Segment segments[kThreads + 1];
  uint32_t locks[kLocks];
  int64_t task;
  uint32_t found;

  static RP_DEVICE Workspace& get() { return *dynamic_shared<Workspace>(); }
};

template <class Slot>
struct Table {
  static constexpr int kArraySlots = kTableBytes / sizeof(Slot), kHashSlots = kTableBytes / (sizeof(Slot) + 4);
  static constexpr int kMostHashed = kHashSlots * 5 / 8;

  int32_t first, last;  // the range
  int size;
  bool hashed;

  RP_DEVICE Slot& operator[](int slot) const { return reinterpret_cast<Slot*>(Workspace::get().table)[slot]; }
  // -1 for an unused slot of a hash table.
  RP_DEVICE int32_t index(int slot) const { return hashed ? key(slot) : first + slot; }

  RP_DEVICE void clear() const {
    for (int slot = threadIdx.x; slot < size; slot += kThreads) {
      (*this)[slot] = {};
      if (hashed) key(slot) = -1;
    }
  }
  // The slot of an index in the range. Without `insert`, an index that is absent gets an unused one.
  RP_DEVICE int find(int32_t index, bool insert) const {
    if (!hashed) return index - first;
    for (int slot = __umulhi(index * 0x9e3779b1u, size);; slot = slot + 1 < size ? slot + 1 : 0) {
      const int32_t held = insert ? atomicCAS(&key(slot), -1, index) : key(slot);
      if (held < 0 || held == index) return slot;
    }
  }

 private:
  RP_DEVICE int32_t& key(int slot) const { return reinterpret_cast<int32_t*>(&(*this)[kHashSlots])[slot]; }
};

// Adds the lines line_of(0), ..., line_of(count - 1) of `lists`, whose indices are below `extent`, within `wanted`.
template <class Slot, class LineOf>
class Scatter {
 public:
  Table<Slot> table{};

  RP_DEVICE Scatter(const Side& lists, int32_t extent, Span wanted, int32_t count, LineOf line_of)
      : starts_(lists.starts),
        indices_(lists.indices),
        extent_(extent),
        stop_(wanted.end),
        count_(count),
        line_of_(line_of) {
    table.first = table.last = wanted.begin;
    own_begin_ = static_cast<int>(threadIdx.x) < count ? segment(threadIdx.x, extent).begin : 0;
    remaining_ = entries_before(stop_);
    own_size_ = 0;
  }

  // Moves on to the next range, with a cleared table, unless nothing is left.
  RP_DEVICE bool next() {
    using T = Table<Slot>;
    if (remaining_ == 0) return false;
    table.first = table.last, own_begin_ += own_size_;
    int32_t width = stop_ - table.first;
    int64_t load = remaining_;
    do {
      if (load > T::kMostHashed && width > T::kArraySlots) {
        width = greater<int32_t>(T::kArraySlots, width * __fdividef(0.85f * T::kMostHashed, load));
      }
      load = entries_before(table.first + width);
    } while (load > T::kMostHashed && width > T::kArraySlots);
    remaining_ -= load;
    table.last = table.first + width;
    table.hashed = width > T::kArraySlots || (load <= T::kMostHashed && 6 * load < width);
    table.size = table.hashed ? lesser<int>(T::kHashSlots, 2 * load + 1) : width;
    table.clear();
    return true;
  }

  // Calls apply(slot, weight_of(n), values[entry], n, entry) for the entries of each list n in the range, except those
  // at index `skip` and the lists with an empty weight. Each slot sees its lists in order. Ends with a barrier.
  template <class WeightOf, class Apply>
  RP_DEVICE void add(const float* values, int32_t skip, WeightOf weight_of, Apply apply) {
    Workspace& shared = Workspace::get();
    for (uint32_t batch = 0; batch < static_cast<uint32_t>(count_); batch += kThreads) {
      const uint32_t n = batch + threadIdx.x;
      const float weight = n < static_cast<uint32_t>(count_) ? weight_of(n) : kEmpty;
      Span span{};
      if (is_given(weight)) span = batch == 0 ? Span{own_begin_, own_begin_ + own_size_} : segment(n, table.last);
      // One sum counts both the entries and, in its 9 low bits, the lists that have any.
      const auto prefix = block_prefix(static_cast<uint32_t>(span.size()) << 9 | (span.size() > 0));
      const int entries = prefix.total >> 9, lists = prefix.total & 511;
      shared.segments[threadIdx.x] = {span.begin, static_cast<int32_t>(prefix.before >> 9), weight};
      if (threadIdx.x == 0) shared.segments[kThreads].offset = entries;
      for (int lock = threadIdx.x; lock < kLocks; lock += kThreads) shared.locks[lock] = 0;
      __syncthreads();
      const auto visit = [&](int slot, const Segment& part, float value, int list, int position) {
        apply(table[slot], part.weight, value, batch + list, part.begin + position);
      };
      if (entries == 0) continue;
      if (entries >= kLongList * lists) {
        one_by_one(values, skip, entries, visit);
      } else {
        end_to_end(values, skip, entries, visit);
      }
    }
  }

 private:
  static constexpr int kLongList = 64, kPerThread = 2;

  RP_DEVICE Span segment(uint32_t n, int32_t last) const {
    const int32_t line = line_of_(n);
    Span span{starts_[line], starts_[line + 1]};
    if (table.first > 0) span.begin = lower_bound(indices_, span.begin, span.end, table.first);
    if (last < extent_) span.end = lower_bound(indices_, span.begin, span.end, last);
    return span;
  }

  // The entries from the start of the range up to `last`. A thread remembers those of its first list.
  RP_DEVICE int64_t entries_before(int32_t last) {
    own_size_ = 0;
    if (static_cast<int>(threadIdx.x) < count_) {
      const int64_t end = starts_[line_of_(threadIdx.x) + 1];
      own_size_ = (last < extent_ ? lower_bound(indices_, own_begin_, end, last) : end) - own_begin_;
    }
    int64_t entries = own_size_;
    for (uint32_t n = threadIdx.x + kThreads; n < static_cast<uint32_t>(count_); n += kThreads) {
      entries += segment(n, last).size();
    }
    return block_prefix(entries).total;
  }

  // Long lists: the block takes one at a time, whose indices all differ, while the next entries are on their way.
  template <class Visit>
  RP_DEVICE void one_by_one(const float* values, int32_t skip, int entries, Visit visit) {
    const Segment* segments = Workspace::get().segments;
    struct Step {
      int list, position;
      int32_t indices[kPerThread];
      float values[kPerThread];
    } ahead;
    int list = 0, done = 0;
    const auto fetch = [&] {
      int end;
      while ((end = segments[list + 1].offset) <= done) ++list;
      const Segment part = segments[list];
      ahead.list = list, ahead.position = done - part.offset + threadIdx.x;
      RP_UNROLL
      for (int n = 0; n < kPerThread; ++n) {
        const bool inside = done + static_cast<int>(threadIdx.x) + n * kThreads < end;
        ahead.indices[n] = inside ? indices_[part.begin + ahead.position + n * kThreads] : skip;
        ahead.values[n] = inside ? values[part.begin + ahead.position + n * kThreads] : 0;
      }
      done = lesser(end, done + kPerThread * kThreads);
    };
    fetch();
    for (bool more = true; more;) {
      const Step step = ahead;
      if ((more = done < entries)) fetch();
      RP_UNROLL
      for (int n = 0; n < kPerThread; ++n) {
        if (step.indices[n] == skip) continue;
        visit(table.find(step.indices[n], true), segments[step.list], step.values[n], step.list,
              step.position + n * kThreads);
      }
      if (!more || list != step.list) __syncthreads();
    }
  }

  // Short lists: a thread per entry. Those that meet at a slot take turns, the lowest thread first.
  template <class Visit>
  RP_DEVICE void end_to_end(const float* values, int32_t skip, int entries, Visit visit) {
    Workspace& shared = Workspace::get();
    struct Step {
      int list, position;
      int32_t index;
      float value;
    };
    const auto fetch = [&](int entry) {
      if (entry >= entries) return Step{0, 0, skip, 0};
      int list = 0;
      RP_UNROLL
      for (int step = kThreads / 2; step > 0; step /= 2)
        list += shared.segments[list + step].offset <= entry ? step : 0;
      const Segment part = shared.segments[list];
      const int position = entry - part.offset;
      return Step{list, position, indices_[part.begin + position], values[part.begin + position]};
    };
    Step ahead = fetch(threadIdx.x);
    uint32_t ticket = kThreads - threadIdx.x;  // rises from turn to turn, so a lock never needs a release
    for (int first = 0; first < entries; first += kThreads) {
      const Step step = ahead;
      ahead = fetch(first + kThreads + threadIdx.x);
      bool waiting = step.index != skip;
      const int slot = waiting ? table.find(step.index, true) : 0;
      uint32_t& lock = shared.locks[slot % kLocks];
      do {
        ticket += kThreads;
        if (waiting) atomicMax(&lock, ticket);
        __syncthreads();
        if (waiting && lock == ticket) {
          visit(slot, shared.segments[step.list], step.value, step.list, step.position);
          waiting = false;
        }
      } while (__syncthreads_or(waiting));
    }
  }

  const int64_t* starts_;
  const int32_t* indices_;
  int32_t extent_, stop_, count_;
  LineOf line_of_;
  int64_t remaining_, own_begin_;
  int32_t own_size_;
};

}  // namespace recproof::knn

// Numbers texts in the order of their first appearance.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace recproof {

class Numbering {
 public:
  int64_t size() const { return ends_.size() - 1; }
  std::string_view text(int64_t code) const { return {letters_.data() + ends_[code], ends_[code + 1] - ends_[code]}; }
  bool all_ascii() const {
    return std::ranges::all_of(letters_, [](unsigned char letter) { return letter < 128; });
  }

  // Text n is letters[offsets[n], offsets[n + 1]).
  void add(const char* letters, const int32_t* offsets, int64_t count, int32_t* codes) {
    const auto cell = [=](int64_t n) { return std::string_view(letters + offsets[n], offsets[n + 1] - offsets[n]); };
    for (int64_t first = 0; first < count; first += kChunk) {
      const int length = std::min<int64_t>(kChunk, count - first);
      while (2 * (size() + length) > std::ssize(slots_)) grow();
      uint64_t keys[kChunk];
      for (int n = 0; n < length; ++n) {
        keys[n] = key_of(cell(first + n), offsets[count] - offsets[first + n]);
        __builtin_prefetch(&slots_[home(keys[n])]);
      }
      for (int n = 0; n < length; ++n) codes[first + n] = find(keys[n], cell(first + n));
    }
  }

 private:
  static constexpr int kChunk = 64;
  static constexpr uint64_t kHashed = uint64_t{1} << 63;
  static_assert(std::endian::native == std::endian::little);

  struct [[gnu::packed]] Slot {
    uint64_t key;  // 0 if it is free
    int32_t code;
  };

  // A text of up to seven bytes is its own key, under a leading 1. `room` bytes may be read.
  static uint64_t key_of(std::string_view cell, int64_t room) {
    if (cell.size() > 7) return std::hash<std::string_view>{}(cell) | kHashed;
    uint64_t word = 0;
    room >= 8 ? void(memcpy(&word, cell.data(), 8)) : void(cell.copy(reinterpret_cast<char*>(&word), 8));
    const uint64_t lead = uint64_t{1} << 8 * cell.size();
    return (word & (lead - 1)) | lead;
  }

  size_t home(uint64_t key) const {
    constexpr uint64_t kStir = 0x9E3779B97F4A7C15;  // Once is not enough for digits, which differ in few bits.
    key *= kStir;
    return (key ^ key >> 32) * kStir >> shift_;
  }

  int32_t find(uint64_t key, std::string_view cell) {
    for (size_t place = home(key);; place = (place + 1) & (slots_.size() - 1)) {
      Slot& slot = slots_[place];
      if (slot.key == key && (key < kHashed || text(slot.code) == cell)) return slot.code;
      if (slot.key) continue;
      if (size() == INT32_MAX) throw std::length_error("a column has more than 2,147,483,647 different ids");
      slot = {key, static_cast<int32_t>(size())};
      ends_.push_back(letters_.append(cell).size());
      return slot.code;
    }
  }

  void grow() {
    std::vector<Slot> old(size_t{1} << (64 - (shift_ -= 2)));
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (!slot.key) continue;
      size_t place = home(slot.key);
      while (slots_[place].key) place = (place + 1) & (slots_.size() - 1);
      slots_[place] = slot;
    }
  }

  int shift_ = 54;
  std::vector<Slot> slots_;
  std::string letters_;
  std::vector<size_t> ends_{0};
};

}  // namespace recproof

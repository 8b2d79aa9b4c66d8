#include "verdict/log/literal_index.h"

#include <algorithm>
#include <cassert>
#include <cstring>

namespace muster::verdict::log {
namespace {

constexpr std::size_t kSampleBytes = sizeof(std::uint32_t);
constexpr std::size_t kStride = kMinLiteralBytes - kSampleBytes + 1;
constexpr unsigned kHashBits = 16;

std::uint32_t sample_at(const char* bytes) {
  std::uint32_t sample = 0;
  std::memcpy(&sample, bytes, sizeof sample);
  return sample;
}

std::size_t slot_of(std::uint32_t sample) { return (sample * 0x9E3779B1U) >> (32 - kHashBits); }

/// The start of the six bytes of `literal` that the other literals share least. What is rare
/// among error messages raises the fewest false alarms in a log that is full of them.
std::size_t rarest_window(const std::string& literal, const std::vector<std::uint16_t>& uses) {
  std::size_t best = 0;
  std::size_t best_cost = SIZE_MAX;
  for (std::size_t start = 0; start + kMinLiteralBytes <= literal.size(); ++start) {
    std::size_t cost = 0;
    for (std::size_t i = 0; i < kStride; ++i) cost += uses[slot_of(sample_at(&literal[start + i]))];
    if (cost < best_cost) {
      best = start;
      best_cost = cost;
    }
  }
  return best;
}

}  // namespace

LiteralIndex::LiteralIndex(Strings literals)
    : literals_(std::move(literals)), occupied_(1U << kHashBits), heads_(1U << kHashBits) {
  std::vector<std::uint16_t> uses(1U << kHashBits);
  for (const std::string& literal : literals_) {
    assert(literal.size() >= kMinLiteralBytes);
    for (std::size_t at = 0; at + kSampleBytes <= literal.size(); ++at) {
      ++uses[slot_of(sample_at(&literal[at]))];
    }
  }
  for (std::uint32_t id = 0; id < literals_.size(); ++id) {
    const auto start = static_cast<std::uint32_t>(rarest_window(literals_[id], uses));
    for (std::uint32_t offset = start; offset < start + kStride; ++offset) {
      const std::uint32_t sample = sample_at(&literals_[id][offset]);
      const std::size_t slot = slot_of(sample);
      entries_.push_back({sample, id, offset, heads_[slot], literals_[id][0]});
      heads_[slot] = static_cast<std::uint32_t>(entries_.size() - 1);
      occupied_[slot] = 1;
    }
  }
}

template <class IsLast>
std::size_t LiteralIndex::search(std::string_view text, const IsLast& is_last) const {
  const std::uint8_t* occupied = occupied_.data();
  for (std::size_t at = 0; at + kSampleBytes <= text.size(); at += kStride) {
    const std::uint32_t sample = sample_at(text.data() + at);
    if (occupied[slot_of(sample)] == 0) [[likely]] {
      continue;
    }
    for (std::uint32_t i = heads_[slot_of(sample)]; i != 0; i = entries_[i].next) {
      const Entry& entry = entries_[i];
      // One more byte rules out nearly every false alarm, for much less than a call of memcmp.
      const std::size_t start = at - entry.offset;
      if (entry.sample == sample && start < text.size() && text[start] == entry.first &&
          text.substr(start).starts_with(literals_[entry.literal]) && is_last(entry.literal)) {
        return at;
      }
    }
  }
  return text.npos;
}

std::size_t LiteralIndex::find_first(std::string_view text) const {
  return search(text, [](std::uint32_t) { return true; });
}

void LiteralIndex::find_all(std::string_view text, std::vector<std::uint32_t>& found) const {
  found.clear();
  search(text, [&](std::uint32_t literal) {
    const auto place = std::ranges::lower_bound(found, literal);
    if (place == found.end() || *place != literal) found.insert(place, literal);
    return false;
  });
}

}  // namespace muster::verdict::log

#include "verdict/log/literal_index.h"

#include <algorithm>
#include <cassert>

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

void fold_case(std::string_view text, std::string& folded) {
  folded.resize(text.size());
  std::ranges::transform(text, folded.begin(), [](char c) { return static_cast<char>(c | 0x20); });
}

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
      entries_.push_back({sample, id, offset, heads_[slot]});
      heads_[slot] = static_cast<std::uint32_t>(entries_.size() - 1);
      occupied_[slot] = 1;
    }
  }
}

void LiteralIndex::find(std::string_view folded, std::vector<Hit>& hits) const {
  hits.clear();
  const std::uint8_t* occupied = occupied_.data();
  for (std::size_t at = 0; at + kSampleBytes <= folded.size(); at += kStride) {
    const std::uint32_t sample = sample_at(folded.data() + at);
    if (occupied[slot_of(sample)] == 0) [[likely]] {
      continue;
    }
    for (std::uint32_t i = heads_[slot_of(sample)]; i != 0; i = entries_[i].next) {
      const Entry& entry = entries_[i];
      if (entry.sample == sample && entry.offset <= at &&
          folded.substr(at - entry.offset).starts_with(literals_[entry.literal])) {
        hits.push_back({static_cast<std::uint32_t>(at), entry.literal});
      }
    }
  }
}

}  // namespace muster::verdict::log

#include "shepherd/pmi/store.h"

#include "wire/pairs.h"

namespace muster::shepherd::pmi {

std::optional<std::string> Store::get(const std::string& key) const {
  if (const auto found = unshared_.find(key); found != unshared_.end()) return found->second;
  for (std::size_t left = fences_.size(); left > 0; --left) {
    if (auto value = wire::find_pair(fences_[left - 1], key)) return value;
  }
  const auto found = presets_.find(key);
  return found == presets_.end() ? std::nullopt : std::optional(found->second);
}

std::string Store::share() {
  std::string lines;
  for (const auto& [key, value] : std::exchange(unshared_, {}))
    lines += wire::pair_line(key, value);
  lines = wire::sorted_pairs(lines);
  on_fence(lines);
  return lines;
}

void Store::on_fence(wire::Bytes pairs) {
  if (!pairs.empty()) fences_.push_back(std::move(pairs));
}

}  // namespace muster::shepherd::pmi

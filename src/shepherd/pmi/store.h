#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "wire/bytes.h"

namespace muster::shepherd::pmi {

/// One host's copy of a world's keys and values.
class Store {
 public:
  /// For what every host is given before the ranks start.
  void preset(const std::string& key, std::string value) { presets_[key] = std::move(value); }

  void put(const std::string& key, std::string value) { unshared_[key] = std::move(value); }
  std::optional<std::string> get(const std::string& key) const;

  /// This host's part of a fence, as wire::sorted_pairs. The Store goes on answering with it.
  std::string share();

  /// Takes all hosts' parts, as wire::sorted_pairs.
  void on_fence(wire::Bytes pairs);

 private:
  std::map<std::string, std::string> presets_;
  std::map<std::string, std::string> unshared_;
  std::vector<wire::Bytes> fences_;  ///< The oldest first.
};

}  // namespace muster::shepherd::pmi

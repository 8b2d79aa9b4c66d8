#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

#include "model/attempt.h"

namespace muster::protocol {

/// An allocation as each of its nodes is sent it. Neighbours that have the same share are one entry
/// with a folded host list, or else the start of a job would grow with the square of its nodes.
/// It reads as a model::Allocation, which is made when it is first needed.
class FoldedAllocation {
 public:
  FoldedAllocation() = default;
  FoldedAllocation(const model::Allocation& allocation);
  FoldedAllocation(std::initializer_list<model::NodeAllocation> parts)
      : FoldedAllocation(model::Allocation(parts)) {}

  /// Empty if a host list is malformed, or if there are more than kMaxHosts nodes.
  const model::Allocation& unfolded() const;
  operator const model::Allocation&() const { return unfolded(); }

  bool empty() const { return unfolded().empty(); }
  std::size_t size() const { return unfolded().size(); }
  const model::NodeAllocation& front() const { return unfolded().front(); }
  const model::NodeAllocation& operator[](std::size_t i) const { return unfolded().at(i); }
  auto begin() const { return unfolded().begin(); }
  auto end() const { return unfolded().end(); }

  MUSTER_FIELDS({1, entries_})

 private:
  struct Entry {
    model::NodeAllocation first;
    std::string others;  ///< The nodes that follow it, and have the same.
    MUSTER_FIELDS({1, first}, {2, others})
  };

  std::shared_ptr<const std::vector<Entry>> entries_;
  mutable std::shared_ptr<const model::Allocation> unfolded_;
};

}  // namespace muster::protocol

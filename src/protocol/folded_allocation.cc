#include "protocol/folded_allocation.h"

#include "base/host_list.h"

namespace muster::protocol {
namespace {

bool has_same_share(model::NodeAllocation one, const model::NodeAllocation& other) {
  one.node = other.node;
  return one == other;
}

/// Folding sorts, and the order of the nodes is that of the job's ranks.
std::string fold_in_order(const Strings& names) {
  std::string folded = fold_hosts(names);
  return expand_hosts(folded) == names ? folded : join(names, ",");
}

}  // namespace

FoldedAllocation::FoldedAllocation(const model::Allocation& allocation) {
  std::vector<Entry> entries;
  for (auto part = allocation.begin(); part != allocation.end();) {
    Entry& entry = entries.emplace_back(Entry{*part++});
    Strings others;
    for (; part != allocation.end() && has_same_share(entry.first, *part); ++part)
      others.push_back(part->node);
    entry.others = fold_in_order(others);
  }
  entries_ = std::make_shared<const std::vector<Entry>>(std::move(entries));
}

const model::Allocation& FoldedAllocation::unfolded() const {
  if (unfolded_) return *unfolded_;
  model::Allocation all;
  for (const Entry& entry : entries_ ? std::span(*entries_) : std::span<const Entry>()) {
    const auto others = entry.others.empty() ? Strings{} : expand_hosts(entry.others);
    if (!others || all.size() + others->size() >= kMaxHosts) {
      all.clear();
      break;
    }
    all.push_back(entry.first);
    for (const std::string& name : *others) all.emplace_back(entry.first).node = name;
  }
  unfolded_ = std::make_shared<const model::Allocation>(std::move(all));
  return *unfolded_;
}

}  // namespace muster::protocol

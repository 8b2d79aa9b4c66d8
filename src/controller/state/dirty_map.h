#pragma once

#include <map>
#include <set>
#include <vector>

namespace muster::controller {

/// Records of one kind, all in memory, with a note of those that are yet to be saved.
template <class Key, class Record>
class DirtyMap {
 public:
  const std::map<Key, Record>& all() const { return records_; }

  /// Null if there is none.
  const Record* find(const Key& key) const {
    const auto found = records_.find(key);
    return found == records_.end() ? nullptr : &found->second;
  }

  /// Marks the record as changed, and makes it if there is none.
  Record& edit(const Key& key) {
    edited_.insert(key);
    return records_[key];
  }

  void restore(const Key& key, Record saved) { records_[key] = std::move(saved); }

  /// Drops the record from memory, unless it has unsaved changes.
  void drop(const Key& key) {
    if (!edited_.contains(key)) records_.erase(key);
  }

  std::vector<const Record*> changes() const {
    std::vector<const Record*> changed;
    changed.reserve(edited_.size());
    for (const Key& key : edited_) changed.push_back(&records_.at(key));
    return changed;
  }

  void on_saved() { edited_.clear(); }

 private:
  std::map<Key, Record> records_;
  std::set<Key> edited_;
};

}  // namespace muster::controller

#include "launch/name_service.h"

#include <algorithm>

namespace muster::launch {

Outbox NameService::on(HostId from, const wire::Publish& request) {
  const bool is_taken = std::ranges::any_of(request.entries, [this](const wire::Entry& entry) {
    return entries_.contains(entry.key) && !entry.read_once;
  });
  const bool accepted = !is_taken && entries_.size() < kMaxNames;
  Outbox outbox{{{from}, wire::Answer{request.question, accepted}}};
  if (!accepted) return outbox;
  for (const wire::Entry& entry : request.entries) entries_[entry.key] = entry;
  for (const auto& [host, lookup] : std::exchange(waiting_, {})) {
    for (OutgoingMessage& outgoing : on(host, lookup)) outbox.push_back(std::move(outgoing));
  }
  return outbox;
}

Outbox NameService::on(HostId from, const wire::Unpublish& request) {
  std::size_t removed = 0;
  for (const std::string& key : request.keys) removed += entries_.erase(key);
  return {{{from}, wire::Answer{request.question, removed == request.keys.size()}}};
}

Outbox NameService::on(HostId from, const wire::Lookup& request) {
  const auto is_known = [this](const std::string& key) { return entries_.contains(key); };
  if (request.wait && !std::ranges::all_of(request.keys, is_known)) {
    waiting_.emplace_back(from, request);
    return {};
  }
  wire::Answer answer{request.question};
  for (const std::string& key : request.keys) {
    if (!is_known(key)) continue;
    answer.entries.push_back(entries_.at(key));
    // Open MPI uses the same key for each connection to a port, and a stale value hangs it.
    if (answer.entries.back().read_once) entries_.erase(key);
  }
  answer.ok = !answer.entries.empty();
  return {{{from}, std::move(answer)}};
}

}  // namespace muster::launch

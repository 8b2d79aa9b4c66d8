#pragma once

#include <list>
#include <map>

#include "launch/outbox.h"

namespace muster::launch {

/// The launch's store of published names: MPI_Publish_name, and the meeting place that Open MPI
/// uses for every spawn, connect and accept. Does no I/O.
class NameService {
 public:
  static constexpr std::size_t kMaxNames = 100'000;

  [[nodiscard]] Outbox on(HostId from, const wire::Publish& request);
  [[nodiscard]] Outbox on(HostId from, const wire::Unpublish& request);
  [[nodiscard]] Outbox on(HostId from, const wire::Lookup& request);

 private:
  std::map<std::string, wire::Entry> entries_;
  std::list<std::pair<HostId, wire::Lookup>> waiting_;
};

}  // namespace muster::launch

#pragma once

#include <chrono>
#include <mutex>

#include "client/client.h"
#include "web/guard.h"

namespace muster::web {

/// All that is served: the pages, the API and the metrics. Many threads may use it at once.
class Site {
 public:
  Site(client::Client cluster, Guard guard)
      : cluster_(std::move(cluster)), guard_(std::move(guard)) {}

  Response answer(const Request& request);

 private:
  std::string metrics();

  const client::Client cluster_;
  const Guard guard_;

  std::mutex metrics_mutex_;
  std::string metrics_;
  std::chrono::steady_clock::time_point metrics_good_until_;
};

}  // namespace muster::web

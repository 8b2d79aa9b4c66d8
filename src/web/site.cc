#include "web/site.h"

#include <algorithm>

#include "os/self.h"
#include "web/api.h"
#include "web/metrics.h"
#include "web/page_files.h"

namespace muster::web {
namespace {

/// Anyone may ask for the metrics, so the controller is asked no more often than this.
constexpr Duration kMetricsLife = 1s;

Response page_file(std::string_view path) {
  const auto files = page_files();
  const auto file =
      std::ranges::find(files, path == "/" ? "index.html" : path.substr(1), &PageFile::path);
  if (file == files.end()) return failure(Status::kNotFound, {.cause = "there is no such page"});
  const char* type = file->path.ends_with(".html")  ? "text/html; charset=utf-8"
                     : file->path.ends_with(".css") ? "text/css"
                     : file->path.ends_with(".svg") ? "image/svg+xml"
                                                    : "text/javascript";
  return {Status::kOk, std::string(file->content), type};
}

}  // namespace

Response Site::answer(const Request& request) {
  const bool is_api = request.path.starts_with("/api/");
  const auto allowed = guard_.check_host(request).and_then(
      [&] { return is_api ? guard_.check_origin(request) : Result<void>(); });
  if (!allowed) return failure(Status::kForbidden, allowed.error());
  if (is_api) return answer_api(cluster_, request);
  if (request.method != "GET" || !request.path.starts_with('/'))
    return failure(Status::kWrongMethod, {.cause = "this path takes GET"});
  if (request.path == "/metrics")
    return {Status::kOk, metrics(), "text/plain; version=0.0.4; charset=utf-8"};
  return page_file(request.path);
}

std::string Site::metrics() {
  const std::lock_guard lock(metrics_mutex_);
  if (std::chrono::steady_clock::now() < metrics_good_until_) return metrics_;
  client::Client cluster = cluster_.with_token("");
  const auto nodes = cluster.call(protocol::ListNodes{});
  const auto jobs =
      nodes.and_then([&](const auto&) { return cluster.call(protocol::SurveyJobs{}); });
  metrics_ = jobs ? metrics_of(*nodes, *jobs, os::now()) : metrics_of_silence();
  metrics_good_until_ = std::chrono::steady_clock::now() + kMetricsLife;
  return metrics_;
}

}  // namespace muster::web

#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "controller/cluster.h"
#include "controller/replay/memory_archive.h"

/// For tests: a Cluster of three nodes, whose agents the test plays.
namespace muster::controller {

inline const Caller kAda{UserId{1000}};
inline const Caller kBob{UserId{1001}};
inline const Caller kRoot{UserId{0}, true};

class ClusterTest : public testing::Test {
 protected:
  ClusterTest() {
    for (const char* node : {"n1", "n2", "n3"}) hello(node);
  }

  void hello(const std::string& node, const std::string& boot = "first",
             std::vector<protocol::Report> attempts = {}) {
    cluster_.on_hello(node, {boot, {2, 1000, 0}, "", std::move(attempts)}, now_);
  }

  /// Authorises and makes a call, as the daemon does.
  template <class Call>
  Result<typename Call::Reply> call(const Caller& caller, const Call& one) {
    return authorise(caller, one, cluster_.state()).and_then([&] {
      return cluster_.on(caller, one, now_);
    });
  }

  Result<protocol::Submitted> try_submit(model::JobSpec job) {
    job.workdir = "/";
    return cluster_.on(kAda, {std::to_string(++tokens_), job, {"true"}}, now_);
  }

  JobId submit(const model::JobSpec& job) { return try_submit(job).value().id; }

  /// What the nodes are then told, as "start 1 on n2".
  Strings settle() {
    while (cluster_.needs_pass()) cluster_.run_pass(now_);
    archive_.save(cluster_.changes());
    cluster_.on_saved();
    Strings told;
    for (const auto& [node, message] : cluster_.take_outbox()) {
      if (const auto* start = std::get_if<protocol::StartAttempt>(&message))
        told.push_back(fmt::format("start {} on {}", number(start->id.job), node));
      if (const auto* stop = std::get_if<protocol::StopAttempt>(&message))
        told.push_back(fmt::format("stop {} on {}", number(stop->id.job), node));
    }
    return told;
  }

  Strings report(JobId id, const std::string& node, std::optional<protocol::Outcome> outcome = {}) {
    cluster_.on_report(node, {{id, job(id).last_attempt}, true, std::move(outcome)}, now_);
    return settle();
  }

  Strings pass_time(Duration length) {
    cluster_.on_tick(length, now_ = now_ + length);
    return settle();
  }

  const model::Job& job(JobId id) const { return archive_.jobs.at(id); }
  protocol::Explanation explain(JobId id) const {
    return *cluster_.on(kAda, protocol::Explain{{id}}, now_);
  }
  static protocol::Outcome exited(int code) { return {.status = ExitStatus{code}}; }

  Instant now_{1h};
  int tokens_ = 0;
  MemoryArchive archive_;
  Cluster cluster_{
      {.nodes = {{"n1"}, {"n2"}, {.name = "n3", .features = {"xeon"}}}}, archive_, {}, now_};
};

}  // namespace muster::controller

#pragma once

#include <functional>
#include <map>

#include "agent/run_file.h"
#include "os/children.h"
#include "wire/link.h"

namespace muster::agent {

/// The runs on this node. Each has a keeper, a process that outlives the agent, and a file.
class Keepers {
 public:
  struct Site {
    std::string folder;
    os::Cpus cpus;
    Cgroup cgroup;
    Cgroup keeper_cgroup;
    std::string config_file;
  };

  using Tell = std::function<void(const controller::FromAgent&)>;

  /// Adopts the runs that an earlier agent left in the folder.
  Keepers(os::EventLoop& loop, os::Children& children, Site site, Tell tell);

  std::vector<controller::Report> reports() const;

  /// Of the runs that have not ended.
  std::vector<Assignment> assignments() const;
  bool is_idle() const;
  bool is_running(controller::RunId id) const;

  /// These are passed over from now on.
  void set_bad_gpus(std::vector<std::uint32_t> gpus) { bad_gpus_ = std::move(gpus); }

  void on(controller::Start start);
  void on(const controller::StopRun& stop);
  void on(const controller::Forget& forget);
  void on(const controller::SignalRun& signal);
  void on(const controller::StartStep& step);
  void on(const controller::SetPace& pace) { pass_on(pace.run, pace); }

 private:
  using RunId = controller::RunId;

  struct Run {
    Assignment assignment;
    controller::Report report;
    std::unique_ptr<wire::Link> link;
    int sweeps = 0;  ///< How many keepers have been sent to clean up after one that died.
    os::Subscription retry;
  };

  std::string path_of(RunId id) const;
  void adopt(const std::string& path);
  Assignment assign(controller::Start start) const;
  Result<void> start_keeper(Run& run, std::string_view payload);
  bool attach(Run& run);
  void on_frame(Run& run, std::string_view frame);
  void on_keeper_gone(Run& run);
  void sweep(Run& run, Duration pause);
  void conclude(Run& run, controller::Outcome outcome);
  bool pass_on(RunId id, const controller::ToAgent& message);

  os::EventLoop& loop_;
  os::Children& children_;
  Site site_;
  Tell tell_;
  std::map<RunId, Run> runs_;
  std::vector<std::uint32_t> bad_gpus_;
};

}  // namespace muster::agent

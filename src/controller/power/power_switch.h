#pragma once

#include <map>
#include <memory>

#include "controller/power/power.h"
#include "os/children.h"

namespace muster::controller {

/// Carries out power commands with ipmitool or the site's program, and reads the state back until
/// it is the wanted one or the time is up. A new command for a node replaces the one under way.
class PowerSwitch {
 public:
  using OnDone = std::function<void(const PowerCommand&, const Result<bool>& is_on)>;

  PowerSwitch(os::EventLoop& loop, os::Children& children, OnDone on_done)
      : loop_(loop), children_(children), on_done_(std::move(on_done)) {}

  void perform(const PowerCommand& command, const config::Config& config);

 private:
  struct Operation {
    PowerCommand command;
    Strings status_command;
    Duration limit{};
    std::chrono::steady_clock::time_point deadline;
    std::string complaint;  ///< The last line that the power command wrote to stderr.
    os::Subscription pause;
  };

  using OnResult =
      std::function<void(Operation&, const std::string& output, const std::string& errors)>;

  void run(const std::shared_ptr<Operation>& operation, const Strings& command, OnResult on_result);
  void read_back(Operation& operation);

  os::EventLoop& loop_;
  os::Children& children_;
  OnDone on_done_;
  std::map<std::string, std::shared_ptr<Operation>> operations_;
};

}  // namespace muster::controller

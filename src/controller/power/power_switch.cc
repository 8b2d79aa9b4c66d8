#include "controller/power/power_switch.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "os/files.h"
#include "os/self.h"

namespace muster::controller {
namespace {

Strings power_command(const Config& config, const std::string& node, PowerOrder::Action action) {
  const PowerRules& rules = config.power;
  const auto found = std::ranges::find(config.nodes, node, &NodeConfig::name);
  if (found == config.nodes.end() || found->bmc.empty()) {
    constexpr std::array kVerbs{"status", "on", "shutdown", "off"};
    Strings command = rules.command;
    command.insert(command.end(), {kVerbs.at(number(action)), node});
    return command;
  }
  constexpr std::array kVerbs{"status", "on", "soft", "off"};
  const bool has_port = std::ranges::count(found->bmc, ':') == 1;
  const auto [host, port] = cut(found->bmc, has_port ? ':' : '\0');
  Strings command = rules.ipmitool;
  const auto add = [&](const char* option, std::string_view value) {
    if (!value.empty()) command.insert(command.end(), {option, std::string(value)});
  };
  add("-H", host);
  add("-p", port);
  add("-U", rules.ipmi_user);
  add("-f", rules.ipmi_password_file);
  command.insert(command.end(), {"chassis", "power", kVerbs.at(number(action))});
  return command;
}

/// "Chassis Power is on", or just "on".
std::optional<bool> state_in(const std::string& output) {
  const auto all = words(output);
  const std::string last = all.empty() ? "" : lower_case(all.back());
  return last == "on" || last == "off" ? std::optional(last == "on") : std::nullopt;
}

}  // namespace

void PowerSwitch::perform(const PowerOrder& order, const Config& config) {
  const auto task = tasks_[order.node] = std::make_shared<Task>(
      Task{.order = order,
           .status_command = power_command(config, order.node, PowerOrder::Action::kAsk),
           .limit = config.power.switch_limit,
           .deadline = std::chrono::steady_clock::now() + config.power.switch_limit});
  if (order.action == PowerOrder::Action::kAsk) return read_back(*task);
  run(task, power_command(config, order.node, order.action),
      [this](Task& same, const std::string&, const std::string& errors) {
        same.complaint = errors;
        read_back(same);
      });
}

void PowerSwitch::run(const std::shared_ptr<Task>& task, const Strings& command,
                      OnResult on_result) {
  const auto errors = std::make_shared<os::Fd>(os::make_memory_file("").value_or(os::Fd()));
  os::Process process{.arguments = command,
                      .environment = os::own_environment(),
                      .grouping = os::Grouping::kOwnSession};
  if (*errors) process.fds[STDERR_FILENO] = errors->get();
  children_.capture(std::move(process), task->limit,
                    [errors, weak = std::weak_ptr(task),
                     on_result = std::move(on_result)](const std::optional<std::string>& output) {
                      const auto alive = weak.lock();
                      if (!alive) return;
                      const std::string said = *errors ? os::read_back(*errors) : "";
                      on_result(*alive, output.value_or(""),
                                output ? std::string(split(trim(said), '\n').back().substr(0, 200))
                                       : "the command could not be run, or hung");
                    });
}

void PowerSwitch::read_back(Task& task) {
  run(tasks_.at(task.order.node), task.status_command,
      [this](Task& same, const std::string& output, const std::string& errors) {
        using Action = PowerOrder::Action;
        const std::optional<bool> is_on = state_in(output);
        const Action action = same.order.action;
        const bool is_done = is_on && (action == Action::kAsk || *is_on == (action == Action::kOn));
        if (!is_done && std::chrono::steady_clock::now() < same.deadline) {
          same.pause = loop_.after(std::min<Duration>(same.limit / 20, 3s),
                                   [this, &same] { read_back(same); });
          return;
        }
        const std::string& trouble = same.complaint.empty() ? errors : same.complaint;
        Result<bool> result = fail({trouble.empty() ? "its state cannot be read" : trouble});
        if (is_done || (is_on && trouble.empty())) result = *is_on;
        tasks_.erase(same.order.node);  // The caller keeps it alive.
        on_done_(same.order, result);
      });
}

}  // namespace muster::controller

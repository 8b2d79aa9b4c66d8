#include "controller/power/power_switch.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "os/files.h"
#include "os/self.h"

namespace muster::controller {
namespace {

const char* verb_for(PowerCommand::Action action, const char* for_shut_down) {
  using enum PowerCommand::Action;
  return action == kAsk ? "status" : action == kOn ? "on" : action == kCut ? "off" : for_shut_down;
}

Strings power_command(const config::Config& config, const std::string& node,
                      PowerCommand::Action action) {
  const config::PowerRules& rules = config.power;
  const auto found = std::ranges::find(config.nodes, node, &config::NodeConfig::name);
  if (found == config.nodes.end() || found->bmc.empty()) {
    Strings command = rules.command;
    command.insert(command.end(), {verb_for(action, "shutdown"), node});
    return command;
  }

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
  command.insert(command.end(), {"chassis", "power", verb_for(action, "soft")});
  return command;
}

/// "Chassis Power is on", or just "on".
std::optional<bool> state_in(const std::string& output) {
  const auto all = words(output);
  const std::string last = all.empty() ? "" : lower_case(all.back());
  return last == "on" || last == "off" ? std::optional(last == "on") : std::nullopt;
}

}  // namespace

void PowerSwitch::perform(const PowerCommand& command, const config::Config& config) {
  const auto operation = operations_[command.node] = std::make_shared<Operation>(
      Operation{.command = command,
                .status_command = power_command(config, command.node, PowerCommand::Action::kAsk),
                .limit = config.power.switch_limit,
                .deadline = std::chrono::steady_clock::now() + config.power.switch_limit});
  if (command.action == PowerCommand::Action::kAsk) return read_back(*operation);
  run(operation, power_command(config, command.node, command.action),
      [this](Operation& same, const std::string&, const std::string& errors) {
        same.complaint = errors;
        read_back(same);
      });
}

void PowerSwitch::run(const std::shared_ptr<Operation>& operation, const Strings& command,
                      OnResult on_result) {
  const auto errors = std::make_shared<os::Fd>(os::make_memory_file("").value_or(os::Fd()));
  os::Process process{.arguments = command,
                      .environment = os::own_environment(),
                      .grouping = os::Grouping::kOwnSession};
  if (*errors) process.fds[STDERR_FILENO] = errors->get();
  children_.capture(std::move(process), operation->limit,
                    [errors, weak = std::weak_ptr(operation),
                     on_result = std::move(on_result)](const std::optional<std::string>& output) {
                      const auto alive = weak.lock();
                      if (!alive) return;
                      const std::string said = *errors ? os::read_back(*errors) : "";
                      on_result(*alive, output.value_or(""),
                                output ? std::string(split(trim(said), '\n').back().substr(0, 200))
                                       : "the command could not be run, or hung");
                    });
}

void PowerSwitch::read_back(Operation& operation) {
  run(operations_.at(operation.command.node), operation.status_command,
      [this](Operation& same, const std::string& output, const std::string& errors) {
        using Action = PowerCommand::Action;
        const std::optional<bool> is_on = state_in(output);
        const Action action = same.command.action;
        const bool is_done = is_on && (action == Action::kAsk || *is_on == (action == Action::kOn));
        if (!is_done && std::chrono::steady_clock::now() < same.deadline) {
          same.pause = loop_.after(std::min<Duration>(same.limit / 20, 3s),
                                   [this, &same] { read_back(same); });
          return;
        }
        const std::string& trouble = same.complaint.empty() ? errors : same.complaint;
        Result<bool> result = fail({trouble.empty() ? "its state cannot be read" : trouble});
        if (is_done || (is_on && trouble.empty())) result = *is_on;
        operations_.erase(same.command.node);  // The caller keeps it alive.
        on_done_(same.command, result);
      });
}

}  // namespace muster::controller

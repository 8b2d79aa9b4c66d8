#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "command/launch_options.h"
#include "command/shim.h"
#include "os/files.h"
#include "os/self.h"
#include "pbs/commands.h"

namespace muster::pbs {
namespace {

/// A line of the node file.
struct NodeFileLine {
  std::string node;
  std::size_t node_number = 0;
  std::size_t number = 0;
};

/// Only the job's first node has the file. Elsewhere the lines of each node are taken together.
std::vector<NodeFileLine> node_file_lines(const Environment& environment) {
  const auto hosts = model::parse_host_list(value_of(environment, "MUSTER_JOB_TASKS_BY_NODE"));
  std::vector<NodeFileLine> lines;
  std::map<std::string_view, std::size_t> node_numbers;
  if (!hosts) return lines;
  for (const model::Host& host : *hosts) {
    const std::size_t node_number = node_numbers.size();
    node_numbers[host.name] = node_number;
    for (std::uint32_t k = 0; k < std::max(host.slots, 1U); ++k)
      lines.push_back({host.name, node_number, lines.size()});
  }
  const std::string file = os::read_or_empty(std::string(value_of(environment, "PBS_NODEFILE")));
  const auto names = words(file);
  if (names.size() != lines.size()) return lines;
  for (std::size_t i = 0; i < names.size(); ++i)
    lines[i] = {std::string(names[i]), node_numbers[names[i]], i};
  return lines;
}

int run_in(std::span<const NodeFileLine> slots, const Strings& command) {
  // A program for each task, since each has its own numbers.
  model::Launch launch{.cpus_per_rank = 1, .serves_mpi = false, .input = {}, .keep_going = true};
  model::Hosts mentions;
  for (const NodeFileLine& slot : slots) {
    mentions.push_back({slot.node});
    launch.programs.push_back({.arguments = command,
                               .ranks = 1,
                               .variables = {{"PBS_NODENUM", std::to_string(slot.node_number)},
                                             {"PBS_VNODENUM", std::to_string(slot.number)},
                                             {"PBS_TASKNUM", std::to_string(slot.number + 2)}}});
  }
  launch.skip_checks = slots.size() > 1;  // It would check the program once for each task.
  launch.where.hosts = std::move(mentions);
  launch.where.is_sequential = true;
  launch.binding.to = resource::Level::kNone;
  return command::launch_job(std::move(launch));
}

}  // namespace

int pbsdsh(const Strings& arguments) {
  using dialect::store, dialect::set_flag;
  const command::Shim shim("pbsdsh", "[OPTIONS] [--] PROGRAM [ARGUMENTS]");
  const auto parse = [](std::string_view text) { return parse_count(text, 0, UINT32_MAX); };
  std::optional<std::uint32_t> copies;
  std::optional<std::uint32_t> index;
  std::string host;
  bool once_a_node = false;
  bool in_turn = false;
  const auto command = shim.read({{"c=", store(copies, parse)},
                                  {"n=", store(index, parse)},
                                  {"h=", store(host)},
                                  {"u", set_flag(once_a_node)},
                                  {"s", set_flag(in_turn)},
                                  {"o v E"}},
                                 arguments, dialect::Operands::kEndFlags);
  if (!command) return shim.fail(command.error(), command::kBadUsage);
  if (command->empty()) return shim.fail({.cause = "no program was named"}, command::kBadUsage);
  std::vector<NodeFileLine> slots = node_file_lines(os::own_environment());
  if (slots.empty()) return shim.fail({.cause = "not executing under PBS"});
  if (index) slots = {slots[*index % slots.size()]};
  if (!host.empty())
    std::erase_if(slots, [&](const NodeFileLine& slot) { return slot.node != host; });
  if (once_a_node || !host.empty()) {
    std::set<std::string> seen;
    std::erase_if(slots, [&](const NodeFileLine& slot) { return !seen.insert(slot.node).second; });
  }
  if (copies) slots.resize(std::min<std::size_t>(*copies, slots.size()));
  if (slots.empty()) return shim.fail({.cause = fmt::format("the job has no such node {}", host)});
  if (!in_turn) return run_in(slots, *command);
  int exit_code = 0;
  for (const NodeFileLine& slot : slots)
    exit_code = std::max(exit_code, run_in({&slot, 1}, *command));
  return exit_code;
}

}  // namespace muster::pbs

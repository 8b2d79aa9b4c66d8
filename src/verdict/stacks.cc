#include "verdict/stacks.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "base/host_list.h"
#include "verdict/frames.h"

namespace muster::verdict {
namespace {

bool has_python_frames(const Stack& stack) { return std::ranges::any_of(stack, &Frame::is_python); }

/// PyTorch's own function, such as all_reduce, says more than the C++ that it waits in.
std::string name_of_wait(const Stack& stack, std::size_t entry) {
  const Frame& call = stack[entry];
  if (mpi_entry(stack))
    return call.function.starts_with("PMPI_") ? call.function.substr(1) : "an MPI call";
  if (call.may_await_nccl) return call.function.empty() ? "a call of CUDA" : call.function;
  const auto python = std::ranges::find_if(stack, &Frame::is_python);
  const auto caller = std::find_if(python, stack.end(), [](const Frame& frame) {
    return frame.module != "torch" && frame.module != "python";
  });
  // Decorators, and the calling of a module, stand between the caller and what it asked for.
  const auto asked = std::find_if(std::make_reverse_iterator(caller),
                                  std::make_reverse_iterator(python), [](const Frame& frame) {
                                    return !frame.function.starts_with('_') &&
                                           frame.function != "wrapper" && frame.function != "inner";
                                  });
  return asked.base() == python ? "a collective" : "the collective of " + asked->function + "()";
}

/// What ranks must share to count as being at the same place.
Strings identity_of(const Stack& stack) {
  const bool waits = wait_entry(stack).has_value();
  const bool is_python = has_python_frames(stack);
  const Frame* own = program_frame(stack);
  // The callers say which call it is. The library's own frame can differ by the rank's role.
  Strings texts{waits ? "waiting" : ""};
  for (const Frame& frame : std::span(stack).subspan(waits && stack.size() > 1 ? 1 : 0)) {
    // Within one line of the user's, ranks that work are seldom in the same part of a package.
    if (!is_python || &frame == own || (waits ? frame.is_python : is_own_python(frame)))
      texts.push_back(frame.text());
  }
  return texts;
}

/// Which frames are worth a line.
std::vector<bool> frames_to_show(const Stack& stack) {
  constexpr std::size_t kInnerLines = 12;
  constexpr std::size_t kOuterLines = 4;
  constexpr std::size_t kInnerLinesUnderPython = 3;
  std::size_t count = stack.size();
  while (count > 1 && is_of_the_system(stack[count - 1])) --count;
  const bool is_python = has_python_frames(stack);
  const Frame* own = program_frame(stack);
  std::vector<bool> shown(count);
  std::size_t own_lines = 0;
  for (std::size_t i = 0; i < count; ++i) {
    if (!is_python) {
      shown[i] = i < kInnerLines || i + kOuterLines >= count;
    } else if (is_own_python(stack[i])) {
      shown[i] = ++own_lines <= kInnerLines || i + kOuterLines >= count;
    } else {
      // Of a run of the packages' frames, the innermost and the one that the user called.
      shown[i] = i < kInnerLinesUnderPython || &stack[i] == own ||
                 (stack[i].is_python && !stack[i - 1].is_python) ||
                 (own_lines == 0 && i + 1 < count && is_own_python(stack[i + 1]));
    }
  }
  return shown;
}

}  // namespace

std::string Frame::text() const {
  if (function.empty()) return fmt::format("{}+{:#x}", module, offset);
  if (file.empty()) return fmt::format("{} in {}", function, module);
  return fmt::format("{} at {}:{}", function, file, line);
}

std::string place_of(const Stack& stack) {
  const Frame* own = program_frame(stack);
  if (const auto entry = wait_entry(stack)) {
    return fmt::format("in {}{}", name_of_wait(stack, *entry),
                       own == nullptr ? "" : ", called from " + own->text());
  }
  // In a stripped program, the call that it waits in says more than an offset.
  if ((own == nullptr || own->function.empty()) && !stack.empty() && !stack[0].function.empty())
    return "idle in " + stack[0].function;
  return own == nullptr ? "idle" : "idle in " + own->text();
}

Strings stack_lines(const Stack& stack) {
  const std::vector<bool> shown = frames_to_show(stack);
  Strings lines;
  for (std::size_t i = 0; i < shown.size();) {
    std::size_t hidden = 0;
    while (i + hidden < shown.size() && !shown[i + hidden]) ++hidden;
    lines.push_back(hidden > 1 ? fmt::format("... {} more frames", hidden)
                               : fmt::format("#{} {}", i, stack[i].text()));
    i += std::max<std::size_t>(hidden, 1);
  }
  if (std::ranges::any_of(stack, runs_python))
    lines.emplace_back("(no Python frames: try py-spy dump, or python -X faulthandler)");
  return lines;
}

std::vector<StackGroup> merge_stacks(std::span<const RankSample> samples) {
  std::map<Strings, StackGroup> by_place;
  for (const RankSample& sample : samples) {
    const auto inside = static_cast<std::ptrdiff_t>(wait_entry(sample.stack).value_or(0));
    const Stack stack(sample.stack.begin() + inside, sample.stack.end());
    StackGroup& group = by_place[identity_of(stack)];
    group.stack = stack;
    group.processes.push_back(sample.process);
  }
  std::vector<StackGroup> groups;
  for (auto& [place, group] : by_place) {
    std::ranges::sort(group.processes);
    groups.push_back(std::move(group));
  }
  std::ranges::sort(groups, {}, [](const StackGroup& group) {
    return std::tuple(group.processes.size(), wait_entry(group.stack).has_value(),
                      group.processes.front());
  });
  return groups;
}

std::optional<ProcessId> odd_one_out(std::span<const StackGroup> groups) {
  std::vector<ProcessId> not_waiting;
  std::size_t waiting = 0;
  for (const StackGroup& group : groups) {
    if (wait_entry(group.stack)) {
      waiting += group.processes.size();
    } else {
      not_waiting.insert(not_waiting.end(), group.processes.begin(), group.processes.end());
    }
  }
  if (waiting > 0 && !not_waiting.empty()) {
    return not_waiting.size() == 1 ? std::optional(not_waiting.front()) : std::nullopt;
  }
  const bool one_against_many =
      groups.size() == 2 && groups[0].processes.size() == 1 && groups[1].processes.size() > 1;
  return one_against_many ? std::optional(groups[0].processes.front()) : std::nullopt;
}

std::string name_ranks(std::span<const ProcessId> processes) {
  constexpr std::size_t kMaxWorldsNamed = 3;
  std::map<WorldId, std::vector<std::uint32_t>> by_world;
  for (const ProcessId& process : processes)
    by_world[process.world].push_back(number(process.rank));
  if (by_world.size() > kMaxWorldsNamed) {
    return fmt::format("{} ranks of {} worlds", processes.size(), by_world.size());
  }
  Strings parts;
  for (const auto& [world, ranks] : by_world) {
    parts.push_back(fmt::format("rank{} {}", ranks.size() == 1 ? "" : "s", fold_numbers(ranks)));
    if (world != WorldId{}) parts.back() += fmt::format(" of spawned world {}", number(world));
  }
  return join(parts, " and ");
}

std::string name_rank(ProcessId process) { return name_ranks({&process, 1}); }

}  // namespace muster::verdict

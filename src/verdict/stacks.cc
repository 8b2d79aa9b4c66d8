#include "verdict/stacks.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/host_list.h"

namespace muster::verdict {
namespace {

bool is_in_mpi(const Frame& frame) {
  // The module counts as well as the name, for a tail call leaves no frame of MPI_Barrier itself.
  // libmpich, libmpifort and libmpi_mpifh are MPI; libmpilib or a program's mpi_helper need not be.
  constexpr auto kLibraries = std::to_array<std::string_view>(
      {"libmpi.", "libmpi_", "libmpich", "libmpifort", "libmpicxx"});
  constexpr auto kFunctions = std::to_array<std::string_view>({"MPI_", "PMPI_", "pmpi_"});
  return starts_with_any(frame.module, kLibraries) || starts_with_any(frame.function, kFunctions);
}

bool is_of_the_system(const Frame& frame) {
  constexpr auto kLibraries = std::to_array<std::string_view>(
      {"libc.", "libc-", "libm.", "libpthread", "libstdc++", "libgcc_s", "libgfortran", "libifcore",
       "ld-linux", "linux-vdso", "[vdso", "libmuster-watch"});
  return starts_with_any(frame.module, kLibraries) || frame.function == "_start";
}

Strings texts_of(const Stack& stack) {
  Strings texts;
  for (const Frame& frame : stack) texts.push_back(frame.text());
  return texts;
}

}  // namespace

std::string Frame::text() const {
  if (function.empty()) return fmt::format("{}+{:#x}", module, offset);
  if (file.empty()) return fmt::format("{} in {}", function, module);
  return fmt::format("{} at {}:{}", function, file, line);
}

std::optional<std::size_t> mpi_entry(const Stack& stack) {
  const auto outermost = std::find_if(stack.rbegin(), stack.rend(), is_in_mpi);
  if (outermost == stack.rend()) return std::nullopt;
  return static_cast<std::size_t>(stack.rend() - outermost) - 1;
}

const Frame* program_frame(const Stack& stack) {
  const auto entry = mpi_entry(stack);
  const auto outside = std::span(stack).subspan(entry ? *entry + 1 : 0);
  const auto found = std::ranges::find_if_not(outside, is_of_the_system);
  return found == outside.end() ? nullptr : &*found;
}

std::string place_of(const Stack& stack) {
  const Frame* own = program_frame(stack);
  if (const auto entry = mpi_entry(stack)) {
    const std::string& name = stack[*entry].function;
    return fmt::format("in {}{}", name.starts_with("PMPI_") ? name.substr(1) : "an MPI call",
                       own == nullptr ? "" : ", called from " + own->text());
  }
  // In a stripped program, the call that it waits in says more than an offset.
  if ((own == nullptr || own->function.empty()) && !stack.empty() && !stack[0].function.empty())
    return "idle in " + stack[0].function;
  return own == nullptr ? "idle" : "idle in " + own->text();
}

Strings stack_lines(const Stack& stack) {
  constexpr std::size_t kInnerLines = 12;
  constexpr std::size_t kOuterLines = 4;
  std::size_t count = stack.size();
  while (count > 1 && is_of_the_system(stack[count - 1])) --count;

  Strings lines;
  for (std::size_t i = 0; i < count; ++i) {
    if (i == kInnerLines && count > kInnerLines + kOuterLines + 1) {
      lines.push_back(fmt::format("... {} more frames", count - kOuterLines - i));
      i = count - kOuterLines;
    }
    lines.push_back(fmt::format("#{} {}", i, stack[i].text()));
  }
  return lines;
}

std::vector<StackGroup> merge_stacks(std::span<const RankSample> samples) {
  std::map<Strings, StackGroup> by_place;
  for (const RankSample& sample : samples) {
    const auto inside = static_cast<std::ptrdiff_t>(mpi_entry(sample.stack).value_or(0));
    const Stack stack(sample.stack.begin() + inside, sample.stack.end());
    Strings place = texts_of(stack);
    // The callers say which call it is. The library's own frame can differ by the rank's role.
    if (mpi_entry(stack) && stack.size() > 1) place.front() = "MPI";
    StackGroup& group = by_place[place];
    group.stack = stack;
    group.processes.push_back(sample.process);
  }
  std::vector<StackGroup> groups;
  for (auto& [place, group] : by_place) {
    std::ranges::sort(group.processes);
    groups.push_back(std::move(group));
  }
  std::ranges::sort(groups, {}, [](const StackGroup& group) {
    return std::tuple(group.processes.size(), mpi_entry(group.stack).has_value(),
                      group.processes.front());
  });
  return groups;
}

std::optional<ProcessId> odd_one_out(std::span<const StackGroup> groups) {
  std::vector<ProcessId> outside_mpi;
  std::size_t inside_mpi = 0;
  for (const StackGroup& group : groups) {
    if (mpi_entry(group.stack)) {
      inside_mpi += group.processes.size();
    } else {
      outside_mpi.insert(outside_mpi.end(), group.processes.begin(), group.processes.end());
    }
  }
  if (inside_mpi > 0 && !outside_mpi.empty()) {
    return outside_mpi.size() == 1 ? std::optional(outside_mpi.front()) : std::nullopt;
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

#include "launch/labeller.h"

#include <fmt/core.h>

namespace muster::launch {

std::string Labeller::label(const wire::Output& output, const std::string& file,
                            const std::function<std::string(ProcessId)>& label_of) {
  const auto [world, rank] = output.process;
  const std::string prefix = label_of ? label_of(output.process)
                             : world == WorldId{}
                                 ? fmt::format("[{}] ", number(rank))
                                 : fmt::format("[{}:{}] ", number(world), number(rank));
  std::optional<ProcessId>& owner = mid_line_[{output.channel, file}];
  std::string labelled;
  if (owner && owner != output.process) {
    labelled = "\n";  // Without a break, this rank's output would seem to be the other's.
    owner.reset();
  }
  for (std::string_view rest = output.bytes; !rest.empty();) {
    // After a bare \r the line is drawn again from its start, so it needs its label again.
    std::size_t length = std::min(rest.find_first_of("\r\n"), rest.size() - 1) + 1;
    if (rest.substr(length - 1).starts_with("\r\n")) ++length;
    if (!owner) labelled += prefix;
    labelled += rest.substr(0, length);
    rest.remove_prefix(length);
    const bool at_start = labelled.ends_with('\n') || labelled.ends_with('\r');
    owner = at_start ? std::nullopt : std::optional(output.process);
  }
  return labelled;
}

}  // namespace muster::launch

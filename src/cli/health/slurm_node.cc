#include "cli/health/slurm_node.h"

#include <fmt/core.h>

#include "base/host_list.h"
#include "os/command.h"
#include "os/self.h"
#include "os/shims.h"

namespace muster::cli {
namespace {

constexpr std::string_view kOurReason = "muster: ";

Result<std::string> run_scontrol(Strings arguments) {
  arguments.insert(arguments.begin(), "scontrol");
  Environment environment = os::without_shims(os::own_environment());
  environment["PATH"] += ":/usr/local/bin";  // slurmd gives us no PATH.
  auto result = os::run_command({.arguments = arguments, .environment = environment}, 10s);
  if (result && !result->status.ok())
    return fail({.cause = fmt::format("scontrol: {}", trim(result->errors + result->output))});
  return result.map([](const os::CommandResult& done) { return done.output; });
}

}  // namespace

Result<SlurmNode> SlurmNode::find() {
  SlurmNode node;
  node.name_ = value_of(os::own_environment(), "SLURMD_NODENAME");
  if (node.name_.empty()) node.name_ = short_host_name(os::host_name());
  return node.read().map([&] { return node; });
}

Result<void> SlurmNode::read() {
  return run_scontrol({"show", "node", name_}).map([this](const std::string& text) {
    reason_.clear();
    for (const std::string_view line : split(text, '\n')) {
      const auto [key, value] = cut(trim(line), '=');
      if (key == "State") state_ = cut(value, ' ').first;
      if (key == "Reason") reason_ = value;
    }
  });
}

bool SlurmNode::is_drained_by_us() const { return is_drained() && reason_.starts_with(kOurReason); }

Result<void> SlurmNode::settle(const std::string& trouble) {
  // The state is read again, since an administrator may have drained the node while the checks ran.
  if (auto fresh = read(); !fresh) return fresh;
  const std::string reason = fmt::format("{}{}", kOurReason, trouble);
  const bool is_settled =
      is_drained() ? !is_drained_by_us() || (!trouble.empty() && reason_.starts_with(reason))
                   : trouble.empty();
  if (is_settled) return {};
  Strings update{"update", "NodeName=" + name_, trouble.empty() ? "State=RESUME" : "State=DRAIN"};
  if (!trouble.empty()) update.push_back("Reason=" + reason);
  auto done = run_scontrol(update).and_then([this](const std::string&) { return read(); });
  if (!done || is_drained() != trouble.empty()) return done;
  return fail({.cause = fmt::format("{} is still {} in Slurm", name_, state_)});
}

}  // namespace muster::cli

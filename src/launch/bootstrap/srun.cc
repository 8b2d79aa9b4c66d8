#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/host_list.h"
#include "launch/bootstrap/bootstrap.h"
#include "os/files.h"
#include "wire/ticket.h"

namespace muster::launch {
namespace {

constexpr std::string_view kFailedOnNode = " failed on node ";

/// srun takes its options from the environment too, and the job's would give the shepherd one
/// task's share of a node. With none, a step has all that the job has there.
bool shapes_a_step(std::string_view name) {
  constexpr auto kPrefixes = std::to_array<std::string_view>({"SRUN_",
                                                              "SLURM_NTASKS",
                                                              "SLURM_NPROCS",
                                                              "SLURM_CPUS_PER_",
                                                              "SLURM_TRES_",
                                                              "SLURM_CPU_BIND",
                                                              "SLURM_GPU_BIND",
                                                              "SLURM_GPUS",
                                                              "SLURM_THREADS_PER_CORE",
                                                              "SLURM_OVERCOMMIT",
                                                              "SLURM_MEM_BIND",
                                                              "SLURM_DIST",
                                                              "SLURM_HINT",
                                                              "SLURM_EXACT",
                                                              "SLURM_EXCLUSIVE",
                                                              "SLURM_HOSTFILE",
                                                              "SLURM_LABELIO",
                                                              "SLURM_STDINMODE",
                                                              "SLURM_STDOUTMODE",
                                                              "SLURM_STDERRMODE"});
  return starts_with_any(name, kPrefixes);
}

class Srun final : public Bootstrap {
 public:
  Srun(Environment environment, std::map<std::string, Strings> options)
      : environment_(std::move(environment)), options_(std::move(options)) {
    std::erase_if(environment_, [](const auto& variable) { return shapes_a_step(variable.first); });
  }

  /// A step for each node would load the controller; one for all would die with any dead node.
  std::uint32_t call_size() const override {
    const auto differs = [this](const auto& host) {
      return host.second != options_.begin()->second;
    };
    return std::ranges::any_of(options_, differs) ? 1 : must_start_all() ? kMaxHosts : 32;
  }

  /// On Slingshot each step gets a network of its own, so ranks of two could not talk.
  bool must_start_all() const override {
    return !os::list_directory(
                fmt::format("{}/sys/class/cxi", value_of(environment_, "MUSTER_SYSTEM_ROOT")))
                .empty();
  }

  /// srun passes on no stdin until the step has started on all its nodes, so one dead node would
  /// silence the rest. But the ticket of a step for all hosts can be too long for a variable.
  TicketBy ticket_by() const override {
    return must_start_all() ? TicketBy::kStdin : TicketBy::kVariable;
  }

  os::Process command(std::span<const model::Host> hosts, const Strings& shepherd) const override {
    Strings arguments{
        "srun",
        "--job-name=muster",
        fmt::format("--nodes={}", hosts.size()),
        fmt::format("--ntasks={}", hosts.size()),
        "--nodelist=" + fold_hosts(model::names_of({hosts.begin(), hosts.end()})),
        "--overlap",
        "--no-kill",
        "--kill-on-bad-exit=0",
        "--wait=0",
        "--mpi=none",
        "--cpu-bind=none",
        fmt::format("--export={}",
                    ticket_by() == TicketBy::kVariable ? wire::kTicketVariable : "NONE"),
        "--input=all",
        "--chdir=/"};
    if (const auto own = options_.find(hosts.front().name); own != options_.end())
      arguments.insert(arguments.begin() + 1, own->second.begin(), own->second.end());
    arguments.insert(arguments.end(), shepherd.begin(), shepherd.end());
    // No signal if we die: srun would kill the shepherds before they had cleaned up.
    return {.arguments = arguments, .environment = environment_};
  }

  std::optional<CallFailure> explain(ExitStatus status, std::string_view errors) const override {
    if (const std::size_t at = errors.find(kFailedOnNode); at != std::string_view::npos) {
      const std::string_view reason = cut(cut(errors.substr(at), '\n').first, ':').second;
      return CallFailure{{.text = fmt::format("srun cannot start a task there:{}", reason)}};
    }
    // srun gives the cause first, and then several lines about giving up.
    const std::size_t first = errors.find("srun: error: ");
    const bool quotes_srun =
        first != std::string_view::npos && !contains(errors, "muster-shepherd");
    return Bootstrap::explain(status, quotes_srun ? cut(errors.substr(first), '\n').first : errors);
  }

  Strings culprits(std::string_view errors) const override {
    Strings names;
    for (std::size_t at = 0; (at = errors.find(kFailedOnNode, at)) != std::string_view::npos;) {
      at += kFailedOnNode.size();
      names.emplace_back(cut(errors.substr(at), ':').first);
    }
    return names;
  }

 private:
  Environment environment_;
  std::map<std::string, Strings> options_;
};

}  // namespace

std::unique_ptr<Bootstrap> srun(Environment environment, std::map<std::string, Strings> options) {
  return std::make_unique<Srun>(std::move(environment), std::move(options));
}

}  // namespace muster::launch

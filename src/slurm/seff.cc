// seff: how much of what it was given a job has used.
#include <fmt/core.h>

#include "client/job_text.h"
#include "model/spec_text.h"
#include "model/usage_advice.h"
#include "os/self.h"
#include "slurm/commands.h"
#include "slurm/selection.h"
#include "slurm/spelling.h"

namespace muster::slurm {
namespace {

std::string seff_size(std::uint64_t bytes) {
  auto amount = static_cast<double>(bytes) / kMiB;
  std::string_view units = "MGTPE";
  for (; amount >= kKiB; amount /= kKiB) units.remove_prefix(1);
  return fmt::format("{:.2f} {}B", amount, units.front());
}

/// Memory is that of the fullest node, which is what a request must cover.
void print_efficiency(const model::Job& job, Instant now) {
  const model::Attempt& attempt = job.attempt();
  const Duration ran = elapsed(attempt, now);
  const std::uint64_t peak = attempt.usage.peak_memory_bytes;
  const std::uint64_t per_node = memory_per_node(attempt);
  fmt::print("CPU Utilized: {}\n",
             long_duration(std::chrono::round<std::chrono::seconds>(attempt.usage.cpu_time)));
  fmt::print("CPU Efficiency: {:.2f}% of {} core-walltime\n", 100 * efficiency(attempt).value_or(0),
             long_duration(ran * static_cast<std::int64_t>(size_of(job).cpus)));
  if (const auto share = gpu_efficiency(attempt))
    fmt::print("GPU Efficiency: {:.2f}% of {}\n", 100 * *share, count_of(size_of(job).gpus, "GPU"));
  fmt::print("Job Wall-clock time: {}\n", long_duration(ran));
  fmt::print("Memory Utilized: {}{}\n", seff_size(peak),
             attempt.allocation.size() > 1 ? " (on its fullest node)" : "");
  fmt::print("Memory Efficiency: {:.2f}% of {} ({}/node)\n",
             per_node == 0 ? 0 : 100 * static_cast<double>(peak) / static_cast<double>(per_node),
             seff_size(resources_of(attempt).memory_mib * kMiB), seff_size(per_node));
  if (const std::string line = usage_line(job, now); !line.empty()) fmt::print("It {}.\n", line);
}

void print_seff(const model::Job& job, std::string_view cluster) {
  const model::Attempt& attempt = job.attempt();
  fmt::print("Job ID: {}\n", number(job.id));
  if (job.name.index) fmt::print("Array Job ID: {}\n", format_job_name(job.name));
  fmt::print("Cluster: {}\nUser/Group: {}/{}\n", cluster, client::name_of(job.user),
             group_of(job.user).name);
  fmt::print("State: {}{}\n", state_of(job).name,
             is_over(job.state)
                 ? fmt::format(" (exit code {})", attempt.status.value_or(ExitStatus{}).code)
                 : "");
  const Size size = size_of(job);
  if (size.cpus == 1) {
    fmt::print("Cores: 1\n");
  } else {
    fmt::print("Nodes: {}\nCores per node: {}\n", size.nodes,
               size.cpus / std::max<std::uint64_t>(size.nodes, 1));
  }
  if (job.state != model::JobState::kPending) return print_efficiency(job, os::now());
  fmt::print("Efficiency not available for jobs in the PENDING state.\n");
}

}  // namespace

int seff(const Strings& arguments) {
  constexpr int kNoSuchJob = 2;
  const command::Shim shim("seff", "JOB");
  const auto patterns = shim.read({}, arguments).and_then([](const Strings& operands) {
    return parse_job_patterns(join(operands, ","));
  });
  if (!patterns) return shim.fail(patterns.error());
  if (patterns->size() != 1) return shim.fail({.cause = "name one job, as in: seff 1234"});
  auto connection = Connection::open(shim, {});
  if (!connection) return shim.fail(connection.error());
  const auto views = connection->jobs(patterns->front());
  if (!views) return shim.fail(views.error());
  if (views->empty()) return shim.fail({.cause = "Job not found."}, kNoSuchJob);
  // In Slurm, an array's own id is also that of its last element.
  print_seff(views->back().job, connection->name);
  return 0;
}

}  // namespace muster::slurm

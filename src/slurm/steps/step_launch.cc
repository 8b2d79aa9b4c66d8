#include "slurm/steps/step_launch.h"

#include <fmt/core.h>

#include <algorithm>

#include "command/session.h"
#include "model/spec_text.h"
#include "model/variables.h"
#include "os/files.h"
#include "os/self.h"

namespace muster::slurm {
namespace {

using schedule::StepLayout;

/// These start ranks of their own, and serve them PMI themselves.
bool is_another_launchers_daemon(std::string_view program) {
  const std::string_view name = base_name(program);
  return name.starts_with("hydra_") || name == "pmi_proxy" || name == "orted" || name == "prted";
}

void add_step_variables(model::Launch& launch, const dialect::Request& request, std::uint32_t step,
                        const StepLayout& layout) {
  const Environment caller = os::own_environment();
  Environment& variables = launch.variables = request.exports.settings;
  for (const auto& [name, value] : caller) {
    if (name.starts_with("SLURM_") && name != "SLURM_DISTRIBUTION") variables.emplace(name, value);
  }
  Strings nodes;
  std::vector<std::uint32_t> counts;
  std::uint32_t tasks = 0;
  for (const dialect::NodeShare& share : layout.shares) {
    nodes.push_back(share.node);
    counts.push_back(share.tasks);
    tasks += share.tasks;
  }
  const auto set = [&](std::string_view names, const auto& value) {
    for (const auto name : words(names))
      variables[fmt::format("SLURM_{}", name)] = fmt::format("{}", value);
  };
  set("STEP_ID STEPID", step);
  set("NTASKS NPROCS STEP_NUM_TASKS", tasks);
  set("NNODES STEP_NUM_NODES", nodes.size());
  set("NODELIST STEP_NODELIST", dialect::fold_in_order(nodes));
  set("TASKS_PER_NODE STEP_TASKS_PER_NODE", dialect::fold_counts(counts));
  set("SRUN_COMM_HOST", os::host_name());
  if (request.spec.first().cpus_per_task) set("CPUS_PER_TASK", layout.cpus_per_task);
  if (launch.mapping == model::Mapping::kRoundRobin) {
    // Intel MPI would take these for a layout in blocks, and believe them over PMI.
    variables.erase("SLURM_TASKS_PER_NODE");
  }
  launch.is_slurm_step = true;
}

void direct_output(model::Launch& launch, const model::JobSpec& stated, const model::Job& job,
                   std::uint32_t step, const StepLayout& layout, std::uint32_t tasks) {
  model::OutputOptions& output = launch.output;
  output.append = stated.append || job.spec().append || job.restarts != 0;
  output.label_of = [width = std::to_string(tasks - 1).size()](ProcessId process) {
    return fmt::format("{:>{}}: ", number(process.rank), width);
  };
  if (stated.stdout_path.empty() && stated.stderr_path.empty()) return;

  std::vector<std::uint32_t> slots;
  for (const dialect::NodeShare& share : layout.shares) slots.push_back(share.tasks);
  const auto host_of_rank = model::place(tasks, slots, launch.mapping);
  const std::string directory = stated.workdir.empty() ? "." : stated.workdir;
  output.file_of = [=, user = client::name_of(job.user)](ProcessId process,
                                                         bool is_stderr) -> std::string {
    const std::string& pattern =
        is_stderr && !stated.stderr_path.empty() ? stated.stderr_path : stated.stdout_path;
    if (pattern.empty() || pattern == "-" || pattern == "all") return "";
    if (pattern == "none") return "/dev/null";
    const std::uint32_t host = host_of_rank[number(process.rank) % tasks];
    const auto of_the_task = [&](char letter) -> std::optional<std::string> {
      if (letter == 'J') return fmt::format("%j.{}", step);
      if (letter == 's') return std::to_string(step);
      if (letter == 't') return std::to_string(number(process.rank));
      if (letter == 'n') return std::to_string(host);
      return std::nullopt;
    };
    return model::expand_output(
        model::replace_fields(pattern, of_the_task), directory,
        {job.id, job.name, job.spec().name, user, layout.shares[host].node});
  };
}

}  // namespace

Result<model::Launch> launch_of(const StepOptions& options, const dialect::Request& request,
                                const model::Job& job, std::uint32_t step,
                                const StepLayout& layout) {
  model::Launch launch = options.launch;
  std::uint32_t tasks = 0;
  for (const dialect::NodeShare& share : layout.shares) {
    launch.where.hosts.push_back({share.node, share.tasks * layout.cpus_per_task});
    tasks += share.tasks;
  }
  launch.cpus_per_rank = layout.cpus_per_task;
  launch.programs = {{.arguments = options.command, .ranks = tasks}};
  if (options.is_multi_prog) {
    const std::string& path = options.command.front();
    auto programs = os::read_file(path).and_then(
        [&](const std::string& saved) { return schedule::parse_multi_prog(saved, path, tasks); });
    if (!programs) return fail(programs.error());
    launch.programs = std::move(*programs);
  }
  for (model::Program& program : launch.programs) program.directory = request.spec.workdir;
  if (request.spec.time_limit > 0ms) launch.time_limit = request.spec.time_limit;
  if (is_another_launchers_daemon(options.command.front())) launch.crash_stacks = false;
  launch.serves_mpi =
      options.mpi != "none" && !is_another_launchers_daemon(options.command.front());
  add_step_variables(launch, request, step, layout);
  direct_output(launch, request.spec, job, step, layout, tasks);
  return launch;
}

void amend_exit_code(verdict::Judgement& judgement, const verdict::RunRecord* record) {
  constexpr int kNoSuchProgram = 2;
  if (record == nullptr) {
    if (judgement.verdict.cause == model::Cause::kMissingProgram)
      judgement.exit_code = kNoSuchProgram;
    return;
  }
  // In an MPI job the others' failures are only fallout.
  if (!judgement.verdict.rank || !record->worlds_in_mpi.empty()) return;
  for (const verdict::RankRecord& fate : record->rank_records) {
    if (fate.report.signalled_by_us || !fate.report.status) continue;
    judgement.exit_code = std::max(judgement.exit_code, fate.report.status->shell_code());
  }
}

}  // namespace muster::slurm

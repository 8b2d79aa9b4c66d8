#include "slurm/steps/step_launch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "command/session.h"
#include "dialect/job_variables.h"
#include "dialect/pyxis_options.h"
#include "model/container.h"
#include "model/spec_text.h"
#include "model/variables.h"
#include "os/files.h"
#include "os/self.h"
#include "os/users.h"
#include "schedule/steps/multi_prog.h"

namespace muster::slurm {
namespace {

using schedule::StepLayout;

/// The position of each task's node, through all of the step's programs.
std::vector<std::uint32_t> nodes_of_tasks(const StepLayout& layout) {
  std::vector<std::uint32_t> nodes;
  for (const StepLayout::Part& part : layout.parts)
    nodes.insert(nodes.end(), part.node_of_task.begin(), part.node_of_task.end());
  return nodes;
}

void export_variables(model::Launch& launch, const dialect::Exports& exports,
                      const Environment& caller) {
  launch.inherits_variables = exports.all;
  Environment& variables = launch.variables =
      exports.all ? exports.settings : exports.applied_to(caller);
  Environment of_the_job = caller;
  std::erase_if(of_the_job, [](const auto& entry) {
    return !entry.first.starts_with("SLURM_") && !entry.first.starts_with("MUSTER_") &&
           entry.first != "TMPDIR";
  });
  for (const auto& [name, value] : model::variables_of_this_host(of_the_job))
    of_the_job.erase(name);
  variables.merge(of_the_job);
}

void add_step_variables(model::Launch& launch, const StepOptions& options,
                        const protocol::StepBegun& step) {
  const std::vector<std::uint32_t> node_of_task = nodes_of_tasks(step.layout);
  Strings nodes;
  for (const StepLayout::Node& node : step.layout.nodes) nodes.push_back(node.name);
  std::vector<std::uint32_t> counts(nodes.size());
  for (const std::uint32_t node : node_of_task) ++counts[node];
  Environment& variables = launch.variables;
  const auto set = [&](std::string_view names, const auto& value) {
    for (const auto name : words(names))
      variables[fmt::format("SLURM_{}", name)] = fmt::format("{}", value);
  };
  set("STEP_ID STEPID", step.number);
  set("STEP_NUM_TASKS", node_of_task.size());
  set("STEP_NUM_NODES", nodes.size());
  set("STEP_NODELIST", dialect::fold_in_order(nodes));
  set("STEP_TASKS_PER_NODE", dialect::fold_counts(counts));
  set("SRUN_COMM_HOST", os::host_name());
  if (!options.keeps_job_variables) {
    set("NTASKS NPROCS", node_of_task.size());
    set("NNODES", nodes.size());
    set("TASKS_PER_NODE", dialect::fold_counts(counts));
  }
  const model::Component& asked = options.programs.front().part.asked;
  const std::uint32_t plane_size = options.programs.front().part.distribution.plane_size;
  if (asked.step_defaults.contains("DISTRIBUTION"))
    set("DISTRIBUTION", cut(value_of(asked.step_defaults, "DISTRIBUTION"), '=').first);
  if (plane_size != 0) set("DIST_PLANESIZE", plane_size);
}

model::HostShare share_on(const StepLayout::Node& node, const Environment& caller) {
  model::HostShare share{node.hardware,
                         {{"SLURM_CPUS_ON_NODE", std::to_string(node.amounts.cpus)}}};
  const resource::Gpus& gpus = node.hardware.gpus;
  if (gpus.empty() && !resource::visible_gpus(caller) && !caller.contains("SLURM_JOB_GPUS"))
    return share;
  const bool is_amd = gpus.empty() ? caller.contains("ROCR_VISIBLE_DEVICES")
                                   : vendor_of(gpus) == resource::Vendor::kAmd;
  show_gpus(share.variables, gpus, is_amd ? resource::Vendor::kAmd : resource::Vendor::kNvidia);
  Strings ids;
  for (const resource::Gpu& gpu : gpus) ids.push_back(gpu.id_on_node());
  if (!ids.empty() || caller.contains("SLURM_GPUS_ON_NODE"))
    share.variables["SLURM_GPUS_ON_NODE"] = std::to_string(gpus.size());
  if (!ids.empty()) share.variables["SLURM_STEP_GPUS"] = join(ids, ",");
  return share;
}

/// Gives the names of a step's files: %j and its kin, %J and %s, and for a task also %t and %n.
class FileNamer {
 public:
  FileNamer(const StepOptions& options, const protocol::JobFacts& job, std::uint32_t step)
      : job_(job),
        step_(step),
        directory_(options.request().spec.workdir.empty() ? "." : options.request().spec.workdir) {}

  std::string operator()(std::string_view pattern, std::string_view node,
                         std::string_view rank = "%t", std::string_view node_number = "%n") const {
    const auto of_the_step = [&](char letter) -> std::optional<std::string> {
      if (letter == 'J') return fmt::format("%j.{}", step_);
      if (letter == 's') return std::to_string(step_);
      if ((letter == 't' || letter == 'n') && rank != "%t")
        return std::string(letter == 't' ? rank : node_number);
      return std::nullopt;
    };
    const std::string user = contains(pattern, "u") ? os::user_name(geteuid()) : "";
    return model::expand_output(model::replace_fields(pattern, of_the_step), directory_,
                                {job_.id, job_.name, job_.job_name, user, node});
  }

 private:
  protocol::JobFacts job_;
  std::uint32_t step_;
  std::string directory_;
};

void direct_output(model::Launch& launch, const model::JobSpec& stated, const StepLayout& layout,
                   const FileNamer& name) {
  const std::vector<std::uint32_t> node_of_task = nodes_of_tasks(layout);
  model::OutputOptions& output = launch.output;
  output.label_of = [width = std::to_string(node_of_task.size() - 1).size()](ProcessId process) {
    return fmt::format("{:>{}}: ", number(process.rank), width);
  };
  if (stated.stdout_path.empty() && stated.stderr_path.empty()) return;
  Strings nodes;
  for (const StepLayout::Node& node : layout.nodes) nodes.push_back(node.name);
  output.file_of = [=](ProcessId process, bool is_stderr) -> std::string {
    const std::string& pattern =
        is_stderr && !stated.stderr_path.empty() ? stated.stderr_path : stated.stdout_path;
    const std::string rank = std::to_string(number(process.rank));
    if (pattern.empty() || pattern == "-" || pattern == "all" || pattern == rank) return "";
    // A number stands for the one task whose output is shown.
    if (pattern == "none" ||
        parse_integer<std::uint32_t>(pattern).value_or(UINT32_MAX) < node_of_task.size())
      return "/dev/null";
    const std::uint32_t node = node_of_task[number(process.rank) % node_of_task.size()];
    std::string path = name(pattern, nodes[node], rank, std::to_string(node));
    // Opening the file says what is wrong, if its folder cannot be made.
    static_cast<void>(os::make_directories(std::string(folder_of(path)), 0777 & ~os::own_umask()));
    return path;
  };
}

Result<void> direct_input(model::Launch& launch, const std::string& pattern,
                          const FileNamer& name) {
  if (pattern.empty()) return {};
  const std::string path = name(pattern, "%N");
  if (model::replace_fields(path, [](char letter) {
        return contains("tnN", {&letter, 1}) ? std::optional<std::string>("") : std::nullopt;
      }) != path) {
    return os::working_directory().map([&](const std::string& here) {
      launch.input = {.file = path.starts_with('/') ? path : here + "/" + path};
    });
  }
  return os::open_file(path, O_RDONLY).map([](const os::Fd& file) {
    dup2(file.get(), STDIN_FILENO);
  });
}

Result<void> add_programs(model::Launch& launch, const ProgramOptions& options,
                          const StepLayout::Part& part, const Environment& caller) {
  if (auto named = dialect::slurm::check_container(options.request.container, caller); !named)
    return named;
  const auto tasks = static_cast<std::uint32_t>(part.node_of_task.size());
  Result<std::vector<model::Program>> programs =
      std::vector<model::Program>{{.arguments = options.command, .ranks = tasks}};
  if (options.is_multi_prog) {
    const std::string& path = options.command.front();
    programs = os::read_file(path).and_then(
        [&](const std::string& saved) { return schedule::parse_multi_prog(saved, path, tasks); });
    if (!programs) return fail(programs.error());
    for (model::Program& program : *programs)
      program.arguments.insert(program.arguments.end(), options.command.begin() + 1,
                               options.command.end());
  }
  for (model::Program& program : *programs) {
    // The tasks may get no PATH of ours to find it on.
    std::string& name = program.arguments.front();
    const bool is_contained = options.request.container.contains(model::kContainerImage)
                                  ? !model::image_in(options.request.container).empty()
                                  : !model::image_in(caller).empty();
    if (!launch.inherits_variables && !is_contained)
      name = os::find_program(name, search_path_of(caller)).value_or(name);
    program.directory = options.request.spec.workdir;
    program.cpus_per_rank = part.cpus_per_task;
    program.gpus = options.gpus;
    program.variables = options.request.exports.settings;
    override_with(program.variables, options.request.container);
    if (options.part.asked.cpus_per_task)
      program.variables["SLURM_CPUS_PER_TASK"] = std::to_string(part.cpus_per_task);
    launch.programs.push_back(std::move(program));
  }
  return {};
}

}  // namespace

void enter_components(const StepOptions& options, const protocol::JobFacts& job) {
  if (job.components.size() < 2) return;
  std::set<std::uint32_t> used;
  for (const ProgramOptions& program : options.programs) used.insert(program.part.component);
  Environment own = job.components.at(*used.begin());
  if (used.size() > 1) {
    Strings lists;
    for (const std::uint32_t i : used)
      lists.emplace_back(value_of(job.components.at(i), "NODELIST"));
    Strings nodes = expand_hosts(join(lists, ",")).value_or(Strings{});
    drop_repeats(nodes);
    own = {{"NODELIST", dialect::fold_in_order(nodes)},
           {"JOB_NODELIST", dialect::fold_in_order(nodes)},
           {"JOB_NUM_NODES", std::to_string(nodes.size())}};
  }
  const Environment caller = os::own_environment();
  for (const auto& [name, value] : job.components.front()) {
    if (value_of(caller, "SLURM_" + name) == value) unsetenv(("SLURM_" + name).c_str());
  }
  for (const auto& [name, value] : own)
    setenv(("SLURM_" + name).c_str(), value.c_str(), /*replace=*/0);
}

bool is_another_launchers_daemon(std::string_view program) {
  const std::string_view name = base_name(program);
  return name.starts_with("hydra_") || name == "pmi_proxy" || name == "orted" || name == "prted";
}

Result<model::Launch> launch_of(const StepOptions& options, const protocol::JobFacts& job,
                                const protocol::StepBegun& step) {
  const Environment caller = os::own_environment();
  const StepLayout& layout = step.layout;
  const dialect::Request& request = options.request();
  model::Launch launch = options.launch;
  launch.is_slurm_step = launch.where.is_sequential = true;
  launch.cpus_per_rank = layout.parts.front().cpus_per_task;
  for (const std::uint32_t node : nodes_of_tasks(layout))
    launch.where.hosts.push_back({layout.nodes[node].name});
  for (const StepLayout::Node& node : layout.nodes)
    launch.where.shares[node.name] = share_on(node, caller);
  if (request.spec.time_limit > 0ms) launch.time_limit = request.spec.time_limit;
  const bool is_daemon = is_another_launchers_daemon(options.programs.front().command.front());
  if (is_daemon) launch.crash_stacks = false;
  if (is_daemon && !launch.binding.to) launch.binding.to = resource::Level::kNone;
  launch.serves_mpi = options.mpi != "none" && !is_daemon;
  launch.output.append = request.spec.append || job.appends;

  export_variables(launch, request.exports, caller);
  add_step_variables(launch, options, step);
  for (std::size_t i = 0; i < layout.parts.size(); ++i) {
    if (const auto added = add_programs(launch, options.programs[i], layout.parts[i], caller);
        !added)
      return fail(added.error());
  }
  const FileNamer name(options, job, step.number);
  direct_output(launch, request.spec, layout, name);
  return direct_input(launch, options.input, name).map([&] { return std::move(launch); });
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

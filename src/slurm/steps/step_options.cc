#include "slurm/steps/step_options.h"

#include <fmt/core.h>

#include "base/host_list.h"
#include "command/launch_options.h"
#include "dialect/slurm_options.h"
#include "dialect/slurm_values.h"
#include "model/spec_text.h"
#include "os/files.h"
#include "os/self.h"
#include "resource/binding_text.h"

namespace muster::slurm {
namespace {

namespace values = dialect::slurm;
using dialect::set_flag, dialect::store, dialect::then;

struct InputVariable {
  std::string_view name;  ///< Without its SLURM_.
  std::string_view option;
  enum Kind : std::uint8_t {
    kValue,
    kSwitch,     ///< The option takes no value.
    kInherited,  ///< The job's own value counts too.
  } kind = kValue;
};

constexpr auto kInputVariables = std::to_array<InputVariable>({
    {"ACCOUNT", "account"},
    {"BCAST", "bcast"},
    {"CONSTRAINT", "constraint"},
    {"CPUS_PER_GPU", "cpus-per-gpu"},
    {"CPUS_PER_TASK", "cpus-per-task", InputVariable::kInherited},
    {"CPU_BIND", "cpu-bind"},
    {"DEBUG", "verbose", InputVariable::kSwitch},
    {"DEPENDENCY", "dependency"},
    {"DISTRIBUTION", "distribution", InputVariable::kInherited},
    {"EPILOG", "epilog"},
    {"EXACT", "exact", InputVariable::kSwitch},
    {"EXCLUSIVE", "exclusive", InputVariable::kSwitch},
    {"EXPORT_ENV", "export"},
    {"GPUS", "gpus"},
    {"GPUS_PER_NODE", "gpus-per-node"},
    {"GPUS_PER_TASK", "gpus-per-task", InputVariable::kInherited},
    {"GPU_BIND", "gpu-bind", InputVariable::kInherited},
    {"GRES", "gres"},
    {"THREADS_PER_CORE", "threads-per-core", InputVariable::kInherited},
    {"HINT", "hint", InputVariable::kInherited},
    {"KILL_BAD_EXIT", "kill-on-bad-exit"},
    {"LABELIO", "label", InputVariable::kSwitch},
    {"MEM_BIND", "mem-bind", InputVariable::kInherited},
    {"MEM_PER_CPU", "mem-per-cpu"},
    {"MEM_PER_GPU", "mem-per-gpu"},
    {"MEM_PER_NODE", "mem"},
    {"MPI_TYPE", "mpi"},
    {"NNODES", "nodes"},
    {"JOB_NUM_NODES", "nodes"},
    {"NPROCS", "ntasks"},
    {"NTASKS", "ntasks"},
    {"NTASKS_PER_CORE", "ntasks-per-core", InputVariable::kInherited},
    {"NTASKS_PER_GPU", "ntasks-per-gpu", InputVariable::kInherited},
    {"NTASKS_PER_NODE", "ntasks-per-node"},
    {"NTASKS_PER_SOCKET", "ntasks-per-socket", InputVariable::kInherited},
    {"OPEN_MODE", "open-mode"},
    {"OVERCOMMIT", "overcommit", InputVariable::kSwitch},
    {"OVERLAP", "overlap", InputVariable::kSwitch},
    {"PARTITION", "partition"},
    {"PROLOG", "prolog"},
    {"QOS", "qos"},
    {"REMOTE_CWD", "chdir"},
    {"RESERVATION", "reservation"},
    {"SIGNAL", "signal"},
    {"STDERRMODE", "error"},
    {"STDINMODE", "input"},
    {"STDOUTMODE", "output"},
    {"TASK_EPILOG", "task-epilog"},
    {"TASK_PROLOG", "task-prolog"},
    {"TIMELIMIT", "time"},
    {"WAIT", "wait"},
    {"WORKING_DIR", "chdir"},
});

/// The value that counts, which may be empty.
std::string_view value_for(const InputVariable& variable, const Environment& environment,
                           const protocol::JobFacts* job, std::uint32_t component) {
  const std::string_view for_srun = value_of(environment, fmt::format("SRUN_{}", variable.name));
  const std::string_view value = value_of(environment, fmt::format("SLURM_{}", variable.name));
  if (!for_srun.empty()) return for_srun;
  if (job == nullptr || component >= job->components.size()) return value;
  const bool is_the_jobs = value == value_of(job->components.front(), variable.name) ||
                           (!job->is_of_slurm && value.empty());
  if (!is_the_jobs) return value;
  return variable.kind == InputVariable::kValue
             ? ""
             : value_of(job->components[component], variable.name);
}

/// Reads the options of one program, for one of the job's components.
class ProgramReader {
 public:
  ProgramReader(StepOptions& step, const Environment& environment)
      : step_(step),
        environment_(environment),
        shared_({environment, os::now()}),
        flags_(own_flags()) {
    for (dialect::Flag& flag : shared_.flags()) flags_.push_back(std::move(flag));
  }

  Result<void> read_variables(const protocol::JobFacts* job, std::uint32_t component) {
    program_.part.component = component;
    for (const InputVariable& variable : kInputVariables) {
      const std::string_view value = value_for(variable, environment_, job, component);
      const bool is_switch = variable.kind == InputVariable::kSwitch;
      if (value.empty() || (is_switch && (value == "0" || value == "no"))) continue;
      shared_.begin_source();
      const std::string word =
          fmt::format("--{}{}{}", variable.option, is_switch ? "" : "=", is_switch ? "" : value);
      const auto read =
          read_flags(flags_, {word}, dialect::Operands::kEndFlags, shared_.request().warnings);
      if (!read)
        return fail(
            {read.error().cause, fmt::format("SLURM_{}", variable.name), read.error().remedy});
    }
    shared_.begin_source();
    inherited_ = std::exchange(asked(), model::Component{});
    return {};
  }

  Result<void> read_line(const command::Shim& shim, const Strings& words) {
    shim.answer_questions(words, dialect::list_flags(flags_));
    const auto command =
        read_flags(flags_, words, dialect::Operands::kEndFlags, shared_.request().warnings);
    if (command) program_.command = *command;
    return command.map([](const Strings&) {});
  }

  const std::vector<std::uint32_t>& components() const { return components_; }

  Result<ProgramOptions> finish() {
    const bool states_cpus = asked().cpus_per_task || environment_.contains("SRUN_CPUS_PER_TASK");
    const bool states_threads =
        asked().cpus.threads_per_core != 0 && !asked().step_defaults.contains("HINT");
    inherit();
    schedule::StepPart& part = program_.part;
    part.inherits_cpus_per_task = !states_cpus;
    part.is_exact =
        !takes_whole_nodes_ && (part.is_exact || asked().exclusive || asked().cpus_per_task ||
                                asked().gpus.cpus_per_gpu || states_threads);
    const auto bound = read_bindings();
    if (!bound) return fail(bound.error());
    values::cut_nodes_to_tasks(shared_.request());
    part.asked = asked();
    program_.request = shared_.request();
    program_.for_own_job = shared_.finish();
    return program_;
  }

 private:
  model::Component& asked() { return shared_.request().spec.first(); }

  /// An option on the command line sets aside the variables that would contradict it.
  void inherit() {
    model::Component& own = asked();
    const auto keep = [&](auto member) {
      if (!(own.*member)) own.*member = inherited_.*member;
    };
    if (!own.tasks && !own.tasks_per_node && !own.nodes && own.only_nodes.empty()) {
      keep(&model::Component::nodes);
      keep(&model::Component::tasks_per_node);
    }
    if (!own.tasks_per_node || !own.nodes) keep(&model::Component::tasks);
    if (!own.gpus.cpus_per_gpu) keep(&model::Component::cpus_per_task);
    keep(&model::Component::exclusive);
    if (own.features.empty()) own.features = inherited_.features;
    if (!own.per_node.memory_mib && !own.memory_per_cpu_mib && !own.gpus.memory_per_gpu_mib) {
      own.per_node.memory_mib = inherited_.per_node.memory_mib;
      keep(&model::Component::memory_per_cpu_mib);
    }
    if (!own.per_node.gpus && own.gpus == model::GpuRequest{}) {
      own.gpus = inherited_.gpus;
      own.per_node.gpus = inherited_.per_node.gpus;
      if (own.per_node.named.empty()) own.per_node.named = inherited_.per_node.named;
    }
    if (own.cpus.threads_per_core == 0 && !own.step_defaults.contains("HINT"))
      own.cpus.threads_per_core = inherited_.cpus.threads_per_core;
    if (own.cpus.tasks_per_core == 0) own.cpus.tasks_per_core = inherited_.cpus.tasks_per_core;
    if (own.cpus.tasks_per_socket == 0)
      own.cpus.tasks_per_socket = inherited_.cpus.tasks_per_socket;
    own.cpus.overcommits = own.cpus.overcommits || inherited_.cpus.overcommits;
    own.step_defaults.merge(inherited_.step_defaults);
  }

  Result<void> read_bindings() {
    const Environment& stated = asked().step_defaults;
    resource::Binding& binding = step_.launch.binding;
    binding.threads_per_core = asked().cpus.threads_per_core;
    program_.gpus = {.gpus_per_rank = asked().gpus.per_task.value_or(0),
                     .ranks_per_gpu = asked().gpus.tasks_per_gpu.value_or(0)};
    // Each value was checked when its option was read.
    if (stated.contains("GPU_BIND"))
      program_.gpus = values::parse_gpu_binding(value_of(stated, "GPU_BIND")).value();
    if (stated.contains("MEM_BIND"))
      binding.memory = values::parse_memory_binding(value_of(stated, "MEM_BIND")).value();
    values::Distribution& distribution = program_.part.distribution;
    if (stated.contains("DISTRIBUTION"))
      distribution = values::parse_distribution(value_of(stated, "DISTRIBUTION")).value();
    if (distribution.is_cyclic_over_sockets || asked().cpus.tasks_per_socket != 0) {
      binding.across = resource::Level::kSocket;
      binding.ranks_each = distribution.is_cyclic_over_sockets ? 0 : asked().cpus.tasks_per_socket;
    }
    if (distribution.nodes == values::Distribution::Over::kPlane && distribution.plane_size == 0) {
      const auto size = dialect::parse_amount(value_of(environment_, "SLURM_DIST_PLANESIZE"));
      if (!size)
        return fail(
            {.cause = "the plane distribution needs a size", .remedy = "write it like plane=4"});
      distribution.plane_size = *size;
    }
    return distribution.nodes == values::Distribution::Over::kArbitrary ? list_node_of_each_task()
                                                                        : Result<void>();
  }

  Result<void> list_node_of_each_task() {
    Strings& nodes = program_.part.node_of_task = asked().only_nodes;
    if (nodes.empty()) {
      const std::string path(value_of(environment_, "SLURM_HOSTFILE"));
      if (path.empty())
        return fail({.cause = "the arbitrary distribution needs a list of nodes",
                     .remedy = "set SLURM_HOSTFILE, or give --nodelist"});
      auto listed = values::read_node_file(path);
      if (!listed) return fail(listed.error());
      nodes = std::move(*listed);
    }
    if (asked().tasks > nodes.size())
      return fail({.cause = fmt::format("{} tasks were asked for, and the list of nodes has {}",
                                        *asked().tasks, nodes.size())});
    nodes.resize(asked().tasks.value_or(nodes.size()));
    asked().tasks = nodes.size();
    asked().only_nodes = expand_hosts(fold_hosts(nodes)).value_or(Strings{});
    asked().nodes = asked().only_nodes.size();
    return {};
  }

  Result<void> read_input(std::string_view mode) {
    const auto readers = command::parse_readers(mode == "/dev/null" ? "none"
                                                : mode == "-"       ? "all"
                                                                    : mode);
    step_.input = readers ? "" : mode;
    step_.launch.input = readers.value_or(model::InputOptions{model::InputOptions::Readers::kAll});
    return {};
  }

  dialect::Flags own_flags() {
    model::Launch& launch = step_.launch;
    const auto parse_wait = [](std::string_view text) {
      return parse_count(text, 0, INT32_MAX).map([](std::uint32_t seconds) {
        return seconds != 0 ? std::optional<Duration>(seconds * 1s) : std::nullopt;
      });
    };
    const auto hook = [](std::string& target) {
      return then([&target](std::string_view path) { target = path == "none" ? "" : path; });
    };
    return {
        {"l label", set_flag(launch.output.label)},
        {"i input=", [this](std::string_view mode) { return read_input(mode); }},
        {"K kill-on-bad-exit[=]",
         then([&launch](std::string_view on) { launch.keep_going = on == "0"; })},
        {"W wait=", store(launch.wait_for_rest, parse_wait)},
        {"cpu-bind cpu_bind=",
         [&launch](std::string_view text) {
           return values::read_cpu_binding(text, launch.binding);
         }},
        {"mpi=", store(step_.mpi)},
        {"jobid=", store(step_.job, model::parse_job_name)},
        {"r relative=", store(program_.part.first_node,
                              [](auto text) { return parse_count(text, 0, UINT32_MAX); })},
        {"het-group pack-group=", store(components_, resource::parse_numbers)},
        {"I immediate[=]", store(step_.patience, values::parse_immediate)},
        {"overlap s oversubscribe external-launcher", set_flag(step_.overlaps)},
        {"exact", set_flag(program_.part.is_exact)},
        {"whole", set_flag(takes_whole_nodes_)},
        {"multi-prog", set_flag(program_.is_multi_prog)},
        {"pty", set_flag(step_.has_terminal)},
        {"v verbose", set_flag(step_.is_verbose)},
        {"E preserve-env", set_flag(step_.keeps_job_variables)},
        {"prolog=", hook(step_.prolog)},
        {"epilog=", hook(step_.epilog)},
        {"task-prolog=", hook(launch.hooks.prolog)},
        {"task-epilog=", hook(launch.hooks.epilog)},
        {"bcast[=]", then([this](std::string_view path) { step_.broadcast_to = path; })},
        {"u unbuffered X disable-status quit-on-interrupt"},
        {"compress[=]"},
        {"T threads slurmd-debug msg-timeout="},
        {"resv-ports[=]", nullptr, "no ports are reserved"},
        {"send-libs[=]", dialect::refuse("put the libraries where every node has them")},
    };
  }

  StepOptions& step_;
  const Environment& environment_;
  dialect::slurm::Options shared_;
  ProgramOptions program_;
  model::Component inherited_;
  std::vector<std::uint32_t> components_;
  bool takes_whole_nodes_ = false;
  dialect::Flags flags_;
};

}  // namespace

Result<StepOptions> read_step_options(const command::Shim& shim, const Strings& arguments,
                                      const Environment& environment,
                                      const protocol::JobFacts* job) {
  StepOptions step;
  const bool is_heterogeneous = job != nullptr && job->components.size() > 1;
  std::uint32_t position = 0;
  for (const Strings& words : command::split_programs(arguments)) {
    // Which variables count depends on the components that the line names.
    StepOptions unused;
    ProgramReader first_look(unused, environment);
    if (const auto read = first_look.read_line(shim, words); !read) return fail(read.error());
    std::vector<std::uint32_t> components = first_look.components();
    if (components.empty()) components = {is_heterogeneous ? position : 0};
    ++position;
    for (const std::uint32_t component : components) {
      ProgramReader reader(step, environment);
      auto program = reader.read_variables(job, component)
                         .and_then([&] { return reader.read_line(shim, words); })
                         .and_then([&] { return reader.finish(); });
      if (!program) return fail(program.error());
      step.programs.push_back(std::move(*program));
    }
  }
  // In "srun -n1 : -n4 prog", both parts run the one program.
  for (std::size_t i = step.programs.size() - 1; i > 0; --i) {
    if (step.programs[i - 1].command.empty())
      step.programs[i - 1].command = step.programs[i].command;
  }
  return step;
}

}  // namespace muster::slurm

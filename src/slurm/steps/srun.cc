#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "base/host_list.h"
#include "client/listing.h"
#include "command/allocation.h"
#include "command/console.h"
#include "command/launch_options.h"
#include "command/session.h"
#include "dialect/slurm_options.h"
#include "model/spec_text.h"
#include "os/self.h"
#include "slurm/commands.h"
#include "slurm/steps/cpu_locks.h"
#include "slurm/steps/step_launch.h"

namespace muster::slurm {
namespace {

using dialect::Request;
using resource::Level;
using schedule::StepLayout;

Result<void> read_cpu_bind(std::string_view text, resource::Binding& binding) {
  for (std::string_view word : split(text, ',')) {
    if (word == "v" || word == "verbose") binding.show = true;
    if (word == "v" || word == "verbose" || word == "q" || word == "quiet") continue;
    if (word.ends_with('s')) word.remove_suffix(1);
    const auto level = word == "no"     ? Level::kNone
                       : word == "ldom" ? Level::kNuma
                       : word == "rank" ? Level::kThread
                                        : resource::parse_level(word);
    if (!level) return dialect::refuse("bind to none, threads, cores, sockets or ldoms")(word);
    binding.to = *level;
  }
  return {};
}

Result<model::Mapping> parse_distribution(std::string_view text) {
  const std::string_view of_nodes = text.substr(0, text.find_first_of(":,"));
  if (of_nodes == "cyclic") return model::Mapping::kRoundRobin;
  if (of_nodes == "block" || of_nodes == "*") return model::Mapping::kBlock;
  return fail(
      {.cause = fmt::format("'{}' is not supported", text), .remedy = "choose block or cyclic"});
}

dialect::Flags step_flags(StepOptions& step) {
  using dialect::refuse, dialect::store, dialect::then, dialect::set_flag;
  model::Launch& launch = step.launch;
  const auto read_input = [&launch](std::string_view mode) -> Result<void> {
    return store(launch.input, command::parse_readers)(mode == "/dev/null" ? "none" : mode);
  };
  return {
      {"l label", set_flag(launch.output.label)},
      {"i input=", read_input},
      {"K kill-on-bad-exit[=]",
       then([&launch](std::string_view on) { launch.keep_going = on == "0"; })},
      {"m distribution=", store(launch.mapping, parse_distribution)},
      {"cpu-bind cpu_bind=",
       [&launch](std::string_view text) { return read_cpu_bind(text, launch.binding); }},
      {"mpi=", store(step.mpi)},
      {"jobid=", store(step.job, model::parse_job_name)},
      {"r relative=",
       store(step.first_node, [](auto text) { return parse_count(text, 0, UINT32_MAX); })},
      {"I immediate[=]",
       store(step.patience,
             [](std::string_view text) { return parse_duration(text.empty() ? "1" : text); })},
      {"overlap s oversubscribe external-launcher", set_flag(step.overlaps)},
      {"O overcommit", set_flag(step.overcommits)},
      {"multi-prog", set_flag(step.is_multi_prog)},
      {"pty", set_flag(step.has_terminal)},
      {"exact whole u unbuffered E preserve-env X disable-status quit-on-interrupt"},
      {"T threads slurmd-debug msg-timeout="},
      {"W wait=", nullptr, "the other tasks are waited for, unless you give -K"},
      {"resv-ports[=]", nullptr, "no ports are reserved"},
      {"bcast compress send-libs[=]", refuse("put the program where every node has it")},
      {"prolog epilog task-prolog task-epilog=", refuse("wrap the program in a script")},
      {"het-group=", refuse("choose the nodes with --nodelist")},
  };
}

Result<StepLayout> await_cpus(const command::Shim& shim, const StepOptions& options,
                              const Request& request, const model::Job& job, StepLocks& locks) {
  std::vector<dialect::NodeShare> allocation;
  for (const model::NodeAllocation& part : job.attempt().allocation) {
    allocation.push_back({part.node, part.is_released ? 0 : part.tasks,
                          part.is_released ? 0 : static_cast<std::uint32_t>(part.resources.cpus)});
  }
  schedule::StepRequest step{request.spec, options.first_node, options.overcommits};
  for (const model::NodeAllocation& part : job.attempt().allocation) {
    if (part.is_released) step.stated.first().excluded_nodes.push_back(part.node);
  }
  Duration waited{};
  for (Duration pause = 20ms;; pause = std::min<Duration>(2 * pause, 500ms)) {
    auto layout = locks.claim(step, job.spec(), allocation);
    if (!layout) return fail(layout.error());
    if (*layout) {
      std::erase_if((*layout)->shares, [](const auto& share) { return share.tasks == 0; });
      return std::move(**layout);
    }
    if (options.patience && waited >= options.patience)
      return fail({.cause = "Requested nodes are busy"});
    if (waited < 1s && waited + pause >= 1s && !request.is_quiet) {
      shim.say(fmt::format(
          "Job {} step creation temporarily disabled, retrying (Requested nodes are busy)",
          number(job.id)));
    }
    std::this_thread::sleep_for(pause);
    waited += pause;
  }
}

Result<int> run_step(const command::Shim& shim, client::Client& cluster, const StepOptions& options,
                     const Request& request, const model::Job& job) {
  const Environment environment = os::own_environment();
  // A step that is started by a step would wait for ever for its parent's CPUs.
  const bool overlaps = options.overlaps || environment.contains("SLURM_STEP_ID");
  StepLocks locks(overlaps ? "" : std::string(value_of(environment, "MUSTER_JOB_LOCK_FILE")));
  const auto layout = await_cpus(shim, options, request, job, locks);
  if (!layout) {
    return fail({.cause = fmt::format("Unable to create step for job {}: {}", number(job.id),
                                      layout.error().text())});
  }

  model::Step step{.token = os::random_hex(16), .name = request.spec.name};
  Strings nodes;
  for (const dialect::NodeShare& share : layout->shares) {
    nodes.push_back(share.node);
    step.tasks += share.tasks;
    step.resources.cpus += share.cpus;
  }
  step.nodes = fold_hosts(nodes);
  step.node_count = static_cast<std::uint32_t>(nodes.size());
  const auto begun = cluster.call(protocol::BeginStep{{job.id}, step});
  if (!begun) return fail(begun.error());

  int signal = 0;
  const auto review = [&](verdict::Judgement& judgement, const verdict::RunRecord* record) {
    amend_exit_code(judgement, record);
    const model::Cause cause = judgement.verdict.cause;
    if (cause != model::Cause::kAppExit && cause != model::Cause::kAppAbort) {
      signal = std::max(judgement.exit_code - 128, 0);
    }
  };
  auto exit_code =
      options.has_terminal
          ? command::open_terminal_in(cluster, job.id, nodes.front(), options.command)
          : launch_of(options, request, job, begun->number, *layout).map([&](model::Launch launch) {
              return command::launch_job(std::move(launch), review);
            });
  const ExitStatus status{signal != 0 ? 0 : exit_code.value_or(1), signal};
  static_cast<void>(cluster.call(
      protocol::EndStep{{job.id}, step.token, status}));  // The job may be over by now.
  return exit_code;
}

/// Warns of the options of a step that are not enforced inside a job.
Strings warnings_for_step(const Request& request, const model::Component& job) {
  const model::Component& stated = request.spec.first();
  Strings warnings = request.warnings;
  if ((stated.per_node.memory_mib && stated.per_node.memory_mib != job.per_node.memory_mib) ||
      (stated.memory_per_cpu_mib && stated.memory_per_cpu_mib != job.memory_per_cpu_mib)) {
    warnings.emplace_back("a step's memory has no effect here: steps share the job's");
  }
  if (stated.per_node.gpus && stated.per_node.gpus != job.per_node.gpus.value_or(0)) {
    warnings.emplace_back("a step's GPUs have no effect here: each step sees all the job's");
  }
  if (!request.exports.all) {
    warnings.emplace_back("--export can only add variables here: a step gets all of srun's");
  }
  return warnings;
}

Result<model::Job> running_job(client::Client& cluster, const model::JobName& name) {
  auto found = client::entries_named(cluster, name);
  if (!found) return fail(found.error());
  if (found->size() == 1 && as_shown(found->front().job.state) == model::JobState::kRunning) {
    return std::move(found->front().job);
  }
  return fail({.cause = fmt::format("job {} is not running", format_job_name(name))});
}

Result<int> run_in_own_job(const command::Shim& shim, client::Client& cluster,
                           const StepOptions& options, Request request) {
  Request for_job = request;
  if (options.overcommits)
    for_job.spec.first().tasks = for_job.spec.first().tasks_per_node = std::nullopt;
  const auto say = [&](JobId id, std::string_view progress) {
    if (!request.is_quiet) shim.say(fmt::format("job {} {}", number(id), progress));
  };
  bool has_waited = false;
  auto allocation = command::InteractiveJob::obtain(
      shim, cluster, for_job, options.patience, [&](auto progress, JobId id) {
        has_waited = progress == command::InteractiveJob::Progress::kWaiting;
        if (has_waited) say(id, "queued and waiting for resources");
      });
  if (!allocation) return fail(allocation.error());
  if (has_waited) say(allocation->job().id, "has been allocated resources");
  request.spec.time_limit.reset();
  request.spec.first().only_nodes.clear();
  auto exit_code = allocation->enter().and_then(
      [&] { return run_step(shim, cluster, options, request, allocation->job()); });
  allocation->release(exit_code == 0);
  return exit_code;
}

}  // namespace

int srun(const Strings& arguments) {
  const command::Shim shim("srun", "[OPTIONS] PROGRAM [ARGUMENTS]");
  const Environment environment = os::own_environment();
  dialect::slurm::Options shared({environment, os::now()});
  StepOptions options{.launch = {.keep_going = true}};
  dialect::Flags flags = step_flags(options);
  for (dialect::Flag& flag : shared.flags()) flags.push_back(std::move(flag));
  if (const auto cpus = dialect::parse_amount(value_of(environment, "SRUN_CPUS_PER_TASK"))) {
    shared.request().spec.first().cpus_per_task = *cpus;
  }
  const auto command = shim.read(flags, arguments, dialect::Operands::kEndFlags);
  if (!command) return shim.fail(command.error(), kBadOption);
  if (options.mpi == "list") {
    fmt::print("MPI plugin types are...\n\tnone\n\tpmi2\n\tpmix\n");
    return 0;
  }
  if (command->empty()) return shim.fail({.cause = "No command given to execute."});
  options.command = *command;
  if (shared.request().spec.name.empty()) shared.request().spec.name = base_name(command->front());

  auto cluster = shim.open_cluster();
  if (!cluster) return shim.fail(cluster.error());
  const auto own = model::parse_job_name(value_of(environment, "MUSTER_JOB_ID"));
  Result<int> exit_code;
  if (options.job || own) {
    const Request& request = shared.request();
    exit_code =
        running_job(*cluster, options.job ? *options.job : *own)
            .and_then([&](const model::Job& job) {
              shim.warn(warnings_for_step(request, job.spec().first()));
              const bool is_inside = own && own->id == job.id;
              return (is_inside ? Result<void>() : command::enter_job(*cluster, job)).and_then([&] {
                return run_step(shim, *cluster, options, request, job);
              });
            });
  } else {
    exit_code = shared.finish().and_then([&](const Request& request) {
      shim.warn(request.warnings);
      return run_in_own_job(shim, *cluster, options, request);
    });
  }
  return exit_code ? *exit_code : shim.fail(exit_code.error());
}

}  // namespace muster::slurm

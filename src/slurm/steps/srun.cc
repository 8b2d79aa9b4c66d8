// srun: a step of the enclosing job, or else a job of its own.

#include <fmt/core.h>
#include <sys/wait.h>

#include "base/host_list.h"
#include "client/job_keeper.h"
#include "client/listing.h"
#include "command/allocation.h"
#include "command/console.h"
#include "command/launch_options.h"
#include "dialect/slurm_options.h"
#include "model/container.h"
#include "model/spec_text.h"
#include "os/files.h"
#include "os/process.h"
#include "os/self.h"
#include "slurm/commands.h"
#include "slurm/refusals.h"
#include "slurm/steps/broadcast.h"
#include "slurm/steps/step_launch.h"
#include "slurm/test_only.h"

namespace muster::slurm {
namespace {

protocol::BeginStep call_for(const StepOptions& options) {
  const std::string& program = options.programs.front().command.front();
  const std::string& name = options.request().spec.name;
  // A step that is started by a step would wait for ever for its parent's CPUs.
  const bool is_daemon = is_another_launchers_daemon(program);
  protocol::BeginStep call{name.empty() ? std::string(base_name(program)) : name,
                           {.overlaps = options.overlaps || is_daemon ||
                                        os::own_environment().contains("SLURM_STEP_ID")}};
  for (const ProgramOptions& one : options.programs) {
    schedule::StepPart& part = call.request.parts.emplace_back(one.part);
    if (!is_daemon) continue;
    part.is_exact = false;
    part.asked.gpus = {};
  }
  return call;
}

Result<protocol::StepBegun> await_share(const command::Shim& shim, const StepOptions& options,
                                        client::FirstKeeper& keeper) {
  constexpr Duration kWaitWorthTelling = 1s;
  const auto tell = [&](std::string_view text) {
    if (!options.request().is_quiet)
      shim.say(fmt::format(fmt::runtime(text), number(keeper.job.id)));
  };
  keeper.link->send(call_for(options));
  auto reply = keeper.link->receive();
  if (reply && std::holds_alternative<protocol::StepWaits>(**reply)) {
    const Duration first_wait =
        std::min(options.patience.value_or(kWaitWorthTelling), kWaitWorthTelling);
    reply = keeper.link->receive(first_wait);
    if (reply && !*reply && options.patience != first_wait) {
      tell("Job {} step creation temporarily disabled, retrying (Requested nodes are busy)");
      const schedule::StepPart& part = options.programs.front().part;
      if (part.asked.tasks && !part.is_exact)
        tell("to run steps side by side, give each of them --exact");
      reply = keeper.link->receive(options.patience ? std::optional(*options.patience - first_wait)
                                                    : std::nullopt);
      if (reply && *reply) tell("Step created for job {}");
    }
  }
  if (!reply) return fail(reply.error());
  if (*reply && std::holds_alternative<protocol::StepBegun>(**reply))
    return std::get<protocol::StepBegun>(std::move(**reply));
  return fail({.cause = "Requested nodes are busy"});
}

/// srun's own prolog or epilog, which gets the step's command as its arguments.
void run_hook(const command::Shim& shim, const std::string& path, Strings command) {
  if (path.empty()) return;
  command.insert(command.begin(), path);
  const auto pid = os::start(
      {.arguments = command, .environment = os::own_environment(), .fds = {{1, 1}, {2, 2}}});
  pid ? static_cast<void>(TEMP_FAILURE_RETRY(waitpid(*pid, nullptr, 0)))
      : shim.warn({pid.error().text()});
}

/// Has the step run a copy of its program, which is put on each node first.
Result<int> send_program(const std::string& to, const std::string& step_id, model::Launch& launch) {
  std::string& program = launch.programs.front().arguments.front();
  Broadcast copy{
      .source = os::find_program(program, search_path_of(os::own_environment())).value_or(program),
      .destination = to,
      .replaces = true};
  if (to.empty() || to.ends_with('/')) copy.destination += "slurm_bcast_" + step_id;
  if (!contains(copy.destination, "/")) copy.destination.insert(0, "./");
  for (const auto& [node, share] : launch.where.shares) copy.nodes.push_back(node);
  program = copy.destination;
  return broadcast(copy);
}

Result<int> run_on_terminal(const command::Shim& shim, JobId job, const model::Launch& launch) {
  const std::string& node = launch.where.hosts.front().name;
  Environment variables = launch.variables;
  override_with(variables, launch.where.shares.at(node).variables);
  override_with(variables, launch.programs.front().variables);
  Strings command{"env"};
  for (const auto& [name, value] : variables) {
    if (!name.starts_with("MUSTER_") || name.starts_with(model::kContainerImage))
      command.push_back(fmt::format("{}={}", name, value));
  }
  if (!model::image_in(variables).empty())
    command.insert(command.end(), {os::installed_file("muster-shepherd"), model::kContainerFlag});
  command.insert(command.end(), launch.programs.front().arguments.begin(),
                 launch.programs.front().arguments.end());
  return shim.open_cluster().and_then([&](client::Client cluster) {
    return command::open_terminal_in(cluster, job, node, command);
  });
}

model::StepUsage usage_in(const verdict::RunRecord& record) {
  model::StepUsage usage;
  for (const verdict::RankRecord& rank : record.rank_records) {
    if (rank.report.status)
      usage.add(number(rank.report.process.rank), rank.host, rank.report.usage);
  }
  return usage;
}

Result<int> run_step(const command::Shim& shim, const StepOptions& options,
                     client::FirstKeeper& keeper) {
  const auto step = await_share(shim, options, keeper);
  if (!step)
    return fail({.cause = fmt::format("Unable to create step for job {}: {}", number(keeper.job.id),
                                      step.error().text())});
  const std::string step_id = fmt::format("{}.{}", number(keeper.job.id), step->number);
  if (options.is_verbose) {
    std::map<std::uint32_t, std::vector<std::uint32_t>> tasks_on;
    std::uint32_t task = 0;
    for (const auto& part : step->layout.parts) {
      for (const std::uint32_t node : part.node_of_task) tasks_on[node].push_back(task++);
    }
    for (const auto& [node, tasks] : tasks_on) {
      shim.say(fmt::format(
          "launching StepId={} on host {}, {} tasks: {}", step_id, step->layout.nodes[node].name,
          tasks.size(), tasks.size() == 1 ? fold_numbers(tasks) : "[" + fold_numbers(tasks) + "]"));
    }
  }

  int signal = 0;
  model::StepUsage usage;
  const auto review = [&](verdict::Judgement& judgement, const verdict::RunRecord* record) {
    amend_exit_code(judgement, record);
    if (record != nullptr) usage = usage_in(*record);
    const model::Cause cause = judgement.verdict.cause;
    if (cause != model::Cause::kAppExit && cause != model::Cause::kAppAbort)
      signal = std::max(judgement.exit_code - 128, 0);
  };
  enter_components(options, keeper.job);
  run_hook(shim, options.prolog, options.programs.front().command);
  auto exit_code =
      launch_of(options, keeper.job, *step).and_then([&](model::Launch launch) -> Result<int> {
        if (options.broadcast_to) {
          if (auto sent = send_program(*options.broadcast_to, step_id, launch); sent != 0)
            return sent;
        }
        launch.step = step->number;
        if (options.has_terminal) return run_on_terminal(shim, keeper.job.id, launch);
        return command::launch_job(std::move(launch), review);
      });
  const ExitStatus status{signal != 0 ? 0 : exit_code.value_or(1), signal};
  static_cast<void>(keeper.link->call<protocol::Done>(protocol::EndStep{status, usage},
                                                      5s));  // The job may be over by now.
  run_hook(shim, options.epilog, options.programs.front().command);
  return exit_code;
}

Result<int> run_in_enclosing_job(const command::Shim& shim, const Strings& arguments) {
  const Environment environment = os::own_environment();
  return client::reach_first_keeper(environment).and_then([&](client::FirstKeeper keeper) {
    return read_step_options(shim, arguments, environment, &keeper.job)
        .and_then([&](const StepOptions& options) -> Result<int> {
          if (options.programs.back().command.empty())
            return fail({.cause = "No command given to execute."});
          for (const ProgramOptions& program : options.programs)
            shim.warn(program.request.warnings);
          return run_step(shim, options, keeper);
        });
  });
}

Result<int> run_in_named_job(const command::Shim& shim, const Strings& arguments,
                             const model::JobName& name) {
  auto cluster = shim.open_cluster();
  if (!cluster) return fail(cluster.error());
  return client::running_job(*cluster, name)
      .and_then([&](const model::Job& job) { return command::enter_job(*cluster, job); })
      .and_then([&](const os::Fd&) { return run_in_enclosing_job(shim, arguments); });
}

/// The job has been made to fit, so its one step takes all of each component.
void take_whole_job(StepOptions& options) {
  std::uint32_t component = 0;
  for (ProgramOptions& program : options.programs) {
    program.request.spec.time_limit.reset();
    program.part.component = component++;
    program.part.is_exact = false;
    const model::Component stated = std::exchange(program.part.asked, {});
    program.part.asked = {.tasks = stated.tasks,
                          .cpus_per_task = stated.cpus_per_task,
                          .cpus = stated.cpus,
                          .step_defaults = stated.step_defaults};
  }
}

Result<int> run_in_own_job(const command::Shim& shim, StepOptions options) {
  auto request = options.programs.front().for_own_job;
  for (const ProgramOptions& program : std::span(options.programs).subspan(1)) {
    const auto added = request.and_then([&](dialect::Request& whole) {
      return program.for_own_job.and_then(
          [&](const auto& part) { return dialect::slurm::add_component(whole, part); });
    });
    if (!added) return fail(added.error());
  }
  if (!request) return fail(request.error());
  shim.warn(request->warnings);
  if (request->spec.name.empty())
    request->spec.name = base_name(options.programs.front().command.front());
  if (request->is_test) return foretell_start(shim, command::as_allocation(*request), {});
  auto cluster = shim.open_cluster();
  if (!cluster) return fail(cluster.error());

  const auto say = [&](JobId id, std::string_view progress) {
    if (!request->is_quiet) shim.say(fmt::format("job {} {}", number(id), progress));
  };
  bool has_waited = false;
  auto allocation = command::InteractiveJob::obtain(
      shim, *cluster, *request, options.patience, [&](auto progress, JobId id) {
        has_waited = progress == command::InteractiveJob::Progress::kWaiting;
        if (has_waited) say(id, "queued and waiting for resources");
      });
  if (!allocation)
    return fail(as_slurm_refuses("Unable to allocate resources", allocation.error()));
  const model::Job& job = allocation->job();
  if (has_waited) say(job.id, "has been allocated resources");
  if (options.is_verbose) {
    shim.say(fmt::format("jobid {}: nodes({}):`{}'", number(job.id),
                         job.attempt().allocation.size(), fold_hosts(nodes_of(job.attempt()))));
  }

  take_whole_job(options);
  auto exit_code =
      allocation->enter()
          .and_then([] { return client::reach_first_keeper(os::own_environment()); })
          .and_then([&](client::FirstKeeper keeper) { return run_step(shim, options, keeper); });
  allocation->release(exit_code == 0);
  return exit_code;
}

}  // namespace

int srun(const Strings& arguments) {
  const command::Shim shim("srun",
                           "[OPTIONS] PROGRAM [ARGUMENTS] [: [OPTIONS] PROGRAM [ARGUMENTS]]...");
  const Environment environment = os::own_environment();
  const auto own = model::parse_job_name(value_of(environment, "MUSTER_JOB_ID"));
  // A job's variables are read once its keeper has said which of them are the job's own.
  const auto options =
      read_step_options(shim, arguments, own ? Environment{} : environment, nullptr);
  if (!options && !own) return shim.fail(options.error(), kBadOption);
  if (options && options->mpi == "list") {
    fmt::print("MPI plugin types are...\n\tnone\n\tpmi2\n\tpmix\n");
    return 0;
  }
  if (options && options->programs.back().command.empty())
    return shim.fail({.cause = "No command given to execute."});

  const std::optional<model::JobName> named = options ? options->job : std::nullopt;
  const auto exit_code = named && (!own || *named != *own)
                             ? run_in_named_job(shim, arguments, *named)
                         : own ? run_in_enclosing_job(shim, arguments)
                               : run_in_own_job(shim, *options);
  return exit_code ? *exit_code : shim.fail(exit_code.error(), options ? 1 : kBadOption);
}

}  // namespace muster::slurm

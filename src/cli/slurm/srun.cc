#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "base/host_list.h"
#include "cli/cluster/session.h"
#include "cli/cluster/terminal.h"
#include "cli/launch_options.h"
#include "cli/shim/allocation.h"
#include "cli/shim/listing.h"
#include "cli/slurm/commands.h"
#include "cli/slurm/step_launch.h"
#include "cli/slurm/step_locks.h"
#include "os/self.h"
#include "request/dialect/slurm_options.h"
#include "request/job_text.h"

namespace muster::cli::slurm {
namespace {

using request::Level;
using request::Order;
using request::slurm::StepLayout;

Result<void> read_cpu_bind(std::string_view text, request::Binding& binding) {
  for (std::string_view word : split(text, ',')) {
    if (word == "v" || word == "verbose") binding.show = true;
    if (word == "v" || word == "verbose" || word == "q" || word == "quiet") continue;
    if (word.ends_with('s')) word.remove_suffix(1);
    const auto level = word == "no"     ? Level::kNone
                       : word == "ldom" ? Level::kNuma
                       : word == "rank" ? Level::kThread
                                        : request::parse_level(word);
    if (!level) return request::refuse("bind to none, threads, cores, sockets or ldoms")(word);
    binding.to = *level;
  }
  return {};
}

Result<request::Mapping> parse_distribution(std::string_view text) {
  const std::string_view of_nodes = text.substr(0, text.find_first_of(":,"));
  if (of_nodes == "cyclic") return request::Mapping::kRoundRobin;
  if (of_nodes == "block" || of_nodes == "*") return request::Mapping::kBlock;
  return fail(
      {.cause = fmt::format("'{}' is not supported", text), .remedy = "choose block or cyclic"});
}

request::Flags step_flags(StepOptions& step) {
  using request::refuse, request::store, request::then, request::turn;
  request::Launch& launch = step.launch;
  const auto read_input = [&launch](std::string_view mode) -> Result<void> {
    launch.output.forward_input = mode == "all" || mode == "0";
    if (launch.output.forward_input || mode == "none" || mode == "/dev/null") return {};
    return refuse("redirect srun's own input, which goes to task 0")(mode);
  };
  return {
      {"l label", turn(launch.output.label)},
      {"i input=", read_input},
      {"K kill-on-bad-exit[=]",
       then([&launch](std::string_view on) { launch.keep_going = on == "0"; })},
      {"m distribution=", store(launch.mapping, parse_distribution)},
      {"cpu-bind cpu_bind=",
       [&launch](std::string_view text) { return read_cpu_bind(text, launch.binding); }},
      {"mpi=", store(step.mpi)},
      {"jobid=", store(step.job, request::parse_job_name)},
      {"r relative=",
       store(step.first_node, [](auto text) { return parse_count(text, 0, UINT32_MAX); })},
      {"I immediate[=]",
       store(step.patience,
             [](std::string_view text) { return parse_duration(text.empty() ? "1" : text); })},
      {"overlap s oversubscribe external-launcher", turn(step.overlaps)},
      {"O overcommit", turn(step.overcommits)},
      {"multi-prog", turn(step.is_multi_prog)},
      {"pty", turn(step.has_terminal)},
      {"exact whole u unbuffered E preserve-env X disable-status quit-on-interrupt"},
      {"T threads slurmd-debug msg-timeout="},
      {"W wait=", nullptr, "the other tasks are waited for, unless you give -K"},
      {"resv-ports[=]", nullptr, "no ports are reserved"},
      {"bcast compress send-libs[=]", refuse("put the program where every node has it")},
      {"prolog epilog task-prolog task-epilog=", refuse("wrap the program in a script")},
      {"het-group=", refuse("choose the nodes with --nodelist")},
  };
}

Result<StepLayout> await_cpus(const Shim& shim, const StepOptions& options, const Order& order,
                              const store::JobRecord& job, StepLocks& locks) {
  std::vector<request::NodeShare> allocation;
  for (const store::Seat& seat : job.seats) {
    allocation.push_back(
        {seat.node, seat.is_released ? 0 : seat.tasks, seat.is_released ? 0 : seat.resources.cpus});
  }
  request::slurm::StepRequest step{order.job, options.first_node, options.overcommits};
  for (const store::Seat& seat : job.seats) {
    if (seat.is_released) step.stated.excluded_nodes.push_back(seat.node);
  }
  Duration waited{};
  for (Duration pause = 20ms;; pause = std::min<Duration>(2 * pause, 500ms)) {
    auto layout = locks.claim(step, job.request, allocation);
    if (!layout) return fail(layout.error());
    if (*layout) {
      std::erase_if((*layout)->shares, [](const auto& share) { return share.tasks == 0; });
      return std::move(**layout);
    }
    if (options.patience && waited >= options.patience)
      return fail({.cause = "Requested nodes are busy"});
    if (waited < 1s && waited + pause >= 1s && !order.is_quiet) {
      shim.say(fmt::format(
          "Job {} step creation temporarily disabled, retrying (Requested nodes are busy)",
          number(job.id)));
    }
    std::this_thread::sleep_for(pause);
    waited += pause;
  }
}

Result<int> run_step(const Shim& shim, client::Client& cluster, const StepOptions& options,
                     const Order& order, const store::JobRecord& job) {
  const Environment environment = os::own_environment();
  // A step that is started by a step would wait for ever for its parent's CPUs.
  const bool overlaps = options.overlaps || environment.contains("SLURM_STEP_ID");
  StepLocks locks(overlaps ? "" : std::string(value_of(environment, "MUSTER_JOB_LOCK_FILE")));
  const auto layout = await_cpus(shim, options, order, job, locks);
  if (!layout) {
    return fail({.cause = fmt::format("Unable to create step for job {}: {}", number(job.id),
                                      layout.error().text())});
  }

  client::NoteStep note{{job.id}, {.token = os::random_hex(16), .name = order.job.name}};
  Strings nodes;
  for (const request::NodeShare& share : layout->shares) {
    nodes.push_back(share.node);
    note.step.tasks += share.tasks;
    note.step.cpus += share.cpus;
  }
  note.step.nodes = fold_hosts(nodes);
  note.step.node_count = static_cast<std::uint32_t>(nodes.size());
  const auto noted = cluster.ask<client::StepNoted>(note);
  if (!noted) return fail(noted.error());

  int signal = 0;
  const auto review = [&](verdict::Judgement& judgement, const verdict::RunRecord* record) {
    amend_exit_code(judgement, record);
    const verdict::Cause cause = judgement.verdict.cause;
    if (cause != verdict::Cause::kAppExit && cause != verdict::Cause::kAppAbort) {
      signal = std::max(judgement.exit_code - 128, 0);
    }
  };
  auto exit_code =
      options.has_terminal
          ? open_terminal_in(cluster, job.id, nodes.front(), options.command)
          : launch_of(options, order, job, noted->number, *layout).map([&](request::Launch launch) {
              return launch_job(std::move(launch), review);
            });
  note.step.ended = os::now();
  note.step.status = {signal != 0 ? 0 : exit_code.value_or(1), signal};
  static_cast<void>(cluster.ask<client::StepNoted>(note));  // The job may be over by now.
  return exit_code;
}

/// Of what a step inside a job asks for, and is not held to.
Strings warnings_for_step(const Order& order, const request::Job& job) {
  const request::Job& stated = order.job;
  Strings warnings = order.warnings;
  if ((stated.memory_per_node_mib && stated.memory_per_node_mib != job.memory_per_node_mib) ||
      (stated.memory_per_cpu_mib && stated.memory_per_cpu_mib != job.memory_per_cpu_mib)) {
    warnings.emplace_back("a step's memory has no effect here: steps share the job's");
  }
  if (stated.gpus_per_node && stated.gpus_per_node != job.gpus_per_node.value_or(0)) {
    warnings.emplace_back("a step's GPUs have no effect here: each step sees all the job's");
  }
  if (!order.exports.all) {
    warnings.emplace_back("--export can only add variables here: a step gets all of srun's");
  }
  return warnings;
}

Result<store::JobRecord> running_job(client::Client& cluster, const request::JobName& name) {
  auto found = jobs_named(cluster, name);
  if (!found) return fail(found.error());
  if (found->size() == 1 && found->front().job.state == store::JobState::kRunning) {
    return std::move(found->front().job);
  }
  return fail({.cause = fmt::format("job {} is not running", format_job_name(name))});
}

Result<int> run_in_own_job(const Shim& shim, client::Client& cluster, const StepOptions& options,
                           Order order) {
  Order for_job = order;
  if (options.overcommits) for_job.job.tasks = for_job.job.tasks_per_node = std::nullopt;
  const auto say = [&](JobId id, std::string_view news) {
    if (!order.is_quiet) shim.say(fmt::format("job {} {}", number(id), news));
  };
  bool has_waited = false;
  auto allocation =
      Allocation::obtain(shim, cluster, for_job, options.patience, [&](auto news, JobId id) {
        has_waited = news == Allocation::News::kWaiting;
        if (has_waited) say(id, "queued and waiting for resources");
      });
  if (!allocation) return fail(allocation.error());
  if (has_waited) say(allocation->job().id, "has been allocated resources");
  order.job.time_limit.reset();
  order.job.only_nodes.clear();
  auto exit_code = allocation->enter().and_then(
      [&] { return run_step(shim, cluster, options, order, allocation->job()); });
  allocation->release(exit_code == 0);
  return exit_code;
}

}  // namespace

int srun(const Strings& arguments) {
  const Shim shim("srun", "[OPTIONS] PROGRAM [ARGUMENTS]");
  const Environment environment = os::own_environment();
  request::slurm::Options shared({environment, os::now()});
  StepOptions options{.launch = {.keep_going = true}};
  request::Flags flags = step_flags(options);
  for (request::Flag& flag : shared.flags()) flags.push_back(std::move(flag));
  if (const auto cpus = request::parse_amount(value_of(environment, "SRUN_CPUS_PER_TASK"))) {
    shared.order().job.cpus_per_task = *cpus;
  }
  const auto command = shim.read(flags, arguments, request::Operands::kEndFlags);
  if (!command) return shim.fail(command.error(), kBadOption);
  if (options.mpi == "list") {
    fmt::print("MPI plugin types are...\n\tnone\n\tpmi2\n\tpmix\n");
    return 0;
  }
  if (command->empty()) return shim.fail({.cause = "No command given to execute."});
  options.command = *command;
  if (shared.order().job.name.empty()) shared.order().job.name = base_name(command->front());

  auto cluster = shim.open_cluster();
  if (!cluster) return shim.fail(cluster.error());
  const auto own = request::parse_job_name(value_of(environment, "MUSTER_JOB_ID"));
  Result<int> exit_code;
  if (options.job || own) {
    const Order& order = shared.order();
    exit_code = running_job(*cluster, options.job ? *options.job : *own)
                    .and_then([&](const store::JobRecord& job) {
                      shim.warn(warnings_for_step(order, job.request));
                      const bool is_inside = own && own->id == job.id;
                      return (is_inside ? Result<void>() : enter_job(*cluster, job)).and_then([&] {
                        return run_step(shim, *cluster, options, order, job);
                      });
                    });
  } else {
    exit_code = shared.finish().and_then([&](const Order& order) {
      shim.warn(order.warnings);
      return run_in_own_job(shim, *cluster, options, order);
    });
  }
  return exit_code ? *exit_code : shim.fail(exit_code.error());
}

}  // namespace muster::cli::slurm

#include "shepherd/ranks.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/host_list.h"
#include "base/overloaded.h"
#include "model/spec_text.h"
#include "os/container_signals.h"
#include "os/files.h"
#include "os/process_table.h"
#include "os/self.h"
#include "shepherd/container/entry.h"
#include "shepherd/pinning.h"
#include "shepherd/rank_environment.h"
#include "shepherd/task_prolog.h"
#include "shepherd/torch.h"

namespace muster::shepherd {
namespace {

using verdict::Cause;
using verdict::MpiState;

// After a failure, the verdict does not wait long for what the ranks have left running.
constexpr Duration kLeftoversAfterFailure = 2s;

// A program may pin itself at any time, though most do so at once.
constexpr Duration kFirstLook = 200ms;
constexpr Duration kLastLook = 5min;

void warn_of_threads(const Context& context, const os::Process& rank) {
  const auto threads = parse_integer<std::size_t>(value_of(rank.environment, "OMP_NUM_THREADS"));
  if (rank.cpus.empty() || threads <= rank.cpus.size()) return;
  context.tell_leader(wire::Notice{
      fmt::format("warning: OMP_NUM_THREADS is {0}, and a rank on {1} has {2}; give it more with "
                  "-c {0}",
                  *threads, context.host, count_of(rank.cpus.size(), "CPU")),
      "threads"});
}

}  // namespace

Ranks::Ranks(const Context& context, HostCheck check)
    : context_(context),
      check_(std::move(check)),
      cleanup_(context),
      memory_kills_(context.loop),
      output_(context),
      files_(context),
      input_(context, [this](ProcessId process) { on_late_reader(process); }),
      pmi_(context, [this](const wire::Message& message) { from_server(message); }),
      pmix_(context, cleanup_.scratch_directory(),
            [this](const wire::Message& message) { from_server(message); }),
      observer_(context, {.ranks = [this] { return by_pid(); },
                          .on_crash =
                              [this](ProcessId process, verdict::Stack stack) {
                                if (!running_.contains(process)) return;
                                running_.at(process).report.stack = std::move(stack);
                              },
                          .on_mpi_seen = [this](ProcessId process) { on_mpi_seen(process); }}) {}

void Ranks::on(const wire::Message& message) {
  std::visit(Overloaded{
                 [this](const wire::StartWorld& world) { add_world(world); },
                 [this](const wire::ForgetWorld& world) {
                   pmi_.forget_world(world.world);
                   pmix_.forget_world(world.world);
                 },
                 [this](const wire::Answer& answer) {
                   const bool is_pmi = answer.question.protocol == wire::Protocol::kPmi;
                   is_pmi ? pmi_.on(answer) : pmix_.send(answer);
                 },
                 [this](const wire::Fetch& fetch) { pmix_.send(fetch); },
                 [this](const wire::Input& input) { input_.on(input); },
                 [this](const wire::Credit& credit) {
                   output_.on(credit);
                   send_rest_of_output();
                 },
                 [this](const wire::Signal& request) { signal(request.signal); },
                 [this](const wire::SampleRanks& request) { observer_.sample(request); },
                 [this](const wire::FindFiles& request) { files_.find(request); },
                 [this](const wire::Finish& request) { finish(request); },
                 [](const auto&) {},
             },
             message);
}

void Ranks::add_world(const wire::StartWorld& world) {
  const LocalWorld local = place_ranks(context_.job, world.layout, context_.host, check_.hardware);
  wire::StartWorld for_pmix{world.layout};
  for (const RankPlace& rank : local.ranks) {
    if (rank.cpus.empty()) break;
    for_pmix.localities.push_back(
        {fold_numbers(rank.cpus), locality_of(check_.hardware.topology, rank.cpus)});
  }
  pmi_.add_world(world);
  pmix_.add_world(std::move(for_pmix), [this, world, local] { start_world(world, local); });
}

void Ranks::start_world(const wire::StartWorld& world, const LocalWorld& local) {
  if (phase_ != Phase::kRunning) return;
  const bool is_spawned = !world.programs.empty();
  const bool is_crowded =
      running_.size() * context_.job.binding.cpus_per_rank + local.cpus_promised > check_.cores;
  const Environment defaults = world.rendezvous
                                   ? torch_defaults(context_.job, world, local, check_.named_ip)
                                   : Environment{};
  for (const RankPlace& place : local.ranks) {
    const bool was_checked = !is_spawned && place.program < check_.programs.size();
    const model::Program& program =
        (is_spawned ? world.programs : context_.job.programs).at(place.program);
    os::Process process =
        process_of(program, was_checked ? check_.programs[place.program].path : "", place);
    add_rank_variables(process.environment, context_.job, local, place,
                       cleanup_.scratch_directory(), is_crowded);
    process.environment.insert(defaults.begin(), defaults.end());
    if (world.rendezvous)
      override_with(process.environment, torch_place(context_.job, world.layout, local, place));
    start_rank(std::move(process), local, place);
  }
  if (!is_spawned && local.ranks.size() > 1) look_for_pile_up(kFirstLook);
}

os::Process Ranks::process_of(const model::Program& program, const std::string& known_path,
                              const RankPlace& place) const {
  const wire::Job& job = context_.job;
  os::Process process{.arguments = program.arguments,
                      .path = known_path,
                      .environment = environment_of(job, program),
                      .directory = directory_of(job, program),
                      .grouping = os::Grouping::kOwnGroup,
                      .signal_when_orphaned = SIGKILL,
                      .memory_may_overflow = job.binding.memory.may_overflow,
                      .pid_variable = job.is_slurm_step ? "SLURM_TASK_PID" : "",
                      .limits = job.limits,
                      .umask = job.umask};
  if (process.path.empty()) {
    process.path =
        locate_program(program.arguments[0], process.directory, process.environment).value_or("");
  }
  if (check_.hardware.has_real_cpus || check_.hardware.topology.cores.empty()) {
    process.cpus = place.cpus;
    process.memory_nodes = place.memory_nodes;
  }
  if (place.gpus)
    override_with(process.environment,
                  keep_gpus(process.environment, check_.hardware.gpus, *place.gpus));
  if (job.serves_mpi) pmix_.add_variables(process.environment, place.process);
  observer_.add_variables(process.environment);
  return process;
}

void Ranks::show_binding(const RankPlace& place) const {
  Strings gpus;
  for (const std::uint32_t position : place.gpus.value_or(resource::GpuPositions{}))
    gpus.push_back(check_.hardware.gpus[position].id);
  context_.tell_leader(wire::Notice{
      fmt::format("{} on {} is {} CPUs {}{}{}", verdict::name_rank(place.process), context_.host,
                  place.cpus.empty() ? "not bound, and may use" : "bound to",
                  fold_numbers(place.cpus.empty() ? os::allowed_cpus() : place.cpus),
                  gpus.empty() ? "" : ", with GPUs ", join(gpus, ","))});
}

void Ranks::start_rank(os::Process process, const LocalWorld& world, const RankPlace& place) {
  const ProcessId id = place.process;
  Running& rank = running_[id] = {.world_size = world.world_size, .report = {.process = id}};
  if (world.problem) {
    rank.report.problem = {Cause::kTooFewSlots, world.problem->cause, "", world.problem->remedy};
    return on_exit(id, {.code = 1});
  }
  if (context_.job.binding.show) show_binding(place);
  if (!context_.job.is_slurm_step) warn_of_threads(context_, process);
  const std::string name = process.arguments[0];
  rank.files = {
      .folder = process.directory, .started = os::now(), .command = join(process.arguments, " ")};
  container::prepare(process);
  const model::TaskHooks& hooks = context_.job.hooks;
  if (!hooks.prolog.empty()) put_prolog_before(process, hooks.prolog);

  const auto input = open_input(world, id, process.directory);
  if (!input) {
    rank.report.problem = {Cause::kAppExit, input.error().cause, "",
                           "check the name given to --input"};
    return on_exit(id, {.code = 1});
  }
  if (*input) process.fds[STDIN_FILENO] = input->get();
  const auto pid = spawn(process, id);
  if (!pid) {
    rank.report.problem =
        why_it_did_not_start(name, process.directory, process.environment, pid.error());
    return on_exit(id, {.code = 127});
  }
  rank.pid = *pid;
  if (hooks.epilog.empty()) return;
  process.environment["SLURM_TASK_PID"] = std::to_string(*pid);
  rank.epilog = {.arguments = {hooks.epilog},
                 .environment = std::move(process.environment),
                 .directory = process.directory,
                 .grouping = os::Grouping::kOwnGroup};
}

Result<os::Fd> Ranks::open_input(const LocalWorld& world, ProcessId id,
                                 const std::string& directory) {
  const model::InputOptions& input = context_.job.input;
  if (id.world != WorldId{}) return {};
  if (input.is_forwarded_to(number(id.rank))) return input_.open(id);
  if (input.file.empty()) return {};
  const std::string path =
      model::replace_fields(input.file, [&](char letter) -> std::optional<std::string> {
        if (letter == 't') return std::to_string(number(id.rank));
        if (letter == 'n') return std::to_string(world.host_number);
        return letter == 'N' ? std::optional(world.host) : std::nullopt;
      });
  return os::open_file(path.starts_with('/') ? path : directory + "/" + path, O_RDONLY);
}

void Ranks::on_late_reader(ProcessId process) {
  Running& rank = running_.at(process);
  rank.report.problem = {
      Cause::kResourceLimit,
      fmt::format("it began to read its input after other ranks had taken more than {}",
                  format_bytes(wire::InputTaken::kMostLagBytes)),
      "", "have each rank open the file itself"};
  report(rank);
}

Result<pid_t> Ranks::spawn(os::Process process, ProcessId id) {
  std::map<int, Result<os::Fd>> ends;
  ends.emplace(STDOUT_FILENO, output_.open(id, wire::Channel::kStdout));
  ends.emplace(STDERR_FILENO, output_.open(id, wire::Channel::kStderr));
  if (context_.job.serves_mpi) ends.emplace(kPmiFd, pmi_.open(id));
  for (const auto& [theirs, ours] : ends) {
    if (!ours) return fail(ours.error());
    process.fds[theirs] = ours->get();
  }
  return context_.children.start(process, [this, id](ExitStatus status) {
    running_.at(id).report.usage = model::usage_from(context_.children.last_usage());
    on_exit(id, status);
  });
}

void Ranks::from_server(const wire::Message& message) {
  const auto* event = std::get_if<wire::ClientEvent>(&message);
  event != nullptr ? on_client_event(*event) : context_.tell_leader(message);
}

void Ranks::on_client_event(const wire::ClientEvent& event) {
  using Kind = wire::ClientEvent::Kind;
  const auto found = running_.find(event.process);
  if (found == running_.end()) return;
  Running& rank = found->second;
  switch (event.kind) {
    case Kind::kConnected:
      rank.report.mpi = MpiState::kInitialised;
      if (worlds_in_mpi_.insert(event.process.world).second) {
        context_.tell_leader(wire::MpiStarted{event.process.world});
      }
      return;
    case Kind::kFinalised:
      rank.report.mpi = MpiState::kFinalised;
      return;
    case Kind::kAborted:
      rank.report.abort_code = event.abort_code;
      return report(rank);
    case Kind::kUnserved:
      rank.report.problem = {
          Cause::kMpiMismatch, event.complaint, "",
          "Muster serves PMI-1, PMI-2 and PMIx; use an MPI library built for one"};
      return report(rank);
    case Kind::kServerFailed:
      if (rank.report.signalled_by_us) return;
      rank.report.problem = {
          Cause::kNodeFailure, event.complaint, "",
          "see that OpenPMIx's library is installed there, and that memory is free"};
      return report(rank);
  }
}

void Ranks::on_mpi_seen(ProcessId process) {
  pmix_.poll();
  const auto rank = running_.find(process);
  if (rank != running_.end() && rank->second.report.mpi == MpiState::kUnused &&
      rank->second.world_size > 1 && context_.job.serves_mpi) {
    rank->second.report.mpi = MpiState::kSingleton;
  }
}

void Ranks::on_exit(ProcessId process, ExitStatus status) {
  // What it said before it died may not have been read yet.
  pmi_.close(process);
  pmix_.poll();
  input_.close(process);
  Running& rank = running_.at(process);
  if (const auto epilog = std::exchange(rank.epilog, std::nullopt)) {
    const auto pid =
        context_.children.start(*epilog, [=, this](ExitStatus) { on_exit(process, status); });
    if (pid) {
      rank.pid = *pid;
      return;
    }
    context_.tell_leader(wire::Notice{"warning: " + pid.error().text(), "epilog"});
  }
  rank.report.status = status;
  // If it had a stack and yet died of our signal, the crash was that of a child which it outlived.
  if (rank.was_told_to_stop && is_request_to_end(status.shell_code() - 128))
    rank.report.signalled_by_us = true;
  // A shell that wraps the program passes its death on as 128 + the signal.
  if (status.shell_code() == 128 + SIGKILL && !rank.report.signalled_by_us) {
    rank.report.memory_kill = memory_kills_.recent_evidence();
    rank.report.was_within_memory = memory_kills_.is_within_limit();
  }
  report(rank);
  running_.erase(process);
  if (running_.empty() && phase_ != Phase::kRunning) pmix_.stop();
}

void Ranks::report(Running& rank) {
  verdict::RankReport& report = rank.report;
  const bool has_ended_well = report.status && report.status->ok() && !report.abort_code;
  if (has_ended_well) {
    report.stack.clear();  // A child of the rank crashed, and the rank survived.
  } else if (!report.signalled_by_us) {
    report.shared_memory_full = report.shared_memory_full || shared_memory_is_full();
  }
  if (!report.signalled_by_us && (!has_ended_well || report.mpi == MpiState::kInitialised))
    files_.on_failed(report.process, report.status ? 0 : rank.pid, rank.files);
  context_.tell_leader(report);
}

std::map<pid_t, ProcessId> Ranks::by_pid() const {
  std::map<pid_t, ProcessId> ranks;
  for (const auto& [id, rank] : running_) ranks[rank.pid] = id;
  return ranks;
}

void Ranks::signal(int signal) {
  std::vector<pid_t> groups;
  groups.reserve(running_.size());
  for (const auto& [id, rank] : running_) groups.push_back(rank.pid);
  os::signal_groups(groups, signal);
}

void Ranks::look_for_pile_up(Duration next_look, bool was_seen) {
  std::optional<os::ProcessTable> table;
  if (next_look > kFirstLook) table.emplace();
  std::vector<os::Cpus> cpus;
  for (const auto& [id, rank] : running_) {
    // Under a wrapper script, it is the youngest process that does the work.
    const auto family = table ? table->descendants_of(rank.pid) : std::vector<pid_t>{};
    const pid_t worker = family.empty() ? rank.pid : family.back();
    // OpenMP pins each thread apart, so a rank has the CPUs of all its threads.
    std::set<std::uint32_t> all;
    for (const pid_t thread : os::threads_of(worker)) {
      for (const std::uint32_t cpu : os::allowed_cpus(thread)) all.insert(cpu);
    }
    cpus.emplace_back(all.begin(), all.end());
  }
  const auto pile_up = find_pile_up(cpus, os::online_cpus(), os::count_cores);
  if (pile_up && !was_seen) {
    // In MPI_Init, hwloc pins each rank to every CPU in turn, for a moment.
    pile_up_timer_ = context_.loop.after(
        1s, [this, next_look] { look_for_pile_up(next_look, /*was_seen=*/true); });
  } else if (pile_up) {
    context_.tell_leader(wire::Notice{
        fmt::format(
            "warning: on {}, {}; look for taskset or OMP_PROC_BIND, or give the job more CPUs",
            context_.host, *pile_up),
        "pinning"});
  } else if (next_look < kLastLook) {
    pile_up_timer_ =
        context_.loop.after(next_look, [this, next_look] { look_for_pile_up(next_look * 10); });
  }
}

void Ranks::stand_still() {
  // A process can fork as we read the table, but not once it has stopped.
  for (int round = 0; round < 2; ++round) {
    for (const pid_t pid : os::ProcessTable().descendants_of(getpid())) {
      if (os::status_of(pid).value_or(os::ProcessStatus{}).state == 'T') continue;
      kill(pid, SIGSTOP);
      stopped_.push_back(pid);
    }
  }
}

void Ranks::go_on() {
  for (const pid_t pid : std::exchange(stopped_, {})) kill(pid, SIGCONT);
}

void Ranks::finish(wire::Finish request) {
  if (has_cleaned_up()) return;
  const auto clean_up = [this, grace = request.grace] {
    leftovers_.reset();
    cleanup_.begin(grace, [this] {
      phase_ = Phase::kSendingRest;
      send_rest_of_output();
    });
  };
  const bool is_first_call = std::exchange(phase_, Phase::kEnding) == Phase::kRunning;
  context_.children.any_left();  // Reaps the ranks that died before we signalled.
  // A rank that is already crashing does not count as ended by us either.
  for (auto& [id, rank] : running_) {
    rank.was_told_to_stop = true;
    rank.report.signalled_by_us = rank.report.stack.empty();
  }
  if (!running_.empty() || !is_first_call) return clean_up();

  pmix_.stop();
  if (!context_.children.any_left()) return clean_up();
  const auto on_over = [this, clean_up](const std::string& left) {
    if (!left.empty()) {
      context_.tell_leader(
          wire::Notice{fmt::format("warning: on {}, killed what the ranks had left running: {}",
                                   context_.host, left),
                       "left " + left});
    }
    clean_up();
  };
  leftovers_.emplace(
      context_.loop, request.has_succeeded ? os::LeftoverWait::kUsualLimit : kLeftoversAfterFailure,
      os::LeftoverWait::Handlers{.any_left = [this] { return context_.children.any_left(); },
                                 .list = [] { return os::ProcessTable().descendants_of(getpid()); },
                                 .on_over = on_over,
                                 .is_held_up = [this] { return output_.is_held_up(); }});
}

void Ranks::send_rest_of_output() {
  if (phase_ != Phase::kSendingRest) return;
  output_.close_when_empty();
  if (!output_.all_sent()) return;
  phase_ = Phase::kOver;
  context_.tell_leader(wire::Finished{});
}

void Ranks::abandon(std::function<void()> on_done) {
  const bool was_clean = has_cleaned_up();
  phase_ = Phase::kOver;
  if (was_clean) return on_done();
  leftovers_.reset();
  if (running_.empty()) pmix_.stop();
  cleanup_.begin(stopped_.empty() ? kGraceWithoutLeader : 0ms, std::move(on_done));
}

}  // namespace muster::shepherd

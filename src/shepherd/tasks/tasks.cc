#include "shepherd/tasks/tasks.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/overloaded.h"
#include "os/container_signals.h"
#include "os/process_table.h"
#include "os/self.h"
#include "shepherd/container/entry.h"
#include "shepherd/program_check.h"
#include "shepherd/rank_environment.h"

namespace muster::shepherd {
namespace {

using Limit = wire::TaskEnd::Limit;

constexpr std::size_t kChunkBytes = 128 * kKiB;
constexpr std::size_t kMaxKnownPaths = 1000;

/// The watching of a task's pipes is put off for at most this long.
constexpr Duration kSoon = 10ms;

/// While tasks are queued here, reports are gathered for at most this long.
constexpr Duration kReportPeriod = 40ms;

/// Tasks are sent ahead only while they are short. If the queue stands still, they no longer are.
constexpr Duration kLongestStandstill = 50ms;

/// A batch system that ends a job signals its processes one by one, and we may be the last.
constexpr Duration kTimeToBeSignalledToo = 1s;

constexpr Duration kMemoryPeriod = 500ms;
constexpr Duration kGraceAtLimit = 2s;

bool we_are_being_ended() {
  sigset_t pending;
  return sigpending(&pending) == 0 && sigismember(&pending, SIGTERM) == 1;
}

/// Signals the task's process group, and then the processes that have left it, such as MPI ranks.
void signal_family(pid_t pid, int signal) {
  std::vector<pid_t> family = os::ProcessTable().descendants_of(pid);
  family.push_back(pid);
  family = os::sparing_runtimes(std::move(family), signal);
  os::signal_groups({pid}, signal);
  for (const pid_t member : family) {
    if (getpgid(member) != pid) kill(member, signal);
  }
}

}  // namespace

Tasks::Tasks(const Context& context, std::uint32_t slots, resource::Gpus gpus)
    : context_(context),
      cleanup_(context),
      memory_kills_(context.loop),
      process_{.environment = environment_of(context.job, {}),
               .directory = context.job.directory,
               .grouping = os::Grouping::kOwnGroup,
               .signal_when_orphaned = SIGKILL,
               .umask = context.job.umask},
      environment_(process_.environment),
      gpus_(std::move(gpus)),
      free_slots_(slots) {
  // Skipping a limit that is already in force saves a system call for each task.
  const auto ours = os::own_limits();
  for (const os::ResourceLimit& limit : context.job.limits) {
    if (std::ranges::count(ours, limit) == 0) process_.limits.push_back(limit);
  }
  context.tell_leader(wire::Inventory{context.host, slots,
                                      usable_memory_bytes(os::own_environment()),
                                      static_cast<std::uint32_t>(gpus_.size())});
}

void Tasks::on(const wire::Message& message) {
  if (is_stopping_) return;
  std::visit(Overloaded{
                 [this](const wire::RunTasks& run) {
                   queue_.insert(queue_.end(), run.tasks.begin(), run.tasks.end());
                   start_queued();
                 },
                 [this](const wire::Credit& credit) {
                   unconfirmed_bytes_ -= std::min<std::uint64_t>(unconfirmed_bytes_, credit.bytes);
                   watch_output();
                   start_queued();
                 },
                 [this](const wire::Finish& finish) {
                   stop(finish.grace, [this] { context_.tell_leader(wire::Finished{}); });
                 },
                 [](const auto&) {},
             },
             message);
}

void Tasks::start_queued() {
  // Reporting when half of the tasks in hand are done brings the next ones in time.
  if (unreported_.ended.size() >= queue_.size()) report();
  while (!queue_.empty() && queue_.front().needs.slots() <= free_slots_ && !is_held_up()) {
    wire::Task task = std::move(queue_.front());
    queue_.pop_front();
    start(std::move(task));
  }
  if (soon_) return;
  soon_ = context_.loop.after(kSoon, [this] {
    if (!is_held_up() && Clock::now() - last_start_ > kLongestStandstill) give_back_queued();
    if (queue_.empty() || Clock::now() - last_report_ >= kReportPeriod) report();
    watch_output();
    if (!queue_.empty()) start_queued();
  });
}

const std::string& Tasks::path_of(const std::string& program) {
  if (paths_.size() >= kMaxKnownPaths) paths_.clear();
  std::string& path = paths_[program];
  if (path.empty()) path = locate_program(program, process_.directory, environment_).value_or("");
  return path;
}

/// Leaves in `task.variables` what has been changed in the environment.
void Tasks::describe(wire::Task& task, Running& running) {
  const wire::Needs& needs = task.needs;
  for (std::uint32_t gpu = 0; gpu < gpus_.size() && running.gpus.size() < needs.gpus; ++gpu) {
    if (!resource::has(busy_gpus_, gpu)) running.gpus.push_back(gpu);
  }
  resource::add_to(busy_gpus_, running.gpus);
  if (needs.gpus != 0) override_with(task.variables, keep_gpus(environment_, gpus_, running.gpus));
  if (needs.cpus != 0) {
    task.variables["MUSTER_CPUS"] = std::to_string(needs.cpus);
    if (!environment_.contains("OMP_NUM_THREADS")) {
      task.variables["OMP_NUM_THREADS"] = std::to_string(needs.cpus);
    }
  }
  override_with(process_.environment, task.variables);
  process_.arguments = std::move(task.arguments);
  if (needs.ranks != 0) {
    process_.arguments.insert(process_.arguments.begin(),
                              {os::installed_file("muster"), "run", "--no-stdin", "--hosts",
                               "localhost:" + std::to_string(needs.ranks), "--"});
  }
  process_.path = path_of(process_.arguments.front());
  if (needs.ranks == 0) container::prepare(process_);
}

void Tasks::start(wire::Task task) {
  const TaskId id = task.id;
  Running& running = running_[id];
  running.needs = task.needs;
  running.start = last_start_ = Clock::now();
  free_slots_ -= task.needs.slots();
  describe(task, running);
  const auto pid = running.pipes.open(process_.fds).and_then([&](const auto&) {
    return context_.children.start(process_,
                                   [this, id](ExitStatus status) { on_exit(id, status); });
  });
  for (const auto& [name, value] : task.variables) {
    if (const auto usual = environment_.find(name); usual != environment_.end()) {
      process_.environment[name] = usual->second;
    } else {
      process_.environment.erase(name);
    }
  }
  if (!pid) {
    const std::string& program = process_.arguments.front();
    paths_.erase(program);
    running.end.status = {.code = 127};
    running.end.problem =
        why_it_did_not_start(program, process_.directory, environment_, pid.error());
    return retire(id);
  }
  running.pid = *pid;
  if (task.needs.time_limit > 0ms) {
    running.limit =
        context_.loop.after(task.needs.time_limit, [this, id] { end_for(id, Limit::kTime); });
  }
  if (task.needs.memory_bytes != 0 && !memory_timer_) {
    memory_timer_ = context_.loop.every(kMemoryPeriod, [this] { check_memory(); });
  }
}

void Tasks::watch_output() {
  for (auto& [id, running] : running_) {
    if (is_held_up()) {
      running.pipes.stop_watching();
    } else {
      running.pipes.watch(context_.loop, [this, task = id] { on_output(task); });
    }
  }
}

void Tasks::on_output(TaskId id) {
  Running& running = running_.at(id);
  if (running.pipes.gathered_bytes() < kChunkBytes) return;
  unconfirmed_bytes_ += running.pipes.gathered_bytes();
  context_.tell_leader(running.pipes.take(id));
  if (is_held_up()) watch_output();
}

void Tasks::check_memory() {
  std::optional<os::ProcessTable> table;
  for (auto& [id, running] : running_) {
    if (running.needs.memory_bytes == 0 || running.has_exited) continue;
    if (!table) table.emplace();
    std::vector<pid_t> family = table->descendants_of(running.pid);
    family.push_back(running.pid);
    if (private_memory_bytes(family) > running.needs.memory_bytes) end_for(id, Limit::kMemory);
  }
  if (!table) memory_timer_.cancel();
}

void Tasks::end_for(TaskId id, Limit limit) {
  Running& running = running_.at(id);
  if (running.end.exceeded == Limit::kNone) running.end.exceeded = limit;
  signal_family(running.pid, limit == Limit::kTime ? SIGTERM : SIGKILL);
  running.limit =
      context_.loop.after(kGraceAtLimit, [pid = running.pid] { signal_family(pid, SIGKILL); });
}

void Tasks::on_exit(TaskId id, ExitStatus status) {
  if (is_stopping_ || we_are_being_ended()) return;
  Running& running = running_.at(id);
  running.has_exited = true;
  running.limit.cancel();
  running.end.status = status;
  running.end.microseconds = static_cast<std::uint64_t>((Clock::now() - running.start) / 1us);
  if (running.end.exceeded != Limit::kNone) kill(-running.pid, SIGKILL);
  running.pipes.drain();
  if (running.pipes.at_end() && kill(-running.pid, 0) != 0) return conclude(id);
  watch_output();
  await_leftovers(id);
}

/// They are the processes of the task's group, and any others that hold its output. One that has
/// left both is a daemon, and is left alone until the farm ends.
void Tasks::await_leftovers(TaskId id) {
  Running& running = running_.at(id);
  const auto list = [&running] {
    std::vector<pid_t> found = os::ProcessTable().descendants_of(getpid());
    std::erase_if(found, [&](pid_t pid) {
      return getpgid(pid) != running.pid && !running.pipes.are_held_by(pid);
    });
    return found;
  };
  const auto on_over = [this, id, list, &running](const std::string& left) {
    running.pipes.drain();
    if (!left.empty()) {
      for (const pid_t pid : list()) kill(pid, SIGKILL);
      kill(-running.pid, SIGKILL);
      running.end.killed = left;
      running.pipes.add_remark("killed what the task had left running: " + left);
    }
    conclude(id);
  };
  running.leftovers.emplace(
      context_.loop, os::LeftoverWait::kUsualLimit,
      os::LeftoverWait::Handlers{
          .any_left = [&running] { return !running.pipes.at_end() || kill(-running.pid, 0) == 0; },
          .list = list,
          .on_over = on_over,
          .is_held_up = [this] { return is_held_up(); }});
}

void Tasks::conclude(TaskId id) {
  Running& running = running_.at(id);
  const int signal = running.end.status.shell_code() - 128;
  const bool is_by_another = running.end.exceeded == Limit::kNone && is_request_to_end(signal);
  if (is_by_another && signal == SIGKILL) running.end.memory_kill = memory_kills_.recent_evidence();
  const auto go_on = [this, id] {
    retire(id);
    start_queued();
  };
  if (!is_by_another) return go_on();
  running.linger = context_.loop.after(kTimeToBeSignalledToo, go_on);
}

void Tasks::retire(TaskId id) {
  auto node = running_.extract(id);
  Running& running = node.mapped();
  // A task that is killed may have been a launch, whose shepherd has then left its folder.
  if (running.end.exceeded != Limit::kNone) os::remove_abandoned_scratch();
  free_slots_ += running.needs.slots();
  resource::remove_from(busy_gpus_, running.gpus);
  unconfirmed_bytes_ += running.pipes.gathered_bytes();
  running.end.rest = running.pipes.take(id);
  if (!running.end.ok()) running.end.tails = running.pipes.tails();
  unreported_.ended.push_back(std::move(running.end));
}

void Tasks::give_back_queued() {
  for (const wire::Task& task : queue_) unreported_.returned.push_back(task.id);
  queue_.clear();
}

void Tasks::report() {
  if (unreported_.ended.empty() && unreported_.returned.empty()) return;
  last_report_ = Clock::now();
  context_.tell_leader(std::exchange(unreported_, {}));
}

void Tasks::stop(Duration grace, std::function<void()> on_done) {
  if (!is_stopping_) {
    queue_.clear();
    context_.children.any_left();  // Those that have already ended did so by themselves.
    report();
  }
  is_stopping_ = true;
  soon_.cancel();
  memory_timer_.cancel();
  for (auto& [id, running] : running_) {
    running.limit.cancel();
    running.linger.cancel();
    running.leftovers.reset();
    running.pipes.stop_watching();
  }
  cleanup_.begin(grace, std::move(on_done));
}

void Tasks::abandon(std::function<void()> on_done) {
  // Whatever is ending us may have reached the tasks first, so no further exit can be trusted.
  is_stopping_ = true;
  report();
  stop(kGraceWithoutLeader, std::move(on_done));
}

}  // namespace muster::shepherd

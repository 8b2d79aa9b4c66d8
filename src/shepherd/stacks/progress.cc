#include "shepherd/stacks/progress.h"

#include <fmt/core.h>

#include <algorithm>

#include "os/main_process.h"
#include "os/process_table.h"

namespace muster::shepherd::stacks {
namespace {

/// The share of a core below which a thread is idle. A library's timers use far less.
constexpr double kIdleShare = 0.002;

/// gloo's loop wakes 100 times a second, which costs about as much as kIdleShare.
constexpr double kIdleShareOfGloo = 0.03;

constexpr double kIdleBytesASecond = 50e3;

/// How well a thread's stack stands for its rank. The best comes last.
enum Merit : int { kNone, kMainThread, kWaiting, kAwaited };

}  // namespace

std::list<Progress> Progress::start(std::span<const StackQuery::Target> targets,
                                    const StackQuery& query) {
  std::list<Progress> ranks;
  for (const StackQuery::Target& target : targets) ranks.emplace_back(target, query.watch);
  for (Progress& rank : ranks) {
    std::erase_if(rank.waiting_threads_, [&](const auto& waiting) {
      return query.follow_calls && !rank.follow(*waiting.second, waiting.first);
    });
  }
  for (Progress& rank : ranks) rank.at_start_ = rank.read_usage();
  return ranks;
}

Progress::Progress(const StackQuery::Target& target, Duration watch)
    : target_(target), watch_(watch) {
  const pid_t main = os::main_process_of(target.family);
  for (const pid_t process : target.family) inspect(process, process == main);
}

void Progress::inspect(pid_t process, bool is_main) {
  const auto shared = std::make_shared<Unwinder>(process);
  Unwinder& unwinder = *shared;
  const auto& helpers = unwinder.library_threads();
  library_threads_.insert(helpers.begin(), helpers.end());
  const bool has_peers = unwinder.has_mpi_library() || !helpers.empty();
  // A program that starts its own workers has several in one rank, which may wait for each other.
  Merit merit = !helpers.empty() ? kAwaited : is_main ? kMainThread : kNone;
  Sighting shown;
  for (const pid_t thread : os::threads_of(process)) {
    const char state = state_of(thread);
    if (state == 't') uncertain_ = true;  // Someone has it in a debugger.
    if (thread != process && (!has_peers || state != 'R' || helpers.contains(thread))) continue;

    Sighting sighting = unwinder.sight(thread, thread == process && (is_main || has_peers));
    const auto entry = verdict::wait_entry(unwinder.name(sighting.sites));
    const bool waits = entry && *entry + 1 < sighting.sites.size();
    if (waits && merit != kWaiting && thread != process)
      sighting.python = unwinder.walk_python(thread);
    if (waits) waiting_threads_[thread] = shared;
    if (thread == process || (waits && merit != kWaiting)) shown = std::move(sighting);
    if (waits) merit = kWaiting;
  }
  if (merit <= stack_merit_) return;
  stack_ = unwinder.describe(shown);
  stack_merit_ = merit;
  if (merit == kWaiting) unwinder.drop_debug_information();
}

/// The thread may have moved on since it was seen. If not, nearly all its frames have names by now.
bool Progress::follow(Unwinder& unwinder, pid_t thread) {
  if (!may_be_stopped(thread, state_of(thread))) return false;
  Tracee& tracee = followed_.emplace_back(thread);
  const auto sites = tracee.is_stopped() ? unwinder.walk(thread) : std::vector<CallSite>{};
  const auto entry = verdict::wait_entry(unwinder.name(sites));
  if (entry && *entry + 1 < sites.size() && tracee.run_until(sites[*entry + 1].address))
    return true;
  followed_.pop_back();
  return false;
}

Progress::Usage Progress::read_usage() const {
  Usage usage;
  for (const pid_t process : target_.family) {
    usage.children_ticks += os::status_of(process).value_or(os::ProcessStatus{}).reaped_cpu_ticks;
    for (const pid_t thread : os::threads_of(process)) {
      const std::string times = os::proc_file(process, fmt::format("task/{}/schedstat", thread));
      const std::string io = os::proc_file(process, fmt::format("task/{}/io", thread));
      usage.threads[thread] = {parse_integer<std::uint64_t>(cut(times, ' ').first),
                               os::count_in(io, "rchar:") + os::count_in(io, "wchar:"),
                               state_of(thread) == 'D'};
    }
  }
  return usage;
}

bool Progress::left_call() {
  return !std::ranges::all_of(followed_, [](Tracee& tracee) { return tracee.is_under_way(); });
}

bool Progress::has_worked() const {
  const Usage now = read_usage();
  if (uncertain_ || now.children_ticks != at_start_.children_ticks ||
      now.threads.size() != at_start_.threads.size()) {
    return true;
  }
  return std::ranges::any_of(now.threads, [&](const auto& used) {
    const auto before = at_start_.threads.find(used.first);
    return before == at_start_.threads.end() || has_worked(used.first, before->second, used.second);
  });
}

bool Progress::has_worked(pid_t thread, const ThreadUsage& before, const ThreadUsage& now) const {
  if (!before.nanoseconds || !now.nanoseconds) return true;
  const auto helper = library_threads_.find(thread);
  const auto owner =
      helper == library_threads_.end() ? verdict::ThreadOwner::kProgram : helper->second;
  // NCCL's proxy spins for as long as a collective is under way.
  if (waiting_threads_.contains(thread) || owner == verdict::ThreadOwner::kNccl) return false;
  const double share =
      static_cast<double>(*now.nanoseconds - *before.nanoseconds) / 1e9 / in_seconds(watch_);
  // Writing a checkpoint to a slow file system takes hardly any CPU, but the thread keeps waking.
  return share > (owner == verdict::ThreadOwner::kGloo ? kIdleShareOfGloo : kIdleShare) ||
         static_cast<double>(now.bytes - before.bytes) > kIdleBytesASecond * in_seconds(watch_) ||
         (share > 0 && before.is_blocked && now.is_blocked);
}

verdict::RankSample Progress::sample(bool working) const {
  return {target_.process, working, stack_};
}

}  // namespace muster::shepherd::stacks

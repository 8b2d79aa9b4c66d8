#include "shepherd/stacks/progress.h"

#include <fmt/core.h>

#include <algorithm>

#include "os/files.h"
#include "os/process_table.h"
#include "shepherd/stacks/unwinder.h"

namespace muster::shepherd::stacks {
namespace {

/// The share of a core below which a thread is idle. A library's timers use far less.
constexpr std::int64_t kIdleShareInverse = 500;

char state_of(pid_t thread) { return os::status_of(thread).value_or(os::ProcessStatus{}).state; }

}  // namespace

Progress::Progress(const StackQuery::Target& target, const StackQuery& query)
    : target_(target), watch_(query.watch) {
  for (const pid_t process : target.family) inspect(process, query.follow_mpi_calls);
  at_start_ = read_usage();
}

void Progress::inspect(pid_t process, bool follow_mpi_calls) {
  Unwinder unwinder(process);
  const bool has_mpi = unwinder.has_mpi_library();
  for (const pid_t thread : os::threads_of(process)) {
    const char state = state_of(thread);
    if (state == 't') uncertain_ = true;  // Someone has it in a debugger.
    if (thread != process && !(has_mpi && state == 'R')) continue;

    std::list<Tracee> held;
    if (may_be_stopped(thread)) held.emplace_back(thread);
    const bool is_stopped = !held.empty() && held.front().is_stopped();
    const auto sites = is_stopped ? unwinder.walk(thread) : unwinder.walk_asleep(thread);
    const auto entry = verdict::mpi_entry(unwinder.name(sites));
    const bool in_call = entry && *entry + 1 < sites.size();
    const bool is_followed = in_call && follow_mpi_calls && is_stopped &&
                             held.front().run_until(sites[*entry + 1].address);
    if (is_followed || (in_call && !follow_mpi_calls)) threads_in_mpi_.insert(thread);
    is_followed ? followed_.splice(followed_.end(), held) : held.clear();
    // The rank is best shown by the program under any wrappers, and by the thread that is in MPI.
    const int merit = thread != process && !in_call ? 0 : 1 + (has_mpi ? 1 : 0) + (in_call ? 1 : 0);
    if (merit > stack_merit_ || (merit == stack_merit_ && merit == 1)) {
      stack_ = unwinder.describe(sites);
      stack_merit_ = merit;
    }
  }
}

Progress::Usage Progress::read_usage() const {
  Usage usage;
  for (const pid_t process : target_.family) {
    usage.children_ticks += os::status_of(process).value_or(os::ProcessStatus{}).reaped_cpu_ticks;
    for (const pid_t thread : os::threads_of(process)) {
      const std::string times =
          os::read_or_empty(fmt::format("/proc/{}/task/{}/schedstat", process, thread));
      usage.nanoseconds[thread] =
          parse_integer<std::uint64_t>(cut(times, ' ').first).value_or(UINT64_MAX);
    }
  }
  return usage;
}

bool Progress::left_mpi_call() {
  return !std::ranges::all_of(followed_, [](Tracee& tracee) { return tracee.is_under_way(); });
}

bool Progress::used_cpu() const {
  const Usage now = read_usage();
  if (uncertain_ || now.children_ticks != at_start_.children_ticks ||
      now.nanoseconds.size() != at_start_.nanoseconds.size()) {
    return true;
  }
  const auto allowance =
      static_cast<std::uint64_t>(std::chrono::nanoseconds(watch_).count() / kIdleShareInverse);
  return std::ranges::any_of(now.nanoseconds, [&](const auto& used) {
    const auto before = at_start_.nanoseconds.find(used.first);
    if (before == at_start_.nanoseconds.end() || used.second == UINT64_MAX) return true;
    return !threads_in_mpi_.contains(used.first) && used.second - before->second > allowance;
  });
}

verdict::RankSample Progress::sample(bool working) const {
  return {target_.process, working, stack_};
}

}  // namespace muster::shepherd::stacks

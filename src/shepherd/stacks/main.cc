// muster-stack: reads a StackQuery on stdin, and prints the ranks' stacks. A shepherd or a keeper's
// probe starts it.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "os/files.h"
#include "os/limits.h"
#include "os/process_table.h"
#include "os/users.h"
#include "shepherd/stacks/looks.h"
#include "shepherd/stacks/progress.h"
#include "shepherd/stacks/unwinder.h"
#include "shepherd/stacks/workers.h"
#include "wire/codec.h"

namespace muster::shepherd::stacks {
namespace {

using Samples = std::vector<verdict::RankSample>;

Samples read_crash(const StackQuery::Target& target, pid_t thread) {
  Unwinder unwinder(target.family.at(0));
  std::vector<CallSite> sites;
  if (const Tracee tracee(thread); tracee.is_stopped()) sites = unwinder.walk(thread);
  // Above the outermost interrupted frame there are only signal handlers, ours among them.
  const auto fault =
      std::find_if(sites.rbegin(), sites.rend(), std::mem_fn(&CallSite::interrupted));
  if (fault != sites.rend()) sites.erase(sites.begin(), fault.base() - 1);
  return {{.process = target.process,
           .stack = unwinder.describe({sites, unwinder.walk_python(thread)})}};
}

/// One rank that works shows that the job has not hung. So the watch ends early, unless others are
/// still in the calls that they waited in, and may be waiting for that one. Says whether it lasted.
bool watch_ranks(std::list<Progress>& ranks, const StackQuery& query) {
  using Clock = std::chrono::steady_clock;
  constexpr int kReadings = 8;
  const bool follows_any = query.follow_calls && std::ranges::any_of(ranks, &Progress::is_in_call);
  const auto has_worked = [](const Progress& rank) { return rank.has_worked(); };
  for (int reading = 0; reading < kReadings; ++reading) {
    for (const auto until = Clock::now() + query.watch / kReadings; Clock::now() < until;) {
      if (std::ranges::any_of(ranks, &Progress::left_call)) return false;
      std::this_thread::sleep_for(2ms);
    }
    if (!follows_any && std::ranges::any_of(ranks, has_worked)) return false;
  }
  return true;
}

/// A process that began after the query was made has not been watched, and may be doing the work.
bool has_new_process(const StackQuery& query) {
  const os::ProcessTable table;
  for (const StackQuery::Target& target : query.targets) {
    for (const pid_t process : table.descendants_of(target.family.at(0))) {
      if (std::ranges::count(target.family, process) == 0) return true;
    }
  }
  return false;
}

Samples sample_ranks(const StackQuery& query) {
  std::list<Progress> ranks = Progress::start(with_workers_apart(query.targets), query);
  const bool has_lasted =
      query.watch != 0ms && watch_ranks(ranks, query) && !has_new_process(query);
  Samples samples;
  for (const Progress& rank : ranks)
    samples.push_back(rank.sample(!has_lasted || rank.has_worked()));
  return samples;
}

int obey() {
  const auto query = wire::decode<StackQuery>(os::read_or_empty("/proc/self/fd/0"));
  if (!query) return 2;
  // Were we to die with a breakpoint set, the rank would die of it.
  for (const int signal : {SIGINT, SIGHUP, SIGUSR1, SIGUSR2}) std::signal(signal, SIG_IGN);
  // With no exec after this, the user cannot trace us, and so cannot use us to leave their cgroup.
  if (query->user && number(*query->user) != geteuid()) {
    const auto user = os::find_user(number(*query->user));
    if (!user || !os::become_user(*user, query->group)) return 1;
  }
  os::raise_open_file_limit();
  if (query->look_for) return os::write_all(STDOUT_FILENO, wire::encode(look_at(*query))) ? 0 : 1;
  const Samples samples = query->crashed_thread != 0
                              ? read_crash(query->targets.at(0), query->crashed_thread)
                              : sample_ranks(*query);
  return os::write_all(STDOUT_FILENO, wire::encode(samples)) ? 0 : 1;
}

}  // namespace
}  // namespace muster::shepherd::stacks

int main() { return muster::shepherd::stacks::obey(); }

#include "shepherd/stacks/looks.h"

#include <algorithm>
#include <random>
#include <thread>

#include "os/cpus.h"
#include "os/process_table.h"
#include "shepherd/stacks/progress.h"
#include "shepherd/stacks/unwinder.h"

namespace muster::shepherd::stacks {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration kRound = 16ms;
constexpr int kFewestRounds = 30;
constexpr int kMostTries = 5;

/// Under any wrappers, the process that has an MPI library. Failing that, the busiest, or else the
/// youngest.
pid_t worker_of(const std::vector<pid_t>& family) {
  if (family.size() == 1) return family.front();
  const auto merit = [](pid_t process) {
    const os::ProcessStatus status = os::status_of(process).value_or(os::ProcessStatus{});
    constexpr std::uint64_t kTicksOfNoAccount = 50;
    return std::tuple(Unwinder(process).has_mpi_library(), status.cpu_ticks / kTicksOfNoAccount,
                      status.start_ticks, process);
  };
  return std::ranges::max(family, {}, merit);
}

/// One task's main thread, and the places at which it has been seen.
class Subject {
 public:
  explicit Subject(const StackQuery::Target& target)
      : process_(worker_of(target.family)), unwinder_(process_) {}

  bool has_mpi() const { return has_mpi_; }

  /// A rank that only wakes now and then is caught running once in a while.
  bool seems_to_work() const { return looks_at_work_ > kFewestRounds / 4; }

  void move_to_its_cpu() const {
    if (const auto status = os::status_of(process_)) os::CpuMask({&status->last_cpu, 1}).apply();
  }

  /// Says whether it has seen the stack.
  bool look() {
    const char state = os::status_of(process_).value_or(os::ProcessStatus{}).state;
    std::vector<CallSite> sites;
    if (!may_be_stopped(process_)) {
      sites = unwinder_.walk_asleep(process_);
    } else if (const Tracee tracee(process_); tracee.is_stopped()) {
      sites = unwinder_.walk(process_);
    }
    if (sites.empty()) return false;
    const verdict::Stack stack = unwinder_.name(sites);
    const auto entry = verdict::mpi_entry(stack);
    const verdict::Frame* own = verdict::program_frame(stack);
    Place& place = places_[{entry.has_value(), own != nullptr ? own->function : ""}];
    ++place.looks;
    place.sites = std::move(sites);
    if (state == 'R' && !entry) ++looks_at_work_;
    return true;
  }

  verdict::StackLooks result() {
    verdict::StackLooks seen;
    for (const auto& [key, place] : places_) {
      seen.looks += place.looks;
      if (key.first) seen.looks_in_mpi += place.looks;
    }
    const bool mostly_waits = 2 * seen.looks_in_mpi > seen.looks;
    const auto commonest = std::ranges::max_element(places_, {}, [&](const auto& entry) {
      return std::pair(entry.first.first == mostly_waits, entry.second.looks);
    });
    if (commonest != places_.end()) seen.stack = unwinder_.describe(commonest->second.sites);
    return seen;
  }

 private:
  struct Place {
    std::uint32_t looks = 0;
    std::vector<CallSite> sites;  ///< At the latest of them.
  };

  pid_t process_;
  Unwinder unwinder_;
  bool has_mpi_ = unwinder_.has_mpi_library();
  int looks_at_work_ = 0;
  std::map<std::pair<bool, std::string>, Place> places_;  ///< By being in MPI, and by function.
};

/// Our running holds up the rank whose CPU we have, and the others would be caught waiting for it.
/// So each look is made from the CPU of the rank that it is for, after a pause of random length.
void look_repeatedly(std::list<Subject>& subjects, Duration length) {
  std::vector<Subject*> order;
  for (Subject& subject : subjects) {
    // One that waits for a disk again and again may move on during a look.
    for (int tries = 0; tries < kMostTries && !subject.look(); ++tries)
      std::this_thread::sleep_for(1ms);
    if (subject.has_mpi() && length != 0ms) order.push_back(&subject);
  }
  if (order.empty()) return;
  std::minstd_rand random{std::random_device()()};
  std::uniform_real_distribution jitter(0.5, 1.5);
  const os::CpuMask anywhere(os::allowed_cpus());
  const auto began = Clock::now();
  for (int round = 1; Clock::now() < began + (round < kFewestRounds ? 3 : 1) * length; ++round) {
    std::ranges::shuffle(order, random);
    for (Subject* subject : order) {
      subject->move_to_its_cpu();
      std::this_thread::sleep_for(kRound * jitter(random) / order.size());
      subject->look();
    }
  }
  anywhere.apply();
}

void watch_calls(const StackQuery& query, std::vector<verdict::StackLooks>& results) {
  std::list<Progress> ranks;
  for (const StackQuery::Target& target : query.targets) ranks.emplace_back(target, query);
  bool has_any_left = false;
  for (const auto until = Clock::now() + query.watch; !has_any_left && Clock::now() < until;) {
    std::this_thread::sleep_for(2ms);
    has_any_left = std::ranges::any_of(ranks, &Progress::left_mpi_call);
  }
  for (auto result = results.begin(); Progress & rank : ranks) {
    result->left_call = rank.left_mpi_call();
    result->stayed_in_call = !has_any_left && rank.is_in_mpi_call() && !rank.used_cpu();
    ++result;
  }
}

}  // namespace

std::vector<verdict::StackLooks> look_at(const StackQuery& query) {
  std::list<Subject> subjects(query.targets.begin(), query.targets.end());
  look_repeatedly(subjects, *query.look_for);
  std::vector<verdict::StackLooks> results;
  const bool any_works = std::ranges::any_of(subjects, &Subject::seems_to_work);
  // Debug information is large, so only one rank's is held at a time.
  for (; !subjects.empty(); subjects.pop_front()) results.push_back(subjects.front().result());
  const bool may_be_stuck =
      !any_works && std::ranges::any_of(results, &verdict::StackLooks::looks_in_mpi);
  if (may_be_stuck && query.follow_mpi_calls) watch_calls(query, results);
  return results;
}

}  // namespace muster::shepherd::stacks

#include "shepherd/stacks/looks.h"

#include <algorithm>
#include <random>
#include <thread>
#include <tuple>

#include "os/cpus.h"
#include "os/main_process.h"
#include "os/process_table.h"
#include "shepherd/stacks/progress.h"
#include "shepherd/stacks/unwinder.h"
#include "verdict/python_stack.h"

namespace muster::shepherd::stacks {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration kRound = 16ms;
constexpr int kFewestRounds = 30;
constexpr int kMostTries = 5;
constexpr int kLooksForEachOfPython = 10;  // Reading Python's frames takes many times as long.

/// One task's main thread, and the places at which it has been seen.
class Subject {
 public:
  explicit Subject(const StackQuery::Target& target)
      : process_(os::main_process_of(target.family)), unwinder_(process_) {}

  bool has_peers() { return unwinder_.has_mpi_library() || !unwinder_.library_threads().empty(); }

  /// A rank that only wakes now and then is caught running once in a while.
  bool seems_to_work() const { return looks_at_work_ > kFewestRounds / 4; }

  void move_to_its_cpu() const {
    if (const auto status = os::status_of(process_)) os::CpuMask({&status->last_cpu, 1}).apply();
  }

  /// Says whether it has seen the stack.
  bool look() {
    const bool with_python = unwinder_.is_python() && seen_.looks % kLooksForEachOfPython == 0;
    Sighting sighting = unwinder_.sight(process_, with_python);
    if (sighting.sites.empty() && sighting.python.empty()) return false;
    const verdict::Stack stack =
        verdict::with_python_frames(unwinder_.name(sighting.sites), sighting.python);
    const bool waits = verdict::wait_entry(stack).has_value();
    ++seen_.looks;
    if (waits) ++seen_.looks_waiting;
    if (sighting.state == 'R' && !waits) ++looks_at_work_;
    const verdict::Frame* own = verdict::program_frame(stack);
    Place& place = places_[{waits, !sighting.python.empty(), own != nullptr ? own->function : ""}];
    ++place.looks;
    place.latest = std::move(sighting);
    return true;
  }

  verdict::StackLooks result() {
    const bool mostly_waits = 2 * seen_.looks_waiting > seen_.looks;
    const auto commonest = std::ranges::max_element(places_, {}, [&](const auto& entry) {
      const auto& [waits, has_python, function] = entry.first;
      return std::tuple(has_python, waits == mostly_waits, entry.second.looks);
    });
    if (commonest != places_.end()) seen_.stack = unwinder_.describe(commonest->second.latest);
    return seen_;
  }

 private:
  struct Place {
    std::uint32_t looks = 0;
    Sighting latest;
  };

  pid_t process_;
  Unwinder unwinder_;
  verdict::StackLooks seen_;
  int looks_at_work_ = 0;
  /// By whether it waited, by whether Python's frames were read, and by function.
  std::map<std::tuple<bool, bool, std::string>, Place> places_;
};

/// Our running holds up the rank whose CPU we have, and the others would be caught waiting for it.
/// So each look is made from the CPU of the rank that it is for, after a pause of random length.
void look_repeatedly(std::list<Subject>& subjects, Duration length) {
  std::vector<Subject*> order;
  for (Subject& subject : subjects) {
    // One that waits for a disk again and again may move on during a look.
    for (int tries = 0; tries < kMostTries && !subject.look(); ++tries)
      std::this_thread::sleep_for(1ms);
    if (length != 0ms && subject.has_peers()) order.push_back(&subject);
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
  std::list<Progress> ranks = Progress::start(query.targets, query);
  bool has_any_left = false;
  for (const auto until = Clock::now() + query.watch; !has_any_left && Clock::now() < until;) {
    std::this_thread::sleep_for(2ms);
    has_any_left = std::ranges::any_of(ranks, &Progress::left_call);
  }
  for (auto result = results.begin(); Progress & rank : ranks) {
    result->left_call = rank.left_call();
    result->stayed_in_call = !has_any_left && rank.is_in_call() && !rank.has_worked();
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
      !any_works && std::ranges::any_of(results, &verdict::StackLooks::looks_waiting);
  if (may_be_stuck && query.follow_calls) watch_calls(query, results);
  return results;
}

}  // namespace muster::shepherd::stacks

#include "agent/blocked.h"

#include <algorithm>

#include "os/process_table.h"

namespace muster::agent {

bool is_blocked(char state, std::string_view place) {
  // FUSE, Lustre and GPFS also wait in ways that a signal can interrupt.
  const auto is_there = [&](std::string_view part) { return contains(place, part); };
  return state == 'D' || state == 'I' ||
         (state == 'S' &&
          std::ranges::any_of(words("request_wait_answer ptlrpc cxiWait"), is_there));
}

std::set<pid_t> blocked_threads(const std::vector<pid_t>& processes) {
  std::set<pid_t> threads;
  for (const pid_t process : processes) {
    for (const pid_t thread : os::threads_of(process)) threads.insert(thread);
  }
  keep_blocked(threads);
  return threads;
}

void keep_blocked(std::set<pid_t>& threads) {
  std::erase_if(threads, [](pid_t thread) {
    const auto status = os::status_of(thread);
    return !status || !is_blocked(status->state, os::proc_file(thread, "wchan"));
  });
}

}  // namespace muster::agent

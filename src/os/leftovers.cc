#include "os/leftovers.h"

#include <fmt/core.h>

#include <algorithm>

#include "os/files.h"
#include "os/process_table.h"

namespace muster::os {
namespace {

constexpr Duration kListPeriod = 250ms;
constexpr std::size_t kMostNamed = 5;

std::string name_all(const std::map<std::string, std::size_t>& counts) {
  Strings names;
  for (const auto& [name, count] : counts) {
    if (names.size() == kMostNamed) return join(names, ", ") + " and others";
    names.push_back(count == 1 ? printable(name) : fmt::format("{} of {}", count, printable(name)));
  }
  return join(names, ", ");
}

}  // namespace

LeftoverWait::LeftoverWait(EventLoop& loop, Duration limit, Handlers handlers)
    : loop_(loop),
      limit_(limit),
      handlers_(std::move(handlers)),
      timer_(loop.after(0ms, [this] { look(); })) {}

void LeftoverWait::look() {
  const auto on_over = handlers_.on_over;
  if (!handlers_.any_left()) return on_over("");

  if (waited_ - listed_at_ >= kListPeriod || waited_ >= limit_) {
    listed_at_ = waited_;
    std::map<pid_t, std::uint64_t> cpu_ticks;
    std::map<std::string, std::size_t> names;
    for (const pid_t pid : handlers_.list()) {
      const auto status = status_of(pid);
      if (!status || status->state == 'Z') continue;
      cpu_ticks[pid] = status->cpu_ticks;
      ++names[status->name];
      if (status->state == 'D' || read_link(fmt::format("/proc/{}/fd/0", pid)).starts_with("pipe:"))
        worked_at_ = waited_;
    }
    if (std::exchange(cpu_ticks_, cpu_ticks) != cpu_ticks) worked_at_ = waited_;
    if (names.empty() || waited_ >= limit_ || waited_ - worked_at_ >= kIdleLimit)
      return on_over(name_all(names));
  }
  const Duration pause = std::clamp<Duration>(waited_ / 4, 1ms, 50ms);
  if (!handlers_.is_held_up()) waited_ += pause;
  timer_ = loop_.after(pause, [this] { look(); });
}

}  // namespace muster::os

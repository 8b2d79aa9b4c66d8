#include "farm/progress.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace muster::farm {
namespace {

constexpr std::size_t kMaxSamples = 120;
constexpr Duration kLeastSpacing = 500ms;
constexpr std::size_t kNarrowestBar = 10;
constexpr std::size_t kWidestBar = 30;

}  // namespace

std::string format_roughly(Duration duration) {
  const Duration step = duration >= 1h ? 1min : duration >= 10s ? 1s : duration >= 1s ? 100ms : 1ms;
  return format_duration((duration + step / 2) / step * step);
}

void Progress::note(Duration now, const Counts& counts) {
  now_ = now;
  counts_ = counts;
  // Time in a queue, before any host has come, says nothing of the pace.
  if (samples_.size() == 1 && counts.hosts == 0) samples_.clear();
  if (samples_.empty() ||
      (counts.left() != samples_.back().left && now - samples_.back().time >= kLeastSpacing)) {
    samples_.push_back({now, counts.left()});
  }
  if (samples_.size() > kMaxSamples) samples_.pop_front();
}

std::optional<Duration> Progress::time_left() const {
  if (samples_.size() < 2 || counts_.hosts == 0) return std::nullopt;
  const Sample& first = samples_.front();
  const Sample& last = samples_.back();
  const auto whole =
      std::chrono::ceil<Duration>((last.time - first.time) * static_cast<double>(last.left) /
                                  static_cast<double>(first.left - last.left));
  // The estimate counts down between completions, but must not reach zero just because they have
  // stopped.
  return std::max(whole - (now_ - last.time), whole / 2);
}

std::string Progress::line(std::size_t columns) const {
  std::string text = fmt::format("{} of {} done", counts_.done, counts_.tasks);
  if (counts_.failed != 0) text += fmt::format(", {} failed", counts_.failed);
  text += counts_.hosts == 0 ? ", waiting for hosts" : ", " + count_of(counts_.hosts, "host");
  if (const auto left = time_left()) {
    text += fmt::format(", about {} left",
                        format_roughly(std::chrono::ceil<std::chrono::seconds>(*left)));
  }
  if (columns == 0) return text;

  constexpr std::size_t kFrame = 4;  // The brackets, a space, and the last column, which wraps.
  if (columns < text.size() + kFrame + kNarrowestBar) return text.substr(0, columns - 1);
  const std::size_t width = std::min(columns - text.size() - kFrame, kWidestBar);
  const std::size_t filled =
      width - width * counts_.left() / std::max<std::size_t>(counts_.tasks, 1);
  return fmt::format("[{}{}] {}", std::string(filled, '#'), std::string(width - filled, '-'), text);
}

}  // namespace muster::farm

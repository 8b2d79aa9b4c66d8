#include "model/usage.h"

#include <sys/resource.h>

#include <algorithm>

namespace muster::model {
namespace {

constexpr std::size_t kMostNodeNameBytes = 255;

Duration length_of(const timeval& time) {
  return Duration(time.tv_sec * 1000 + (time.tv_usec + 500) / 1000);
}

}  // namespace

Usage& Usage::operator+=(const Usage& more) {
  cpu_time += more.cpu_time;
  peak_memory_bytes = std::max(peak_memory_bytes, more.peak_memory_bytes);
  system_time += more.system_time;
  read_bytes += more.read_bytes;
  written_bytes += more.written_bytes;
  if (more.gpu_time) gpu_time = gpu_time.value_or(0ms) + *more.gpu_time;
  return *this;
}

Usage usage_from(const rusage& used) {
  constexpr std::uint64_t kBlockBytes = 512;
  return {.cpu_time = length_of(used.ru_utime) + length_of(used.ru_stime),
          .peak_memory_bytes = static_cast<std::uint64_t>(used.ru_maxrss) * kKiB,
          .system_time = length_of(used.ru_stime),
          .read_bytes = static_cast<std::uint64_t>(used.ru_inblock) * kBlockBytes,
          .written_bytes = static_cast<std::uint64_t>(used.ru_oublock) * kBlockBytes};
}

Usage excess(const Usage& whole, const Usage& part) {
  const auto beyond = [](auto more, auto less) { return more - std::min(more, less); };
  Usage rest{.cpu_time = beyond(whole.cpu_time, part.cpu_time),
             .peak_memory_bytes = whole.peak_memory_bytes,
             .system_time = beyond(whole.system_time, part.system_time),
             .read_bytes = beyond(whole.read_bytes, part.read_bytes),
             .written_bytes = beyond(whole.written_bytes, part.written_bytes)};
  if (whole.gpu_time) rest.gpu_time = beyond(*whole.gpu_time, part.gpu_time.value_or(0ms));
  return rest;
}

Usage bounded(Usage usage) {
  constexpr Duration kLongest = 100'000'000h;
  constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 56;
  usage.cpu_time = std::clamp(usage.cpu_time, 0ms, kLongest);
  usage.system_time = std::clamp(usage.system_time, 0ms, usage.cpu_time);
  if (usage.gpu_time) usage.gpu_time = std::clamp(*usage.gpu_time, 0ms, kLongest);
  for (std::uint64_t* bytes : {&usage.peak_memory_bytes, &usage.read_bytes, &usage.written_bytes})
    *bytes = std::min(*bytes, kMostBytes);
  return usage;
}

void StepUsage::add(std::uint32_t rank, const std::string& node, const Usage& used) {
  // Of equals, the lowest rank is named, in whatever order they come.
  const auto offer = [&](Extreme& known, std::uint64_t value, auto is_beyond) {
    if (ranks == 0 || is_beyond(value, known.value) || (value == known.value && rank < known.rank))
      known = {value, rank, node};
  };
  offer(extremes.most_memory, used.peak_memory_bytes, std::greater());
  offer(extremes.least_cpu, static_cast<std::uint64_t>(used.cpu_time.count()), std::less());
  offer(extremes.most_read, used.read_bytes, std::greater());
  offer(extremes.most_written, used.written_bytes, std::greater());
  const std::uint64_t peaks = total.peak_memory_bytes + used.peak_memory_bytes;
  total += used;
  total.peak_memory_bytes = peaks;
  ++ranks;
}

StepUsage bounded(StepUsage usage) {
  usage.total = bounded(usage.total);
  StepUsage::Extremes& all = usage.extremes;
  for (Extreme* one : {&all.most_memory, &all.least_cpu, &all.most_read, &all.most_written})
    one->node = cut_to(one->node, kMostNodeNameBytes);
  return usage;
}

}  // namespace muster::model

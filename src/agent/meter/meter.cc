#include "agent/meter/meter.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "os/self.h"

namespace muster::agent {
namespace {

constexpr Duration kGpuPeriod = 2s;

/// A process's counts include those of the children that it has waited for.
model::Usage usage_of(const JobProcess& process) {
  const std::string io = os::proc_file(process.pid, "io");
  const os::ProcessStatus& status = process.status;
  return {.cpu_time = os::duration_of_ticks(status.cpu_ticks + status.reaped_cpu_ticks),
          .peak_memory_bytes = os::count_in(os::proc_file(process.pid, "status"), "VmHWM:") * kKiB,
          .system_time = os::duration_of_ticks(status.system_ticks),
          .read_bytes = os::count_in(io, "read_bytes:"),
          .written_bytes = os::count_in(io, "write_bytes:")};
}

void add_gpus(model::TaskUsage& task, const std::vector<JobProcess>& processes,
              const std::vector<GpuReading>& gpus) {
  for (const GpuReading& gpu : gpus) {
    for (const JobProcess& process : processes) {
      const auto held = gpu.holders.find(process.pid);
      if (held == gpu.holders.end()) continue;
      task.gpu_memory_bytes += held->second;
      task.gpu_percent = std::max(task.gpu_percent, gpu.usage.percent);
    }
  }
}

Duration own_cpu_time() {
  rusage used{};
  getrusage(RUSAGE_THREAD, &used);
  return model::usage_from(used).cpu_time;
}

}  // namespace

Meter::Meter(const MeterOrder& order)
    : order_(order), gpus_(order, kGpuPeriod), last_read_(os::since_boot()) {}

model::TaskUsage Meter::measure(const model::TaskName& name,
                                const std::vector<JobProcess>& processes,
                                const std::vector<GpuReading>& gpus) const {
  model::TaskUsage task{name, order_.node, program_of(processes)};
  for (const JobProcess& process : processes) {
    task.usage += usage_of(process);
    task.memory_bytes += process.status.resident_pages * static_cast<std::uint64_t>(getpagesize());
  }
  const auto before = before_.find(name);
  task.usage.peak_memory_bytes =
      std::max({task.usage.peak_memory_bytes, task.memory_bytes,
                before != before_.end() ? before->second.peak_memory_bytes : 0});
  add_gpus(task, processes, gpus);
  return task;
}

void Meter::add_rates(model::TaskUsage& task, Duration since_start, Duration since_last) const {
  const auto before = before_.find(task.name);
  const bool is_new = before == before_.end();
  const model::Usage lately = is_new ? task.usage : excess(task.usage, before->second);
  const double seconds = in_seconds(std::max<Duration>(is_new ? since_start : since_last, 100ms));
  const auto rate = [&](auto amount) {
    return static_cast<std::uint64_t>(std::llround(static_cast<double>(amount) / seconds));
  };
  task.cpu_percent = static_cast<std::uint32_t>(rate(100 * in_seconds(lately.cpu_time)));
  task.read_bytes_a_second = rate(lately.read_bytes);
  task.written_bytes_a_second = rate(lately.written_bytes);
}

MeterReading Meter::read(const model::Usage& reaped) {
  const TaskProcesses found = census_.take();
  const std::vector<GpuReading> gpus = gpus_.take();
  const Duration now = os::since_boot();
  const Duration since_last = now - std::exchange(last_read_, now);
  for (const auto& [name, usage] : before_) {
    if (name.rank && !found.contains(name)) of_ended_ranks_ += usage;
  }

  MeterReading reading{.total = reaped};
  std::map<model::TaskName, model::Usage> present;
  for (const auto& [name, processes] : found) {
    model::TaskUsage task = measure(name, processes, gpus);
    reading.total += task.usage;
    reading.memory_bytes += task.memory_bytes;
    if (!name.rank) {
      // A launcher takes on the counts of the ranks that it reaps, which were not its own doing.
      const std::uint64_t peak = task.usage.peak_memory_bytes;
      task.usage = excess(task.usage += reaped, of_ended_ranks_);
      task.usage.peak_memory_bytes = peak;
    }
    add_rates(task, now - os::duration_of_ticks(processes.front().status.start_ticks), since_last);
    present[name] = task.usage;
    reading.tasks.push_back(std::move(task));
  }
  before_ = std::move(present);

  for (const GpuReading& gpu : gpus) reading.gpus.push_back(gpu.usage);
  reading.total.peak_memory_bytes = 0;
  const Duration own = own_cpu_time();
  reading.cost = own - std::exchange(own_cpu_time_, own);
  return reading;
}

}  // namespace muster::agent

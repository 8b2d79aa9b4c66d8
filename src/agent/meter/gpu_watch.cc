#include "agent/meter/gpu_watch.h"

#include <algorithm>
#include <climits>
#include <mutex>
#include <thread>

#include "base/arithmetic.h"
#include "os/self.h"
#include "os/signal_watch.h"
#include "shepherd/topology/nvml.h"

namespace muster::agent {
namespace {

using shepherd::Nvml;

// These three have the layouts of nvmlUtilization_t, nvmlMemory_t and nvmlProcessInfo_v2_t.
struct NvmlUtilization {
  unsigned gpu = 0;
  unsigned memory = 0;
};
struct NvmlMemory {
  std::uint64_t total = 0;
  std::uint64_t free = 0;
  std::uint64_t used = 0;
};
struct NvmlProcess {
  unsigned pid = 0;
  std::uint64_t memory = 0;  ///< All ones if it is not known.
  std::array<unsigned, 2> instance{};
};

std::optional<GpuReading> read_gpu(const Nvml& nvml, const resource::Gpu& gpu) {
  constexpr unsigned kMostProcesses = 512;
  Nvml::Device device = nullptr;
  NvmlMemory memory;
  const bool is_found =
      gpu.id_on_node().starts_with("MIG-")
          ? nvml.call("nvmlDeviceGetHandleByUUID", gpu.id_on_node().c_str(), &device)
          : nvml.call("nvmlDeviceGetHandleByIndex_v2",
                      parse_integer<unsigned>(gpu.id_on_node()).value_or(UINT_MAX), &device);
  if (!is_found || !nvml.call("nvmlDeviceGetMemoryInfo", device, &memory)) return std::nullopt;
  GpuReading reading{
      {.id = gpu.id_on_node(), .memory_bytes = memory.used, .total_memory_bytes = memory.total}};
  if (NvmlUtilization busy; nvml.call("nvmlDeviceGetUtilizationRates", device, &busy))
    reading.usage.percent = std::min(busy.gpu, 100U);
  std::vector<NvmlProcess> processes(kMostProcesses);
  unsigned count = kMostProcesses;
  if (!nvml.call("nvmlDeviceGetComputeRunningProcesses_v2", device, &count, processes.data()))
    count = 0;
  for (const NvmlProcess& process : std::span(processes).first(std::min(count, kMostProcesses)))
    reading.holders[static_cast<pid_t>(process.pid)] =
        process.memory == UINT64_MAX ? 0 : process.memory;
  return reading;
}

}  // namespace

struct GpuWatch::Shared {
  struct Gathered {
    GpuReading latest;
    Duration at{};
    std::uint64_t percent_sum = 0;
    std::uint64_t count = 0;
  };

  void note(GpuReading reading) {
    const std::lock_guard lock(mutex);
    Gathered& gathered = by_id[reading.usage.id];
    gathered.percent_sum += reading.usage.percent.value_or(0);
    ++gathered.count;
    gathered.at = os::since_boot();
    gathered.latest = std::move(reading);
  }

  std::mutex mutex;
  std::map<std::string, Gathered> by_id;
};

GpuWatch::GpuWatch(const MeterOrder& order, Duration period) : shared_(std::make_shared<Shared>()) {
  resource::Gpus gpus = order.gpus;
  std::erase_if(gpus, [](const auto& gpu) { return gpu.vendor != resource::Vendor::kNvidia; });
  if (gpus.empty()) return;
  os::start_thread([shared = shared_, gpus, node = order.node, period] {
    const Nvml nvml;
    if (!nvml.call("nvmlInit_v2")) return;
    for (;; std::this_thread::sleep_for(period)) {
      for (const resource::Gpu& gpu : gpus) {
        auto reading = read_gpu(nvml, gpu);
        if (!reading) continue;
        reading->usage.node = node;
        shared->note(std::move(*reading));
      }
    }
  });
}

std::vector<GpuReading> GpuWatch::take() {
  constexpr Duration kStaleAfter = 15s;
  const std::lock_guard lock(shared_->mutex);
  std::vector<GpuReading> readings;
  for (auto& [id, gathered] : shared_->by_id) {
    if (os::since_boot() - gathered.at > kStaleAfter) continue;
    GpuReading& reading = readings.emplace_back(gathered.latest);
    // It is rounded up, so that 0 means that the GPU did nothing at all.
    if (reading.usage.percent && gathered.count != 0) {
      reading.usage.percent =
          static_cast<std::uint32_t>(divide_up(gathered.percent_sum, gathered.count));
    }
    gathered.percent_sum = gathered.count = 0;
  }
  return readings;
}

}  // namespace muster::agent

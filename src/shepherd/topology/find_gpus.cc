#include "shepherd/topology/find_gpus.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>

#include "base/host_list.h"
#include "os/files.h"
#include "os/self.h"

namespace muster::shepherd {
namespace {

using resource::Gpu;
using resource::Gpus;

std::string read_sys(std::string_view path) {
  return std::string(trim(os::read_or_empty(
      fmt::format("{}/sys/{}", value_of(os::own_environment(), "MUSTER_SYSTEM_ROOT"), path))));
}

class Nvml {
 public:
  using Device = void*;

  /// False if the library or the function is missing, or if the call fails.
  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) const {
    void* function = library_ != nullptr ? dlsym(library_, name) : nullptr;
    return function != nullptr &&
           reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
  }

  std::string text(const char* name, Device device) const {
    std::array<char, 96> buffer{};
    return call(name, device, buffer.data(), unsigned{buffer.size()}) ? buffer.data() : "";
  }

  resource::CpuSet cpus_near(Device device) const {
    // An nvmlPciInfo_t, which opens with the address as text.
    alignas(unsigned) std::array<char, 128> info{};
    if (!call("nvmlDeviceGetPciInfo_v3", device, info.data())) return {};
    return expand_numbers(
        read_sys(fmt::format("bus/pci/devices/{}/local_cpulist", lower_case(info.data()))));
  }

 private:
  void* library_ = dlopen("libnvidia-ml.so.1", RTLD_NOW);
};

void add_mig_instances(const Nvml& nvml, Nvml::Device device, Gpus& gpus) {
  unsigned most = 0;
  nvml.call("nvmlDeviceGetMaxMigDeviceCount", device, &most);
  for (unsigned index = 0; index < most; ++index) {
    Nvml::Device instance = nullptr;
    if (!nvml.call("nvmlDeviceGetMigDeviceHandleByIndex", device, index, &instance)) continue;
    gpus.push_back({.id = nvml.text("nvmlDeviceGetUUID", instance),
                    .type = resource::gpu_type_of(nvml.text("nvmlDeviceGetName", instance)),
                    .near = nvml.cpus_near(device)});
  }
}

Gpus nvidia_gpus() {
  const Nvml nvml;
  unsigned count = 0;
  if (!nvml.call("nvmlInit_v2") || !nvml.call("nvmlDeviceGetCount_v2", &count)) return {};
  Gpus gpus;
  for (unsigned index = 0; index < count; ++index) {
    Gpu gpu{.id = std::to_string(index)};
    Nvml::Device device = nullptr;
    unsigned is_divided = 0;
    unsigned will_be_divided = 0;
    if (nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &device)) {
      gpu.type = resource::gpu_type_of(nvml.text("nvmlDeviceGetName", device));
      gpu.near = nvml.cpus_near(device);
      nvml.call("nvmlDeviceGetMigMode", device, &is_divided, &will_be_divided);
    }
    is_divided != 0 ? add_mig_instances(nvml, device, gpus) : gpus.push_back(gpu);
  }
  return gpus;
}

/// The driver lists CPUs and GPUs as nodes, in the order in which ROCm numbers them.
Gpus amd_gpus() {
  Gpus gpus;
  for (unsigned node = 0;; ++node) {
    const std::string folder = fmt::format("class/kfd/kfd/topology/nodes/{}/", node);
    if (read_sys(folder + "gpu_id").empty() && read_sys(folder + "properties").empty()) return gpus;
    Environment properties;
    const std::string text = read_sys(folder + "properties");
    for (const std::string_view line : split(text, '\n')) properties.emplace(cut(line, ' '));
    if (parse_integer<unsigned>(value_of(properties, "simd_count")).value_or(0) == 0) continue;
    const std::string device =
        fmt::format("class/drm/renderD{}/device/", value_of(properties, "drm_render_minor"));
    gpus.push_back({std::to_string(gpus.size()),
                    resource::gpu_type_of(read_sys(device + "product_name")),
                    resource::Vendor::kAmd, expand_numbers(read_sys(device + "local_cpulist"))});
  }
}

}  // namespace

Gpus find_gpus() {
  const Gpus gpus = nvidia_gpus();
  return gpus.empty() ? amd_gpus() : gpus;
}

}  // namespace muster::shepherd

#include "shepherd/topology/find_gpus.h"

#include <fmt/core.h>

#include "base/host_list.h"
#include "os/files.h"
#include "os/system_root.h"
#include "shepherd/topology/nvml.h"

namespace muster::shepherd {
namespace {

using resource::Gpu;
using resource::Gpus;

std::string read_sys(std::string_view path) {
  return std::string(trim(os::read_or_empty(fmt::format("{}/sys/{}", os::system_root(), path))));
}

/// Adds the files through which a card draws and computes. `device` is its folder in /sys.
void add_drm_files(const std::string& device, Strings& files) {
  for (const std::string& name :
       os::list_directory(fmt::format("{}/sys/{}drm", os::system_root(), device)))
    files.push_back("/dev/dri/" + name);
  drop_repeats(files);
}

/// An instance is opened through one file for its share of the memory, and one for its cores.
void add_capability_files(const Nvml& nvml, Nvml::Device instance, unsigned minor, Strings& files) {
  const auto memory = nvml.number("nvmlDeviceGetGpuInstanceId", instance);
  const auto cores = nvml.number("nvmlDeviceGetComputeInstanceId", instance);
  if (!memory || !cores) return;
  const std::string folder = fmt::format("{}/proc/driver/nvidia/capabilities/gpu{}/mig/gi{}",
                                         os::system_root(), minor, *memory);
  for (const std::string& path :
       {folder + "/access", fmt::format("{}/ci{}/access", folder, *cores)}) {
    const std::string text = os::read_or_empty(path);
    const auto fields = words(text);
    if (fields.size() > 1 && fields[0] == "DeviceFileMinor:")
      files.push_back(fmt::format("/dev/nvidia-caps/nvidia-cap{}", fields[1]));
  }
}

void add_mig_instances(const Nvml& nvml, Nvml::Device device, const Gpu& card, Gpus& gpus) {
  const unsigned most = nvml.number("nvmlDeviceGetMaxMigDeviceCount", device).value_or(0);
  for (unsigned index = 0; index < most; ++index) {
    Nvml::Device instance = nullptr;
    if (!nvml.call("nvmlDeviceGetMigDeviceHandleByIndex", device, index, &instance)) continue;
    Gpu& gpu = gpus.emplace_back(card);
    gpu.id = nvml.text("nvmlDeviceGetUUID", instance);
    gpu.type = resource::gpu_type_of(nvml.text("nvmlDeviceGetName", instance));
    if (const auto minor = nvml.number("nvmlDeviceGetMinorNumber", device))
      add_capability_files(nvml, instance, *minor, gpu.device_files);
  }
}

Gpus nvidia_gpus() {
  const Nvml nvml;
  unsigned count = 0;
  if (!nvml.call("nvmlInit_v2") || !nvml.call("nvmlDeviceGetCount_v2", &count)) return {};
  Gpus gpus;
  for (unsigned index = 0; index < count; ++index) {
    Gpu gpu{.id = std::to_string(index), .card = index};
    Nvml::Device device = nullptr;
    unsigned is_divided = 0;
    unsigned will_be_divided = 0;
    if (nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &device)) {
      gpu.type = resource::gpu_type_of(nvml.text("nvmlDeviceGetName", device));
      if (const auto minor = nvml.number("nvmlDeviceGetMinorNumber", device))
        gpu.device_files = {fmt::format("/dev/nvidia{}", *minor)};
      if (const std::string folder = nvml.folder_of(device); !folder.empty()) {
        gpu.near = expand_numbers(read_sys(folder + "local_cpulist"));
        if (!gpu.device_files.empty()) add_drm_files(folder, gpu.device_files);
      }
      nvml.call("nvmlDeviceGetMigMode", device, &is_divided, &will_be_divided);
    }
    is_divided != 0 ? add_mig_instances(nvml, device, gpu, gpus) : gpus.push_back(gpu);
  }
  return gpus;
}

/// The driver lists CPUs and GPUs as nodes, in the order in which ROCm numbers them.
Gpus amd_gpus() {
  Gpus gpus;
  for (unsigned node = 0;; ++node) {
    const std::string folder = fmt::format("class/kfd/kfd/topology/nodes/{}/", node);
    // The files of a GPU that we may not open cannot be read, and ROCm does not count it either.
    if (!os::exists(fmt::format("{}/sys/{}", os::system_root(), folder))) return gpus;
    Environment properties;
    const std::string text = read_sys(folder + "properties");
    for (const std::string_view line : split(text, '\n')) properties.emplace(cut(line, ' '));
    if (parse_integer<unsigned>(value_of(properties, "simd_count")).value_or(0) == 0) continue;
    const std::string file = fmt::format("renderD{}", value_of(properties, "drm_render_minor"));
    const std::string device = fmt::format("class/drm/{}/device/", file);
    const auto card = static_cast<std::uint32_t>(gpus.size());
    gpus.push_back({std::to_string(card),
                    resource::gpu_type_of(read_sys(device + "product_name")),
                    resource::Vendor::kAmd,
                    expand_numbers(read_sys(device + "local_cpulist")),
                    card,
                    {"/dev/dri/" + file}});
    add_drm_files(device, gpus.back().device_files);
  }
}

}  // namespace

Gpus find_gpus() {
  const Gpus gpus = nvidia_gpus();
  return gpus.empty() ? amd_gpus() : gpus;
}

}  // namespace muster::shepherd

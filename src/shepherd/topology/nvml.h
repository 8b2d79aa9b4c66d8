#pragma once

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>

#include "base/text.h"

namespace muster::shepherd {

/// NVIDIA's management library, where the host has it. Any call can hang, so only helpers use it.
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

  std::optional<unsigned> number(const char* name, Device device) const {
    unsigned value = 0;
    return call(name, device, &value) ? std::optional(value) : std::nullopt;
  }

  /// The card's folder in /sys. Empty if it is not known.
  std::string folder_of(Device device) const {
    // An nvmlPciInfo_t, which opens with the address as text.
    alignas(unsigned) std::array<char, 128> info{};
    if (!call("nvmlDeviceGetPciInfo_v3", device, info.data())) return "";
    return fmt::format("bus/pci/devices/{}/", lower_case(info.data()));
  }

 private:
  void* library_ = dlopen("libnvidia-ml.so.1", RTLD_NOW);
};

}  // namespace muster::shepherd

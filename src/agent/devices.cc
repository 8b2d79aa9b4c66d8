#include "agent/devices.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/bpf.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cstring>

#include "os/files.h"
#include "os/self.h"
#include "os/system_root.h"

namespace muster::agent {
namespace {

/// It answers 0 for each of `denied`, and 1 for any other device.
std::vector<bpf_insn> device_filter(const std::vector<dev_t>& denied) {
  constexpr std::uint8_t kLoad = BPF_LDX | BPF_MEM | BPF_W;
  constexpr std::uint8_t kSkipUnless = BPF_JMP | BPF_JNE | BPF_K;
  constexpr std::uint8_t kSet = BPF_ALU64 | BPF_MOV | BPF_K;
  constexpr bpf_insn kReturn{.code = BPF_JMP | BPF_EXIT};
  std::vector<bpf_insn> program{
      {kLoad, BPF_REG_2, BPF_REG_1, offsetof(bpf_cgroup_dev_ctx, access_type), 0},
      {BPF_ALU | BPF_AND | BPF_K, BPF_REG_2, 0, 0, 0xFFFF},  // What is left is the kind of device.
      {kLoad, BPF_REG_3, BPF_REG_1, offsetof(bpf_cgroup_dev_ctx, major), 0},
      {kLoad, BPF_REG_4, BPF_REG_1, offsetof(bpf_cgroup_dev_ctx, minor), 0}};
  for (const dev_t device : denied) {
    program.insert(program.end(),
                   {{kSkipUnless, BPF_REG_2, 0, 4, BPF_DEVCG_DEV_CHAR},
                    {kSkipUnless, BPF_REG_3, 0, 3, static_cast<std::int32_t>(major(device))},
                    {kSkipUnless, BPF_REG_4, 0, 2, static_cast<std::int32_t>(minor(device))},
                    {kSet, BPF_REG_0, 0, 0, 0},
                    kReturn});
  }
  program.insert(program.end(), {{kSet, BPF_REG_0, 0, 0, 1}, kReturn});
  return program;
}

/// The kernel refuses a request unless every byte that it does not use is zero.
template <class Fill>
int call_bpf(bpf_cmd command, Fill fill) {
  bpf_attr request;
  std::memset(&request, 0, sizeof request);
  fill(request);
  return static_cast<int>(syscall(SYS_bpf, command, &request, sizeof request));
}

Result<void> attach_filter(const std::string& folder, const std::vector<dev_t>& denied) {
  const auto group = os::open_file(folder, O_RDONLY | O_DIRECTORY);
  if (!group) return fail(group.error());
  const std::vector<bpf_insn> code = device_filter(denied);
  const os::Fd program(call_bpf(BPF_PROG_LOAD, [&](bpf_attr& request) {
    request.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    request.insn_cnt = static_cast<std::uint32_t>(code.size());
    request.insns = reinterpret_cast<std::uintptr_t>(code.data());
    request.license = reinterpret_cast<std::uintptr_t>("");
  }));
  const auto attach = [&](bpf_attr& request) {
    request.target_fd = static_cast<std::uint32_t>(group->get());
    request.attach_bpf_fd = static_cast<std::uint32_t>(program.get());
    request.attach_type = BPF_CGROUP_DEVICE;
    request.attach_flags = BPF_F_ALLOW_MULTI;
  };
  if (program && call_bpf(BPF_PROG_ATTACH, attach) == 0) return {};
  return fail(system_error("cannot restrict the devices of " + folder));
}

}  // namespace

std::optional<dev_t> device_number(const std::string& path) {
  const std::string there = os::system_root() + path;
  struct stat status {};
  if (stat(there.c_str(), &status) != 0 || !S_ISCHR(status.st_mode)) return std::nullopt;
  return status.st_rdev;
}

bool can_deny_devices(const Cgroup& parent) {
  if (parent.devices.empty() || geteuid() != 0) return false;
  if (!parent.is_version_2) return true;
  const Cgroup probe = parent.child("muster-probe-" + os::random_hex(8));
  const bool works = probe.create({}) && attach_filter(probe.devices, {});
  probe.remove();
  return works;
}

Result<void> deny_devices(const Cgroup& group, const Strings& paths) {
  std::vector<dev_t> denied;
  for (const std::string& path : paths) {
    if (const auto device = device_number(path)) denied.push_back(*device);
  }
  if (denied.empty()) return {};
  if (group.is_version_2) return attach_filter(group.devices, denied);
  for (const dev_t device : denied) {
    auto written = os::write_file(group.devices + "/devices.deny",
                                  fmt::format("c {}:{} rwm", major(device), minor(device)));
    if (!written) return written;
  }
  return {};
}

}  // namespace muster::agent

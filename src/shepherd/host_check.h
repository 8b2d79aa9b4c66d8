#pragma once

#include <optional>
#include <vector>

#include "resource/binding.h"
#include "shepherd/program_check.h"
#include "wire/messages.h"

namespace muster::shepherd {

/// What a host learns about itself at the roll call.
struct HostCheck {
  std::optional<verdict::HostProblem> problem;
  std::vector<FoundProgram> programs;  ///< One for each of the job's, unless checks are skipped.
  std::uint32_t cores = 0;
  resource::Hardware hardware;  ///< Its topology and its GPUs are empty unless the job needs them.
  std::string named_ip;         ///< With --torch, the address of this host's name, if it is of use.
  MUSTER_FIELDS({1, problem}, {2, programs}, {3, cores}, {4, hardware}, {5, named_ip})
};

/// Can hang on a mount, so a shepherd runs it in a child.
HostCheck check_host(const wire::Job& job, const std::optional<model::HostShare>& share);

/// How many ranks fit on a host that was given no count.
std::uint32_t rank_capacity(const HostCheck& check, const resource::Binding& binding);

}  // namespace muster::shepherd

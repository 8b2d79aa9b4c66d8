#include "agent/keeper/script_files.h"

#include <unistd.h>

#include "agent/keeper/variables.h"
#include "os/files.h"

namespace muster::agent {

Result<void> write_script(const Assignment& assignment, std::string_view script) {
  const auto write = [&](const std::string& path, std::string_view text,
                         mode_t mode) -> Result<void> {
    if (auto written = os::write_new_file(path, text, mode); !written) return written;
    // An agent that is not root runs only its own user's jobs, and the child will say so.
    const uid_t user = number(assignment.start.user);
    if (geteuid() != 0 || lchown(path.c_str(), user, static_cast<gid_t>(-1)) == 0) return {};
    return fail(system_error("cannot write " + path));
  };
  const model::JobSpec& asked = assignment.start.spec;
  const model::Allocation& allocation = assignment.start.allocation;
  return write(script_beside(assignment.own_path), script, 0500)
      .and_then([&] {
        return write(nodes_beside(assignment.own_path), dialect::node_file_text(asked, allocation),
                     0600);
      })
      .and_then([&]() -> Result<void> {
        if (asked.dialect != model::Dialect::kPbs) return {};
        return write(gpus_beside(assignment.own_path), dialect::gpu_file_text(allocation), 0400);
      });
}

void remove_script(const Assignment& assignment) {
  for (const auto beside : {script_beside, nodes_beside, gpus_beside})
    unlink(beside(assignment.own_path).c_str());
}

}  // namespace muster::agent

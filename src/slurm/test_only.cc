#include "slurm/test_only.h"

#include <fmt/core.h>

#include "base/host_list.h"
#include "slurm/refusals.h"
#include "slurm/spelling.h"

namespace muster::slurm {

int foretell_start(const command::Shim& shim, const dialect::Request& request,
                   const client::Script& script) {
  auto cluster = shim.open_cluster();
  if (!cluster) return shim.fail(cluster.error());
  const auto expected = command::test_request(*cluster, request, script);
  if (!expected) return shim.fail(as_slurm_refuses("allocation failure", expected.error()));
  shim.warn(expected->warnings);
  if (!expected->at) {
    shim.say(fmt::format("Job {} would be accepted in partition {}, but has no expected start: {}",
                         number(expected->id), expected->queue, expected->unknown_because));
    return 0;
  }
  shim.say(fmt::format("Job {} to start at {} using {} processors on nodes {} in partition {}",
                       number(expected->id), moment_text(expected->at, ""), expected->cpus,
                       fold_hosts(expected->nodes), expected->queue));
  return 0;
}

}  // namespace muster::slurm

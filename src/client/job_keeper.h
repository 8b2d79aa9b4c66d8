#pragma once

#include "client/client.h"
#include "os/fd.h"
#include "protocol/keeper_link.h"

/// How a command inside a job reaches the job's keepers.
namespace muster::client {

/// Names a file with the first keeper's contact, on a host that has no keeper of the job.
inline constexpr const char* kContactVariable = "MUSTER_JOB_CONTACT_FILE";

struct FirstKeeper {
  std::unique_ptr<protocol::KeeperLink> link;
  protocol::JobFacts job;
};

/// For the job that `environment` describes. It asks the controller only if there is no other way.
Result<FirstKeeper> reach_first_keeper(const Environment& environment);

/// Makes a call whose answer is Done.
Result<void> tell_first_keeper(const Environment& environment, const protocol::KeeperCall& call);

/// A file in memory, for kContactVariable, whose name is good for as long as it stays open.
Result<os::Fd> fetch_contact_file(Client& cluster, JobId job, const std::string& first_node);

/// What fetch_contact_file has the first node print.
Result<std::string> own_contact(const Environment& environment);

/// Runs a command in the job that `environment` describes. Gives nothing if the node's keeper
/// cannot be reached; the same call may then be made to the controller.
Result<std::optional<protocol::CommandEnded>> run_through_keepers(const Environment& environment,
                                                                  const protocol::RunCommand& call);

}  // namespace muster::client

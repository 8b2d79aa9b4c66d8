#pragma once

#include "client/client.h"
#include "client/submission.h"

/// Submitting a job as the user who runs this process, from its directory and environment.
namespace muster::command {

/// Reads to the end, or to somewhat past `most` bytes, so that the caller can refuse too much.
std::string read_stdin(std::size_t most);

/// Reads stdin for "" or "-".
Result<client::Script> read_script(const std::string& path);

/// Refuses if a job would go to a personal cluster on a host where a site's Slurm or PBS answers.
Result<void> check_not_a_login_node(const config::Location& location);

struct SubmitOptions {
  std::optional<std::string> token;
  bool is_local = false;  ///< Use the personal cluster even on another system's login node.
  Environment variables;  ///< For the job, beside those that it inherits.
};

/// Refuses a job that could not enter its directory or write its output.
Result<protocol::Submitted> submit_request(client::Client& cluster, const dialect::Request& request,
                                           const client::Script& script,
                                           const SubmitOptions& options = {});

/// Makes the same checks, and submits nothing.
Result<protocol::ExpectedStart> test_request(client::Client& cluster,
                                             const dialect::Request& request,
                                             const client::Script& script);

}  // namespace muster::command

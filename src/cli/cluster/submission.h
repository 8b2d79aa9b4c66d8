#pragma once

#include "client/client.h"

/// The steps that every way of submitting a job takes on the submitter's own host, and as them.
namespace muster::cli {

/// A submission of `script` with this process's environment and umask, and a fresh token.
client::Submit submission_of(request::Job request, std::string script, Strings arguments);

/// Makes the working directory absolute and fills in the mail address. Refuses a job that could not
/// enter its directory or write its output.
Result<void> settle_on_this_host(request::Job& job);

/// Refuses if the job would go to a personal cluster on a host where a site's Slurm or PBS answers.
Result<void> check_not_a_login_node(const client::Location& location);

}  // namespace muster::cli

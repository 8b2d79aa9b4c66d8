#include "controller/calls/caller.h"

#include <fmt/core.h>

#include "request/job_text.h"

namespace muster::controller {

tl::unexpected<Error> only_for_admins(std::string_view what) {
  return not_allowed(fmt::format("only an administrator may {}", what),
                     "be root on the controller's host, or on one of the admin_hosts");
}

tl::unexpected<Error> wrong_state(const store::JobRecord& job, std::string_view rule) {
  return fail({.cause = fmt::format("job {} is {}, and {}", format_job_name(job.name),
                                    label(job.state), rule)});
}

std::string by(const Caller& caller, const store::JobRecord& job) {
  return caller.user == job.user ? "by its owner" : "by an administrator";
}

}  // namespace muster::controller

#include "client/job_text.h"

#include <fmt/core.h>

#include <map>
#include <mutex>

#include "model/script_end.h"
#include "model/spec_text.h"
#include "os/users.h"

namespace muster::client {

std::string headline(const model::Job& job, std::string_view reason) {
  const std::string name = format_job_name(job.name);
  const bool is_cancelled = job.state == model::JobState::kCancelled;
  if (is_cancelled && reason.starts_with("it was "))
    return fmt::format("job {}{}", name, reason.substr(2));
  if (reason.starts_with(model::kCompletedThough)) return fmt::format("job {} {}", name, reason);
  const char* verb = is_cancelled ? "was " : is_over(job.state) ? "" : "is ";
  return fmt::format("job {} {}{}{}{}", name, verb, label(as_shown(job.state)),
                     reason.empty() ? "" : ": ", reason);
}

const std::string& name_of(UserId user) {
  static std::map<UserId, std::string> names;
  static std::mutex mutex;  // muster web has threads.
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = names.try_emplace(user);
  if (is_new) entry->second = os::user_name(number(user));
  return entry->second;
}

Strings output_files_of(const model::Job& job) {
  const model::Allocation& allocation = job.attempt().allocation;
  const std::string node = allocation.empty() ? "%N" : allocation.front().node;
  return model::output_files(job.spec(),
                             {job.id, job.name, job.spec().name, name_of(job.user), node});
}

model::JobSpec present_request(const model::Job& job) {
  model::JobSpec spec = job.spec();
  spec.held = job.is_held();
  spec.begin = job.not_before;
  spec.time_limit = job.time_limit();
  return spec;
}

}  // namespace muster::client

#include "pbs/job_attributes.h"

#include <fmt/core.h>

#include <csignal>
#include <ctime>

#include "command/session.h"
#include "schedule/placement.h"

namespace muster::pbs {
namespace {

constexpr int kSignalled = 256;

int exit_status_of(const model::Job& job, Form form) {
  constexpr int kOverMemory = -10;
  constexpr int kOverWalltime = -11;
  constexpr int kNeverRan = -1;
  if (job.state == model::JobState::kCancelled)
    return kSignalled + (form == Form::kProJson ? SIGKILL : SIGTERM);
  if (observed_verdict(job).cause == model::Cause::kOutOfMemory) return kOverMemory;
  if (observed_verdict(job).cause == model::Cause::kTimeLimit) return kOverWalltime;
  if (!job.attempt().status) return kNeverRan;
  return job.attempt().status->signal != 0 ? kSignalled + job.attempt().status->signal
                                           : job.attempt().status->code;
}

std::string moment(const std::optional<Instant>& instant, Form form) {
  if (!instant) return "";
  const std::time_t seconds = instant->since_epoch / 1s;
  if (form == Form::kXml) return std::to_string(seconds);
  std::array<char, 26> text{};
  return std::string(trim(ctime_r(&seconds, text.data())));
}

void add_request(Record& record, const model::JobSpec& asked) {
  const auto add = [&](const char* name, const auto& value) {
    record.add(fmt::format("Resource_List.{}", name), value);
  };
  const resource::Amounts all = totals_of(schedule::shape_of(asked)).resources;
  std::int64_t chunks = 0;
  Strings parts;
  for (const model::Component& part : asked.components) {
    const std::uint32_t count = part.nodes.value_or(1);
    chunks += count;
    std::string& text = parts.emplace_back(
        fmt::format("{}:ppn={}", count, schedule::shape_of(part).cpus() / count));
    if (part.per_node.gpus > 0U) text += fmt::format(":gpus={}", *part.per_node.gpus);
    for (const std::string& feature : part.features) text += ":" + feature;
  }
  if (asked.first().per_node.memory_mib) add("mem", fmt::format("{}mb", all.memory_mib));
  add("ncpus", static_cast<std::int64_t>(all.cpus));
  add("nodect", chunks);
  if (asked.first().nodes || !asked.first().tasks) add("nodes", join(parts, "+"));
  if (asked.first().memory_per_cpu_mib)
    add("pmem", fmt::format("{}mb", *asked.first().memory_per_cpu_mib));
  if (asked.first().tasks) add("procs", *asked.first().tasks);
  if (asked.time_limit) add("walltime", clock_time(*asked.time_limit));
}

}  // namespace

std::string exec_host_of(const model::Job& job) {
  Strings parts;
  for (const model::NodeAllocation& part : job.attempt().allocation) {
    const std::uint64_t cpus = part.resources.cpus;
    parts.push_back(cpus == 1 ? part.node + "/0" : fmt::format("{}/0-{}", part.node, cpus - 1));
  }
  return join(parts, "+");
}

Record attributes_of(const Server& server, const Row& row, Form form, Instant now) {
  const model::Job& job = row.view->job;
  const model::JobSpec& asked = job.spec();
  const bool is_pro = form == Form::kProJson;
  const std::string host = asked.submit_host.empty() ? server.name : asked.submit_host;
  const Strings files = client::output_files_of(job);
  const char state = state_of(*row.view, now);

  Record record{row.id};
  const bool is_element = job.name.index && !row.is_array && !is_pro;
  record.add("Job_Name",
             is_element ? fmt::format("{}-{}", asked.name, *job.name.index) : asked.name);
  record.add("Job_Owner", fmt::format("{}@{}", client::name_of(job.user), host));
  if (job.attempt().started && !row.is_array) {
    if (is_measured(job.attempt())) {
      record.add("resources_used.cput", clock_time(job.attempt().usage.cpu_time));
      record.add("resources_used.mem",
                 fmt::format("{}kb", job.attempt().usage.peak_memory_bytes / kKiB));
    }
    record.add("resources_used.walltime", clock_time(elapsed(job.attempt(), now)));
  }
  record.add("job_state", std::string(1, is_pro && state == 'C' ? 'F' : state));
  record.add("queue", asked.queue);
  record.add("server", server.name);
  record.add("Account_Name", asked.account);
  record.add("ctime", moment(job.submitted, form));
  record.add("Error_Path", host + ":" + files.back());
  record.add("exec_host", row.is_array ? "" : exec_host_of(job));
  record.add("Execution_Time", moment(job.not_before, form));
  record.add("Hold_Types", !job.is_held()                    ? job.unmet.empty() ? "n" : "s"
                           : job.hold == model::Hold::kAdmin ? "o"
                                                             : "u");
  record.add("Join_Path", files.size() == 1 ? "oe" : "n");
  const model::MailOn& on = asked.mail_on;
  record.add("Mail_Points", on.any() ? fmt::format("{}{}{}", on.fail ? "a" : "",
                                                   on.begin ? "b" : "", on.end ? "e" : "")
                                     : "n");
  record.add("Mail_Users", asked.mail_to);
  record.add("Output_Path", host + ":" + files.front());
  record.add("Priority", -static_cast<std::int64_t>(asked.nice));
  record.add("qtime", moment(job.submitted, form));
  record.add("Rerunable", asked.requeue ? "True" : "False");
  add_request(record, client::present_request(job));
  record.add("euser", client::name_of(job.user));
  record.add("comment", row.view->reason);
  if (is_over(job.state) && !row.is_array)
    record.add(is_pro ? "Exit_status" : "exit_status", exit_status_of(job, form));
  record.add(is_pro ? "stime" : "start_time", moment(job.attempt().started, form));
  if (job.attempt().started) record.add("start_count", job.restarts + 1);
  if (is_over(job.state)) record.add("comp_time", moment(job.ended, form));
  record.add("submit_host", host);
  record.add("init_work_dir", asked.workdir);
  return record;
}

}  // namespace muster::pbs

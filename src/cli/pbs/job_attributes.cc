#include "cli/pbs/job_attributes.h"

#include <fmt/core.h>

#include <csignal>
#include <ctime>

#include "cli/cluster/session.h"
#include "schedule/placement.h"

namespace muster::cli::pbs {
namespace {

constexpr int kSignalled = 256;

int exit_status_of(const store::JobRecord& job, Form form) {
  constexpr int kOverMemory = -10;
  constexpr int kOverWalltime = -11;
  constexpr int kNeverRan = -1;
  if (job.state == store::JobState::kCancelled)
    return kSignalled + (form == Form::kProJson ? SIGKILL : SIGTERM);
  if (job.finding.cause == verdict::Cause::kOutOfMemory) return kOverMemory;
  if (job.finding.cause == verdict::Cause::kTimeLimit) return kOverWalltime;
  if (!job.status) return kNeverRan;
  return job.status->signal != 0 ? kSignalled + job.status->signal : job.status->code;
}

std::string moment(const std::optional<Instant>& instant, Form form) {
  if (!instant) return "";
  const std::time_t seconds = instant->since_epoch / 1s;
  if (form == Form::kXml) return std::to_string(seconds);
  std::array<char, 26> text{};
  return std::string(trim(ctime_r(&seconds, text.data())));
}

void add_request(Record& record, const request::Job& asked) {
  const schedule::Shape shape = schedule::shape_of(asked);
  const auto add = [&](const char* name, const auto& value) {
    record.add(fmt::format("Resource_List.{}", name), value);
  };
  if (asked.memory_per_node_mib)
    add("mem", fmt::format("{}mb", *asked.memory_per_node_mib * asked.nodes.value_or(1)));
  add("ncpus", static_cast<std::int64_t>(shape.cpus()));
  add("nodect", asked.nodes.value_or(1));
  if (asked.nodes || !asked.tasks) {
    std::string nodes =
        fmt::format("{}:ppn={}", asked.nodes.value_or(1), shape.cpus() / asked.nodes.value_or(1));
    if (asked.gpus_per_node > 0U) nodes += fmt::format(":gpus={}", *asked.gpus_per_node);
    for (const std::string& feature : asked.features) nodes += ":" + feature;
    add("nodes", nodes);
  }
  if (asked.memory_per_cpu_mib) add("pmem", fmt::format("{}mb", *asked.memory_per_cpu_mib));
  if (asked.tasks) add("procs", *asked.tasks);
  if (asked.time_limit) add("walltime", clock_time(*asked.time_limit));
}

}  // namespace

std::string exec_host_of(const store::JobRecord& job) {
  Strings parts;
  for (const store::Seat& seat : job.seats) {
    const std::uint32_t cpus = seat.resources.cpus;
    parts.push_back(cpus == 1 ? seat.node + "/0" : fmt::format("{}/0-{}", seat.node, cpus - 1));
  }
  return join(parts, "+");
}

Record attributes_of(const Server& server, const Row& row, Form form, Instant now) {
  const store::JobRecord& job = row.view->job;
  const request::Job& asked = job.request;
  const bool is_pro = form == Form::kProJson;
  const std::string host = asked.submit_host.empty() ? server.name : asked.submit_host;
  const Strings files = output_files_of(job);
  const char state = state_of(*row.view, now);

  Record record{row.id};
  const bool is_element = job.name.index && !row.is_array && !is_pro;
  record.add("Job_Name",
             is_element ? fmt::format("{}-{}", asked.name, *job.name.index) : asked.name);
  record.add("Job_Owner", fmt::format("{}@{}", name_of(job.user), host));
  if (job.started && !row.is_array) {
    if (job.status) record.add("resources_used.cput", clock_time(job.usage.cpu_time));
    if (job.status)
      record.add("resources_used.mem", fmt::format("{}kb", job.usage.peak_memory_bytes / kKiB));
    record.add("resources_used.walltime", clock_time(elapsed(job, now)));
  }
  record.add("job_state", std::string(1, is_pro && state == 'C' ? 'F' : state));
  record.add("queue", asked.queue);
  record.add("server", server.name);
  record.add("Account_Name", asked.account);
  record.add("ctime", moment(job.submitted, form));
  record.add("Error_Path", host + ":" + files.back());
  record.add("exec_host", row.is_array ? "" : exec_host_of(job));
  record.add("Execution_Time", moment(asked.begin, form));
  record.add("Hold_Types", !asked.held            ? job.unmet.empty() ? "n" : "s"
                           : job.is_held_by_admin ? "o"
                                                  : "u");
  record.add("Join_Path", files.size() == 1 ? "oe" : "n");
  const request::MailOn& on = asked.mail_on;
  record.add("Mail_Points", on.any() ? fmt::format("{}{}{}", on.fail ? "a" : "",
                                                   on.begin ? "b" : "", on.end ? "e" : "")
                                     : "n");
  record.add("Mail_Users", asked.mail_to);
  record.add("Output_Path", host + ":" + files.front());
  record.add("Priority", -static_cast<std::int64_t>(asked.nice));
  record.add("qtime", moment(job.submitted, form));
  record.add("Rerunable", asked.requeue ? "True" : "False");
  add_request(record, asked);
  record.add("euser", name_of(job.user));
  record.add("comment", row.view->reason);
  if (is_over(job.state) && !row.is_array)
    record.add(is_pro ? "Exit_status" : "exit_status", exit_status_of(job, form));
  record.add(is_pro ? "stime" : "start_time", moment(job.started, form));
  if (job.started) record.add("start_count", job.restarts + 1);
  if (is_over(job.state)) record.add("comp_time", moment(job.ended, form));
  record.add("submit_host", host);
  record.add("init_work_dir", asked.workdir);
  return record;
}

}  // namespace muster::cli::pbs

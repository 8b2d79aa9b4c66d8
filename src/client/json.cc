#include "client/json.h"

#include <fmt/core.h>

#include "client/job_text.h"
#include "model/spec_text.h"

namespace muster::client {

Strings names_of(const model::JobNames& jobs) {
  Strings names;
  for (const model::JobName& job : jobs) names.push_back(format_job_name(job));
  return names;
}

std::string_view state_of(const model::Booking& booking, Instant now) {
  if (booking.state == model::Booking::State::kCancelled) return "cancelled";
  if (booking.state == model::Booking::State::kReleased) return "released";
  return now >= booking.until ? "over" : now >= booking.from ? "active" : "upcoming";
}

Json::Object to_json(const protocol::JobView& view, Instant now) {
  const model::Job& job = view.job;
  const bool has_ended = is_over(job.state);
  const model::Attempt& attempt = job.attempt();
  const bool has_run = has_ended && attempt.status;
  const auto if_measured = [&](const auto& value) {
    return is_measured(attempt) ? Json(value) : Json();
  };
  const Strings files = output_files_of(job);
  return {
      {"id", number(job.id)},
      {"array_id", job.name.index ? Json(number(job.name.id)) : Json()},
      {"array_index", job.name.index},
      {"name", job.spec().name},
      {"user", name_of(job.user)},
      {"queue", job.spec().queue},
      {"qos", text_or_null(job.spec().qos)},
      {"state", label(as_shown(job.state))},
      {"exit_code", has_run ? Json(attempt.status->shell_code()) : Json()},
      {"nodes", nodes_of(attempt)},
      {"cpus", resources_of(attempt).cpus},
      {"reason", text_or_null(view.reason)},
      {"cause", has_ended ? Json(label(best_verdict(job).cause)) : Json()},
      {"submitted", format_utc(job.submitted)},
      {"started", time_or_null(attempt.started)},
      {"ended", time_or_null(job.ended)},
      {"elapsed_s", in_seconds(elapsed(attempt, now))},
      {"cpu_time_s", if_measured(in_seconds(attempt.usage.cpu_time))},
      {"peak_memory_bytes", if_measured(attempt.usage.peak_memory_bytes)},
      {"efficiency", efficiency(attempt)},
      {"gpu_efficiency", gpu_efficiency(attempt)},
      {"read_bytes", if_measured(attempt.usage.read_bytes)},
      {"written_bytes", if_measured(attempt.usage.written_bytes)},
      {"restarts", job.restarts},
      {"group", text_or_null(view.group)},
      {"priority", view.priority ? Json(to_json(*view.priority)) : Json()},
      {"stdout", files.front()},
      {"stderr", files.back()},
      {"request", to_json(present_request(job))},
  };
}

Json::Object to_json(const protocol::CheckView& check) {
  return {{"name", check.name}, {"status", check.status}, {"message", check.message}};
}

Json::Object to_json(const protocol::NodeView& node) {
  Json::Array checks;
  for (const protocol::CheckView& check : node.checks) checks.emplace_back(to_json(check));
  Json::Array ids;
  for (const JobId id : node.jobs) ids.emplace_back(number(id));
  return {{"name", node.name},
          {"state", node.state},
          {"reason", text_or_null(node.reason)},
          {"cpus", node.total.cpus},
          {"cpus_used", node.used.cpus},
          {"memory_mib", node.total.memory_mib},
          {"memory_used_mib", node.used.memory_mib},
          {"load", node.load ? Json(node.load->load) : Json()},
          {"memory_free_mib", node.load ? Json(node.load->free_memory_mib) : Json()},
          {"gpus", node.total.gpus},
          {"gpus_used", node.used.gpus},
          {"resources", model::to_json(node.total.named)},
          {"resources_used", model::to_json(node.used.named)},
          {"tmp_mib", node.total.tmp_mib},
          {"tmp_used_mib", node.used.tmp_mib},
          {"features", node.features},
          {"queues", node.queues},
          {"jobs", ids},
          {"not_enforced", text_or_null(node.unenforced)},
          {"version", text_or_null(node.version)},
          {"stale_config", node.has_stale_config},
          {"checks", checks},
          {"temperature_c",
           node.millidegrees ? Json(static_cast<double>(*node.millidegrees) / 1000) : Json()}};
}

Json::Object to_json(const model::LogEntry& entry) {
  return {{"id", entry.id},
          {"time", format_utc(entry.at)},
          {"day", text_or_null(entry.day)},
          {"level", label(entry.level)},
          {"topic", entry.topic},
          {"nodes", entry.nodes},
          {"text", entry.text},
          {"by", entry.by ? Json(name_of(*entry.by)) : Json()},
          {"failed_part", entry.failures != 0 ? Json(entry.failed_part) : Json()},
          {"failures", entry.failures}};
}

Json::Object to_json(const model::Booking& booking, Instant now) {
  return {{"id", booking.owner ? Json(number(booking.id)) : Json()},
          {"kind", booking.owner ? "booking" : "maintenance"},
          {"name", booking.name},
          {"user", booking.owner ? Json(name_of(*booking.owner)) : Json()},
          {"group", text_or_null(booking.group)},
          {"state", state_of(booking, now)},
          {"from", format_utc(booking.from)},
          {"until", format_utc(booking.until)},
          {"nodes", booking.nodes}};
}

Json::Object to_json(const protocol::UsageReport& report) {
  Json::Array months;
  for (const protocol::MonthlyUsage& row : report.months) {
    months.emplace_back(Json::Object{{"month", row.month},
                                     {"group", row.group},
                                     {"user", name_of(row.user)},
                                     {"cpu_hours", row.cpu_hours},
                                     {"billed_hours", row.billed_hours},
                                     {"jobs", row.jobs}});
  }
  Json::Array shares;
  for (const schedule::ShareUsage& row : report.shares) {
    shares.emplace_back(
        Json::Object{{"group", row.group},
                     {"user", row.user ? Json(name_of(*row.user)) : Json()},
                     {"parent", row.ancestors.empty() ? Json() : Json(row.ancestors.back())},
                     {"share", row.share},
                     {"share_fraction", row.share_fraction},
                     {"recent_cpu_hours", row.cpu_hours},
                     {"usage_fraction", row.usage_fraction},
                     {"factor", row.factor}});
  }
  Json::Array energy;
  for (const model::EnergySaving& row : report.savings) {
    energy.emplace_back(Json::Object{
        {"month", row.month}, {"node_hours_off", row.node_hours_off}, {"kwh_saved", row.kwh}});
  }
  Json::Array budgets;
  for (const schedule::BudgetUsage& row : report.budgets) {
    budgets.emplace_back(Json::Object{{"group", row.group},
                                      {"hours", row.hours},
                                      {"used", row.used},
                                      {"committed", row.committed},
                                      {"left", row.left()},
                                      {"renews", time_or_null(row.renews)}});
  }
  return {{"usage", months},
          {"fair_share", report.has_fair_share},
          {"shares", shares},
          {"budgets", budgets},
          {"energy", energy}};
}

Json::Object to_json(const schedule::Priority& priority) {
  return {{"tier", label(priority.tier)},
          {"level", priority.level()},
          {"queue", priority.queue},
          {"qos", priority.qos},
          {"time_of_day", priority.time_of_day},
          {"nice", priority.nice},
          {"group_factor", priority.group_factor},
          {"user_factor", priority.user_factor},
          {"waited_s", in_seconds(priority.waited)},
          {"age", priority.age},
          {"overdue", priority.is_overdue}};
}

}  // namespace muster::client

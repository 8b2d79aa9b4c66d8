// The API's paths about jobs.
#include <algorithm>
#include <array>

#include "client/json.h"
#include "client/overview.h"
#include "client/profile.h"
#include "command/session.h"
#include "model/spec_text.h"
#include "os/self.h"
#include "schedule/placement.h"
#include "web/api.h"

namespace muster::web {
namespace {

using protocol::ReadOutput;

Json allocation_json(const model::Job& job) {
  Json::Array nodes;
  for (const model::NodeAllocation& part : job.attempt().allocation) {
    if (part.is_released && !is_over(job.state)) continue;
    nodes.emplace_back(Json::Object{{"node", part.node}, {"cpus", part.resources.cpus}});
  }
  return nodes;
}

Json allocation_json(const protocol::PlannedJob& slot) {
  Json::Array nodes;
  for (std::size_t i = 0; i < std::min(slot.nodes.size(), slot.cpus.size()); ++i)
    nodes.emplace_back(Json::Object{{"node", slot.nodes[i]}, {"cpus", slot.cpus[i]}});
  return nodes;
}

Json progress_json(const protocol::ArrayProgress& array) {
  return Json::Object{{"pending", array.pending},
                      {"running", array.running},
                      {"completed", array.completed},
                      {"unsuccessful", array.unsuccessful}};
}

/// Only what a list shows, since the overview is sent every few seconds.
Json::Object brief_json(const protocol::JobView& view, Instant now) {
  constexpr auto kKept =
      std::to_array<std::string_view>({"id", "array_id", "array_index", "name", "user", "queue",
                                       "state", "reason", "submitted", "started", "elapsed_s"});
  Json::Object json = client::to_json(view, now);
  std::erase_if(json, [&](const auto& item) { return std::ranges::count(kKept, item.first) == 0; });
  const Duration limit = view.job.time_limit().value_or(0ms);
  json.emplace_back("cpus_asked", schedule::shape_of(view.job.spec()).cpus());
  json.emplace_back("time_limit_s", limit == 0ms ? Json() : Json(limit / 1s));
  return json;
}

Json::Object brief_json(protocol::NodeView node) {
  const auto passed =
      std::erase_if(node.checks, [](const protocol::CheckView& one) { return one.status == "ok"; });
  Json::Object json = client::to_json(node);
  json.emplace_back("checks_passed", passed);
  return json;
}

Json overview_json(const client::Overview& overview) {
  Json::Array nodes;
  for (const protocol::NodeView& node : overview.nodes) nodes.emplace_back(brief_json(node));
  Json::Array started;
  for (const protocol::JobView& view : overview.started) {
    Json::Object json = brief_json(view, overview.now);
    json.emplace_back("seats", allocation_json(view.job));
    started.emplace_back(std::move(json));
  }
  Json::Array waiting;
  for (const auto& [view, count, expected_start] : overview.waiting) {
    Json::Object json = brief_json(view, overview.now);
    json.emplace_back("count", count);
    json.emplace_back("expected_start", time_or_null(expected_start));
    waiting.emplace_back(std::move(json));
  }
  Json::Array planned;
  for (const auto& [view, slot] : overview.planned) {
    Json::Object json = brief_json(view, overview.now);
    json.emplace_back("expected_start", time_or_null(slot.start));
    json.emplace_back("expected_end", time_or_null(slot.end));
    json.emplace_back("nodes", slot.nodes);
    json.emplace_back("seats", allocation_json(slot));
    planned.emplace_back(std::move(json));
  }
  Json::Array queues;
  for (const protocol::JobSurvey::Queue& queue : overview.queues) {
    queues.emplace_back(Json::Object{{"name", queue.name},
                                     {"pending", queue.pending},
                                     {"running", queue.running},
                                     {"suspended", queue.suspended}});
  }
  return Json::Object{{"now", format_utc(overview.now)}, {"nodes", std::move(nodes)},
                      {"started", std::move(started)},   {"waiting", std::move(waiting)},
                      {"left_out", overview.left_out},   {"planned", std::move(planned)},
                      {"queues", std::move(queues)},     {"last_id", number(overview.last_id)}};
}

/// The job that the path names, and what the controller has to say of it.
struct NamedJob {
  model::JobName name;
  protocol::Explanation explanation;
};

tl::expected<NamedJob, Response> find_job(Visit& visit) {
  const auto name = model::parse_job_name(visit.operand);
  if (!name) return tl::unexpected(failure(Status::kNotFound, name.error()));
  return visit.call(protocol::Explain{*name}, Status::kNotFound)
      .map([&](protocol::Explanation explanation) {
        return NamedJob{*name, std::move(explanation)};
      });
}

Response read_output(Visit& visit, ReadOutput::Part part, std::optional<std::uint64_t> from) {
  const auto job = find_job(visit);
  if (!job) return job.error();
  auto document = visit.call(ReadOutput{job->name, part, from});
  return document ? Response{Status::kOk, std::move(document->json)} : document.error();
}

}  // namespace

Response get_overview(Visit& visit) {
  const auto only = visit.only_user();
  if (const auto read = visit.fields.check(); !read)
    return failure(Status::kBadRequest, read.error());
  const auto overview = client::fetch_overview(visit.cluster, only);
  return overview ? success(overview_json(*overview)) : visit.refusal(overview.error());
}

Response get_ended(Visit& visit) {
  const auto only = visit.only_user();
  if (const auto read = visit.fields.check(); !read)
    return failure(Status::kBadRequest, read.error());
  const auto ended = client::fetch_ended(visit.cluster, only);
  if (!ended) return visit.refusal(ended.error());
  Json::Array jobs;
  for (const auto& [view, count] : *ended) {
    Json::Object json = client::to_json(view, os::now());
    json.emplace_back("count", count);
    jobs.emplace_back(std::move(json));
  }
  return success(Json::Object{{"jobs", std::move(jobs)}});
}

Response get_jobs(Visit& visit) {
  constexpr std::size_t kMostJobs = 1000;
  protocol::ListJobs query{.last = visit.fields.number("last"),
                           .after = JobId{visit.fields.number("after").value_or(0)}};
  if (visit.fields.flag("all") || query.last) query.ended_since = Instant{};
  if (const auto user = visit.only_user()) query.filter.users = {*user};
  auto page = visit.call(query);
  if (!page) return page.error();
  Json::Array jobs;
  JobId last{};
  for (const protocol::JobView& entry : page->jobs) {
    client::for_each_element(entry, [&, now = os::now()](const protocol::JobView& view) {
      if (jobs.size() == kMostJobs) return void(page->more_after = last);
      jobs.emplace_back(client::to_json(view, now));
      last = view.job.id;
    });
  }
  return success(
      Json::Object{{"jobs", std::move(jobs)},
                   {"more_after", page->more_after ? Json(number(*page->more_after)) : Json()}});
}

Response get_job(Visit& visit) {
  const auto found = find_job(visit);
  if (!found) return found.error();
  const protocol::Explanation& explanation = found->explanation;
  const model::Job& job = explanation.view.job;
  Json::Array events;
  for (const protocol::HistoryLine& event : explanation.history)
    events.emplace_back(Json::Object{{"time", format_utc(event.at)}, {"text", event.text}});

  Json::Object json = client::to_json(explanation.view, os::now());
  json.insert(json.end(), {{"seats", allocation_json(job)},
                           {"events", std::move(events)},
                           {"expected_start", time_or_null(explanation.expected_start)},
                           {"waits_for", client::names_of(explanation.waits_for)},
                           {"notes", explanation.details}});
  json.emplace_back("array", explanation.array ? progress_json(*explanation.array) : Json());
  return success(json);
}

Response get_verdict(Visit& visit) { return read_output(visit, ReadOutput::Part::kVerdict, {}); }

Response get_job_usage(Visit& visit) {
  auto found = find_job(visit);
  if (!found) return found.error();
  model::Job& job = found->explanation.view.job;
  auto answer = visit.call(protocol::ShowProfile{{job.id}});
  if (!answer) return answer.error();
  return success(
      client::to_json(client::ProfiledJob{std::move(job), std::move(answer->profile)}, os::now()));
}

Response get_log(Visit& visit) {
  const auto part =
      visit.fields.flag("stderr") ? ReadOutput::Part::kStderr : ReadOutput::Part::kStdout;
  return read_output(visit, part, visit.fields.number("offset"));
}

Response post_cancel(Visit& visit) {
  const bool only_pending = visit.fields.flag("only_pending");
  const auto job = find_job(visit);
  if (!job) return job.error();
  const auto done = visit.call(protocol::CancelJobs{{job->name}, only_pending});
  return done ? success(Json::Object{{"cancelled", done->count}}) : done.error();
}

}  // namespace muster::web

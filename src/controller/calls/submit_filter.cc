#include "controller/calls/submit_filter.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_reader.h"
#include "model/spec_text.h"

namespace muster::controller {
namespace {

/// Each gives false if the value is of the wrong type or out of range.
template <class Plain>
requires std::same_as<Plain, bool> || std::same_as<Plain, std::string>
bool read_field(const Json& json, Plain& target) {
  const auto* found = std::get_if<Plain>(&json.value());
  if (found != nullptr) target = *found;
  return found != nullptr;
}

template <class Count>
requires std::same_as<Count, std::uint32_t> || std::same_as<Count, std::uint64_t>
bool read_field(const Json& json, Count& target) {
  const auto* found = std::get_if<std::int64_t>(&json.value());
  if (found == nullptr || *found < 0 || *found > INT32_MAX) return false;
  target = static_cast<Count>(*found);
  return true;
}

bool read_field(const Json& json, Duration& target) {
  std::uint32_t seconds = 0;
  if (!read_field(json, seconds)) return false;
  target = seconds * 1s;
  return true;
}

bool read_field(const Json& json, Strings& target) {
  const auto* items = std::get_if<Json::Array>(&json.value());
  return items != nullptr && std::ranges::all_of(*items, [&](const Json& item) {
           return read_field(item, target.emplace_back());
         });
}

template <class Value>
bool read_field(const Json& json, std::optional<Value>& target) {
  return read_field(json, target.emplace());
}

/// Null takes back what was stated.
template <class Field>
std::function<bool(const Json&)> field_setter(Field& field) {
  return [&field](const Json& json) {
    field = {};
    return std::holds_alternative<std::nullptr_t>(json.value()) || read_field(json, field);
  };
}

Result<void> apply_filter_changes(const Json::Object& changes, model::JobSpec& spec) {
  model::Component& first = spec.first();
  const auto set_queue = [&](const Json& json) {
    std::string list;
    if (!field_setter(list)(json)) return false;
    spec.queue.clear();
    spec.queue_choices.clear();
    if (!list.empty()) model::read_queues(list, spec);
    return true;
  };
  const auto set_nodes = [&](const Json& json) {
    first.most_nodes.reset();
    return field_setter(first.nodes)(json);
  };
  const std::map<std::string, std::function<bool(const Json&)>> setters{
      {"name", field_setter(spec.name)},
      {"queue", set_queue},
      {"account", field_setter(spec.account)},
      {"qos", field_setter(spec.qos)},
      {"comment", field_setter(spec.comment)},
      {"time_limit_s", field_setter(spec.time_limit)},
      {"nice", field_setter(spec.nice)},
      {"booking", field_setter(spec.booking)},
      {"requeue", field_setter(spec.requeue)},
      {"array_limit", field_setter(spec.array_limit)},
      {"nodes", set_nodes},
      {"tasks", field_setter(first.tasks)},
      {"tasks_per_node", field_setter(first.tasks_per_node)},
      {"cpus_per_task", field_setter(first.cpus_per_task)},
      {"memory_per_node_mib", field_setter(first.per_node.memory_mib)},
      {"memory_per_cpu_mib", field_setter(first.memory_per_cpu_mib)},
      {"features", field_setter(first.features)},
      {"excluded_nodes", field_setter(first.excluded_nodes)},
      {"exclusive", field_setter(first.exclusive)},
  };
  for (const auto& [key, value] : changes) {
    const auto setter = setters.find(key);
    if (setter == setters.end()) return fail({.cause = fmt::format("it cannot change '{}'", key)});
    if (!setter->second(value))
      return fail({.cause = fmt::format("it gave {} for '{}'", trim(value.text()), key)});
  }
  return {};
}

/// The filter must see the limit that the jobs would have, and may put another in its place.
Result<protocol::ChangeJobs> as_plain_change(const protocol::ShiftTimeLimits& shift,
                                             const ClusterState& state) {
  const auto ranges = validate(model::JobSpec{.time_limit = shift.by}).and_then([&] {
    return state.resolve_all(shift.jobs);
  });
  if (!ranges) return fail(ranges.error());
  std::set<std::optional<Duration>> limits;
  for (const IdRange& range : *ranges) {
    for (JobId id = range.first; id <= range.last; id = next(id)) {
      const model::Job* job = state.find_live(id);
      if (job != nullptr && !is_over(job->state)) limits.insert(job->time_limit());
    }
  }
  if (limits.empty()) return fail({.cause = "a job that has ended can no longer be changed"});
  const std::optional<Duration> limit = *limits.begin();
  if (limits.size() > 1 || !limit || (shift.is_shorter && shift.by >= *limit)) {
    return fail({.cause = limits.size() > 1 ? "these jobs have different time limits"
                                            : "that would leave no time limit",
                 .remedy = "give the new limit itself"});
  }
  return protocol::ChangeJobs{
      shift.jobs, model::SpecChange::of(
                      {.time_limit = shift.is_shorter ? *limit - shift.by : *limit + shift.by})};
}

}  // namespace

bool FilteredCall::is_needed(const Caller& caller, const protocol::Call& call,
                             const ClusterState& state) {
  if (std::holds_alternative<protocol::TestSubmit>(call)) return true;
  const auto* submit = std::get_if<protocol::Submit>(&call);
  if (submit == nullptr) {
    return !caller.is_admin && (std::holds_alternative<protocol::ChangeJobs>(call) ||
                                std::holds_alternative<protocol::ShiftTimeLimits>(call));
  }
  // A retry must get the first answer, whatever the filter would say now.
  return !state.submission_with(caller.user, submit->token).value_or(std::nullopt);
}

auto FilteredCall::specs_of(const protocol::ChangeJobs& call, const ClusterState& state)
    -> Result<Specs> {
  constexpr std::size_t kMostQuestions = 100;
  const auto ranges = state.resolve_all(call.jobs);
  if (!ranges) return fail(ranges.error());
  Specs specs;
  for (const IdRange& range : *ranges) {
    const model::JobSpec* last = nullptr;
    for (JobId id = range.first; id <= range.last; id = next(id)) {
      const model::Job* job = state.find_live(id);
      if (job == nullptr || is_over(job->state) || &job->spec() == last) continue;
      last = &job->spec();
      if (std::ranges::none_of(specs, [&](const auto& known) { return *known == *last; }))
        specs.push_back(job->revision.current);
      if (specs.size() <= kMostQuestions) continue;
      return fail({.cause = fmt::format(
                       "the site's submit filter takes at most {} different jobs in one change",
                       kMostQuestions),
                   .remedy = "change fewer at a time"});
    }
  }
  return specs;
}

Result<FilteredCall> FilteredCall::begin(const Caller& caller, protocol::Call call,
                                         const ClusterState& state) {
  FilteredCall filtered;
  filtered.user_ = state.user_info(caller.user);
  if (filtered.user_.name.empty()) {
    return fail({.cause = "the controller cannot look you up for the site's submit filter",
                 .remedy = "try again in a minute, or tell an administrator"});
  }
  if (const auto* shift = std::get_if<protocol::ShiftTimeLimits>(&call)) {
    auto change = as_plain_change(*shift, state);
    if (!change) return fail(change.error());
    call = std::move(*change);
  }
  if (auto* test = std::get_if<protocol::TestSubmit>(&call)) {
    filtered.is_test_ = true;
    protocol::Submit submit{.spec = std::move(test->spec)};
    submit.payload.script = std::move(test->script);
    call = std::move(submit);
  }
  if (const auto* submit = std::get_if<protocol::Submit>(&call)) {
    if (auto valid = validate(submit->spec); !valid) return fail(valid.error());
    filtered.requests_.push_back(submit->spec);
  } else {
    const auto& change = std::get<protocol::ChangeJobs>(call);
    auto specs = validate(change.change.values).and_then([&] { return specs_of(change, state); });
    if (!specs) return fail(specs.error());
    filtered.before_ = std::move(*specs);
    for (const auto& spec : filtered.before_)
      change.change.apply_to(filtered.requests_.emplace_back(*spec));
  }
  filtered.call_ = std::move(call);
  return filtered;
}

std::string FilteredCall::question() const {
  const auto* submit = std::get_if<protocol::Submit>(&call_);
  model::JobSpec spec = requests_.at(answered_);
  // 0 asks for the longest limit, and would pass any cap.
  if (spec.time_limit == 0ms) spec.time_limit = kTenYears;
  Json::Object job = to_json(spec);
  job.emplace_back("qos", text_or_null(spec.qos));
  job.emplace_back("kind", label(spec.kind));
  Json::Array queues;
  for (const model::Component& part : spec.components) queues.emplace_back(part.queue);
  job.emplace_back("component_queues", std::move(queues));
  return Json(Json::Object{
                  {"action", submit != nullptr ? "submit" : "change"},
                  {"test_only", is_test_},
                  {"user", user_.name},
                  {"uid", number(user_.user)},
                  {"groups", user_.groups},
                  {"job", std::move(job)},
                  {"script", submit != nullptr ? text_or_null(submit->payload.script) : Json()}})
      .text();
}

Result<void> FilteredCall::on_answer(std::string_view printed) {
  constexpr std::size_t kMostMessageBytes = 2000;
  const auto answer = parse_json(trim(printed).empty() ? "{}" : printed);
  const auto* members = answer ? std::get_if<Json::Object>(&answer->value()) : nullptr;
  if (members == nullptr) return fail({.cause = "it printed something other than a JSON object"});

  model::JobSpec allowed = requests_.at(answered_);
  for (const auto& [key, value] : *members) {
    const auto* text = std::get_if<std::string>(&value.value());
    const auto* changes = std::get_if<Json::Object>(&value.value());
    if (key == "refuse" && text != nullptr) {
      refusal_ = {.cause = "the site refuses the job: " + text->substr(0, kMostMessageBytes)};
    } else if (key == "message" && text != nullptr) {
      messages_.push_back(text->substr(0, kMostMessageBytes));
    } else if (key == "change" && changes != nullptr) {
      if (auto applied = apply_filter_changes(*changes, allowed); !applied) return applied;
    } else {
      return fail({.cause = fmt::format("it printed a '{}' that means nothing", key),
                   .remedy = "print refuse or message with a text, or change with an object"});
    }
  }
  if (!refusal_) amend(requests_[answered_], std::move(allowed));
  ++answered_;
  return {};
}

void FilteredCall::amend(const model::JobSpec& asked, model::JobSpec allowed) {
  if (auto* submit = std::get_if<protocol::Submit>(&call_)) {
    submit->spec = std::move(allowed);
    return;
  }
  const model::SpecChange amendment = model::SpecChange::between(asked, allowed);
  if (answered_ != 0 && amendment != amendment_) {
    refusal_ = {.cause = "the site would change these jobs in different ways",
                .remedy = "change them one at a time"};
  }
  amendment_ = amendment;
}

Result<protocol::Call> FilteredCall::finish(const ClusterState& state) && {
  if (refusal_) return fail(*refusal_);
  if (is_test_) return protocol::TestSubmit{std::move(std::get<protocol::Submit>(call_).spec)};
  auto* change = std::get_if<protocol::ChangeJobs>(&call_);
  if (change == nullptr) return std::move(call_);

  // Two changes that pass one by one could otherwise add up to a job that the filter never saw.
  const auto specs = specs_of(*change, state);
  if (!specs) return fail(specs.error());
  for (const auto& spec : *specs) {
    if (std::ranges::none_of(before_, [&](const auto& seen) { return *seen == *spec; })) {
      return fail({.cause = "the job changed while the site's submit filter looked at it",
                   .remedy = "try again"});
    }
  }
  change->change.append(amendment_);
  return std::move(call_);
}

}  // namespace muster::controller

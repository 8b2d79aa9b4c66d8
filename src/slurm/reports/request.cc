#include "slurm/reports/request.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <span>

#include "slurm/scontrol_keys.h"
#include "slurm/spelling.h"

namespace muster::slurm::reports {
namespace {

using model::ResourceTime;
using scontrol_keys::is;

struct ReportName {
  std::string_view subject;
  std::string_view name;
  std::size_t least_letters = 1;
  Report report{};
};

constexpr auto kReportNames = std::to_array<ReportName>({
    {"cluster", "utilization", 2, Report::kUtilization},
    {"cluster", "accountutilizationbyuser", 1, Report::kAccountsByUser},
    {"cluster", "au", 2, Report::kAccountsByUser},
    {"cluster", "userutilizationbyaccount", 2, Report::kUsersByAccount},
    {"cluster", "ua", 2, Report::kUsersByAccount},
    {"user", "topusage", 1, Report::kTop},
    {"user", "topuser", 1, Report::kTop},
    {"job", "sizesbyaccount", 1, Report::kSizes},
});

Result<Report> report_named(const Strings& words) {
  for (const ReportName& one : kReportNames) {
    if (words.size() >= 2 && is(words[0], one.subject, 1) &&
        is(words[1], one.name, one.least_letters))
      return one.report;
  }
  const Strings named(words.begin(),
                      words.begin() + std::min<std::ptrdiff_t>(2, std::ssize(words)));
  return fail({.cause = words.empty() ? "no report was named"
                                      : fmt::format("there is no report '{}'", join(named, " ")),
               .remedy = "choose cluster utilization, cluster AccountUtilizationByUser, cluster "
                         "UserUtilizationByAccount, user top or job SizesByAccount"});
}

/// The hour of the local clock in which `moment` lies.
Instant hour_of(Instant moment) {
  const std::tm parts = local_time(moment);
  return Instant{std::chrono::floor<std::chrono::seconds>(moment.since_epoch)} +
         -(parts.tm_min * 1min + parts.tm_sec * 1s);
}

Result<std::vector<std::uint64_t>> parse_grouping(std::string_view list) {
  std::vector<std::uint64_t> bounds;
  if (is(list, "individual", 1)) return bounds;
  for (const std::string_view item : split(list, ',')) {
    const auto bound = parse_integer<std::uint32_t>(item);
    if (!bound || *bound <= (bounds.empty() ? 0 : bounds.back())) {
      return fail({.cause = fmt::format("'{}' is not a grouping", list),
                   .remedy = "give rising sizes, like 8,64,512, or individual"});
    }
    bounds.push_back(*bound);
  }
  return bounds;
}

struct Condition {
  std::string_view name;
  std::size_t least_letters = 1;
  dialect::Flag::Apply apply;
  std::optional<Report> only_for;
  bool takes_value = true;
};

std::vector<Condition> conditions_of(Request& r, Instant now) {
  using dialect::collect, dialect::set_flag, dialect::store;
  const auto moment = [now](std::string_view text) { return parse_past_moment(text, now); };
  const auto count = [](std::string_view text) { return parse_count(text, 1, UINT32_MAX); };
  std::vector<Condition> all{
      {"start", 1, store(r.from, moment)},
      {"end", 1, store(r.until, moment)},
      {"format", 1, collect(r.format)},
      {"clusters", 1, collect(r.selection.clusters)},
      {"all_clusters", 2, [](std::string_view) { return Result<void>(); }, {}, false},
      {"tree", 2, set_flag(r.is_tree), Report::kAccountsByUser, false},
      {"topcount", 2, store(r.top_count, count), Report::kTop},
      {"group", 1, set_flag(r.joins_accounts), Report::kTop, false},
      {"grouping", 2, store(r.size_bounds, parse_grouping), Report::kSizes},
      {"partitions", 2, collect(r.selection.partitions), Report::kSizes},
      {"printjobcount", 2, set_flag(r.counts_jobs), Report::kSizes, false},
      {"flatview", 2, set_flag(r.is_flat), Report::kSizes, false},
      {"acctasparent", 5, set_flag(r.lists_subaccounts), Report::kSizes, false}};
  if (r.report != Report::kUtilization) {
    all.push_back({"accounts", 1, collect(r.accounts)});
    all.push_back({"users", 1, r.selection.add_users()});
  }
  std::erase_if(all,
                [&](const Condition& one) { return one.only_for.value_or(r.report) != r.report; });
  return all;
}

Result<void> read_condition(std::string_view word, const std::vector<Condition>& conditions) {
  const auto [key, value] = cut(word, '=');
  Strings known;
  for (const Condition& one : conditions) {
    if (is(key, one.name, one.least_letters) && one.takes_value == contains(word, "="))
      return one.apply(value);
    known.push_back(fmt::format("{}{}", one.name, one.takes_value ? "=" : ""));
  }
  return fail({.cause = fmt::format("Unknown condition: {}", word),
               .remedy = "this report takes " + join(known, " ")});
}

/// As in Slurm, each end goes to the nearest hour. But a period that reaches now includes this one.
Result<void> settle_period(Request& request, Instant now) {
  if (request.until < request.from) {
    return fail(
        {.cause = fmt::format("the start, {}, is after the end, {}", moment_text(request.from, ""),
                              moment_text(request.until, ""))});
  }
  request.until = request.until >= now + -1s ? hour_of(now) + 1h : hour_of(request.until + 30min);
  request.from = std::min(hour_of(request.from + 30min), hour_of(now));
  request.until = std::max(request.until, request.from + 1h);
  return {};
}

}  // namespace

std::uint64_t Tres::held_by(const model::JobSpec& spec, const model::Attempt& attempt) const {
  const auto [type, own_name] = cut(name, '/');
  if (type == "license") return resource::amount_of(spec.licences, own_name);
  if (type == "node") return attempt.allocation.size();
  const resource::Amounts held = resources_of(attempt);
  if (type == "cpu") return held.cpus;
  if (type == "mem") return held.memory_mib;
  return own_name == "gpu" ? held.gpus : resource::amount_of(held.named, own_name);
}

Result<std::vector<Tres>> parse_tres(std::string_view list) {
  const std::vector<Tres> recorded{{"cpu", &ResourceTime::cpus},
                                   {"mem", &ResourceTime::memory_mib},
                                   {"gres/gpu", &ResourceTime::gpus}};
  const std::string names = lower_case(list);
  if (names == "all") return recorded;
  std::vector<Tres> chosen;
  for (const std::string_view name : split(names, ',')) {
    const auto [type, own_name] = cut(name, '/');
    if (const auto found = std::ranges::find(recorded, name, &Tres::name);
        found != recorded.end()) {
      chosen.push_back(*found);
    } else if (name == "node" || ((type == "gres" || type == "license") && !own_name.empty())) {
      chosen.push_back({std::string(name)});
    } else {
      return fail({.cause = fmt::format("there is no report on the TRES '{}'", name),
                   .remedy = name == "billing"
                                 ? "muster usage has the billed hours"
                                 : "choose from cpu, mem, node, gres/NAME and license/NAME"});
    }
  }
  return chosen;
}

std::string TimeUnit::text(double used_seconds, double of_seconds) const {
  std::string share = fmt::format("{:.2f}%", of_seconds > 0 ? 100 * used_seconds / of_seconds : 0);
  if (seconds == 0) return share;
  return fmt::format("{:.0f}", used_seconds / seconds) + (has_percentage ? "(" + share + ")" : "");
}

Result<TimeUnit> parse_time_unit(std::string_view text) {
  if (is(text, "seconds", 1)) return TimeUnit{"Seconds", 1};
  if (is(text, "minutes", 1)) return TimeUnit{"Minutes", 60};
  if (is(text, "hours", 1)) return TimeUnit{"Hours", 3600};
  if (is(text, "percent", 1)) return TimeUnit{"Percentage of Total", 0, true};
  if (is(text, "secper")) return TimeUnit{"Seconds/Percentage of Total", 1, true};
  if (is(text, "minper")) return TimeUnit{"Minutes/Percentage of Total", 60, true};
  if (is(text, "hourper")) return TimeUnit{"Hours/Percentage of Total", 3600, true};
  return fail({.cause = fmt::format("unknown time format {}", text),
               .remedy = "choose seconds, minutes, hours, percent, secper, minper or hourper"});
}

std::vector<Tres> Request::counted() const {
  return resources.empty() ? std::vector<Tres>{{"cpu", &ResourceTime::cpus}} : resources;
}

Result<void> read_request(const Strings& words, Instant now, Request& request) {
  const auto report = report_named(words);
  if (!report) return fail(report.error());
  request.report = *report;
  request.from = *parse_past_moment("yesterday", now);
  request.until = kNever;
  const std::vector<Condition> conditions = conditions_of(request, now);
  for (const std::string& word : std::span(words).subspan(2)) {
    if (auto read = read_condition(word, conditions); !read) return read;
  }
  if (request.until == kNever)
    request.until = std::max(*parse_past_moment("today", now), request.from);
  const bool needs_capacity =
      *report == Report::kUtilization || (request.unit.has_percentage && *report != Report::kSizes);
  for (const Tres& one : request.resources) {
    if (!needs_capacity || one.capacity != nullptr) continue;
    return fail({.cause = fmt::format("the cluster's total of {} is not recorded", one.name),
                 .remedy = "ask for a report by account or user, with -t hours"});
  }
  if (*report == Report::kSizes && (request.resources.size() > 1 || !request.format.empty()))
    return fail({.cause = "SizesByAccount takes only one TRES, and no format"});
  return settle_period(request, now);
}

}  // namespace muster::slurm::reports

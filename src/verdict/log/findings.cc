#include "verdict/log/findings.h"

#include <algorithm>

#include "base/host_list.h"
#include "verdict/log/status.h"

namespace muster::verdict::log {
namespace {

constexpr std::uint64_t kCalmLines = 400;
constexpr std::uint64_t kHeadingReach = 6;
constexpr std::uint64_t kDetailReach = 14;
constexpr std::uint64_t kTracebackReach = 100;
constexpr std::uint64_t kVerdictLines = 40;
constexpr std::size_t kMaxQuotes = 3;
constexpr std::size_t kMaxQuoteBytes = 400;
constexpr std::size_t kMaxHostBytes = 64;
constexpr std::size_t kMaxPlaces = 200'000;
// The limit for each finding. Later ones are only counted.
constexpr std::uint64_t kMaxLocatedLines = 50'000;

/// A very long line is cut to the part around the message.
std::string excerpt(const RuleMatch& match) {
  if (match.text.size() <= 2 * kMaxQuoteBytes) return as_quote(match.text);
  for (const Pattern& pattern : match.rule.patterns) {
    const std::size_t at = match.text.find(pattern.anchor());
    if (at == std::string_view::npos) continue;
    const std::size_t start = at - std::min(at, kMaxQuoteBytes / 2);
    return as_quote(match.text.substr(start, kMaxQuoteBytes));
  }
  return as_quote(match.text);
}

/// Keeps clocks and dates, which look like [host:pid], from being taken for hosts.
bool is_host_name(std::string_view name) {
  const auto is_letter = [](char c) { return c >= 'A' && c != 'T'; };
  return name.size() <= kMaxHostBytes && name != "error" &&
         (std::ranges::any_of(name, is_letter) || std::ranges::count(name, '.') == 3);
}

}  // namespace

bool shows_failure(Role role) {
  return role == Role::kVerdict || role == Role::kEnding || role == Role::kFallout ||
         reports_death(role);
}

void FindingCollector::begin_file(std::string name) {
  findings_.files.push_back({.name = std::move(name)});
  file_state_ = {};
}

void FindingCollector::end_file(std::uint64_t lines, bool blank) {
  findings_.files.back().lines = lines;
  findings_.files.back().blank = blank;
  note_trouble(lines);
}

void FindingCollector::note_trouble(std::uint64_t line) {
  if (line > file_state_.last_trouble + kCalmLines)
    findings_.files.back().calm_until = line - kCalmLines;
  file_state_.last_trouble = line;
}

Evidence FindingCollector::quote(const RuleMatch& match) const {
  return {excerpt(match), findings_.files.back().name, match.line};
}

void FindingCollector::fill(Place& place, const RuleMatch& match) {
  if (place.rank.empty() && match[Field::kWorld] != "0") place.rank = match[Field::kRank];
  if (place.tasks.empty()) place.tasks = match[Field::kTasks];
  if (!place.host.empty()) return;
  if (const std::string_view nid = match[Field::kNid]; !nid.empty()) {
    place.host = "nid" + std::string(nid.substr(0, kMaxHostBytes));
  } else if (const std::string_view host = short_host_name(match[Field::kHost]);
             is_host_name(host)) {
    place.host = host;
  }
}

bool FindingCollector::add(const RuleMatch& match) {
  const Role role = match.rule.role;
  // A verdict quotes lines that have been seen already.
  const bool is_quoted = file_state_.verdict_line != 0 && match.text.starts_with("  ") &&
                         match.line <= file_state_.verdict_line + kVerdictLines;
  if (role == Role::kNoise || is_quoted) return false;
  if (role == Role::kHeading) add_heading(match);
  if (role == Role::kDetail) add_detail(match);
  if (role == Role::kHeading || role == Role::kDetail) return false;

  const std::string_view step = match[Field::kStep];
  if (!step.empty() && !file_state_.failed_step.empty() && step != file_state_.failed_step)
    begin_later_step();
  Finding& finding = finding_for(match);
  add_finding(finding, match);
  if (shows_failure(finding.role) && file_state_.failed_step.empty())
    file_state_.failed_step = step;
  if (finding.role == Role::kVerdict) {
    file_state_.verdict_line = match.line;
    begin_later_step();
  }
  return finding.count == 1;
}

/// All the later steps count as one, which bounds the number of findings.
void FindingCollector::begin_later_step() {
  if (std::exchange(file_state_.is_in_later_step, true)) return;
  file_state_.by_rule.clear();
  file_state_.latest = nullptr;
}

void FindingCollector::add_finding(Finding& finding, const RuleMatch& match) {
  finding.last_line = match.line;
  Finding* before = std::exchange(file_state_.latest, &finding);
  if (before != nullptr && before->role == Role::kAbort) {
    // The line after a C++ exception is its what().
    const bool is_its_reason =
        before->cause == Cause::kAppCrash && !before->status && match.line == before->last_line + 1;
    const bool is_near = before->rule->broad && match.line <= before->last_line + kTracebackReach;
    if (match.rule.excuses ? is_near || is_its_reason
                           : is_its_reason && finding.role == Role::kLink) {
      ++before->excused;
    }
  }
  const bool failed = shows_failure(finding.role);
  if (failed || finding.role == Role::kFault || finding.role == Role::kLink)
    note_trouble(match.line);
  if (++finding.count > kMaxLocatedLines) return;

  Place place;
  bool pins = false;
  auto heading = std::exchange(file_state_.heading, std::nullopt);
  if (heading && (match.rule.role == Role::kStatus || match.rule.role == Role::kAbort) &&
      match.line <= heading->line + kHeadingReach) {
    place = heading->place;
    // Each node has its own launcher, and one that saw only victims names one of them.
    if (heading->decisive && (!finding.is_pinned || findings_.is_of_victims(finding))) {
      finding.is_pinned = false;
      pins = true;
      finding.ranks.clear();
      finding.hosts.clear();
      finding.quotes.clear();
    }
    if (finding.quotes.empty()) {
      finding.quotes = std::move(heading->quotes);
      finding.quotes.push_back(quote(match));
    }
  }
  // A message of several lines may name its subject only on a later one.
  const bool adds_what = finding.what.empty() && !match[Field::kWhat].empty();
  if (adds_what) finding.what = as_quote(match[Field::kWhat]);
  if (finding.quotes.empty() || adds_what) finding.quotes.push_back(quote(match));
  if (finding.role == Role::kVerdict && finding.count == 1)
    finding.launch_verdict = parse_rendered(match.text.substr(match.text.find("muster: ")));
  if (failed && findings_.step.empty()) findings_.step = match[Field::kStep];
  fill(place, match);
  if (const auto rank = parse_integer<std::uint32_t>(place.rank);
      rank && match.rule.excuses && finding.role == Role::kFallout && !match.rule.mpiexec) {
    findings_.victims.insert(*rank);
  }
  // Even a line that adds nothing to the finding shows which host a rank ran on.
  Finding unused;
  locate(finding.is_pinned ? unused : finding, place);
  finding.is_pinned |= pins;
}

void FindingCollector::add_heading(const RuleMatch& match) {
  std::optional<Heading>& heading = file_state_.heading;
  if (!heading || match.line > heading->line + kHeadingReach || match.rule.decisive) {
    heading = Heading{};
  }
  Place place;
  fill(place, match);
  if (!place.rank.empty()) heading->place.rank = place.rank;
  if (!place.host.empty()) heading->place.host = place.host;
  heading->line = match.line;
  heading->decisive |= match.rule.decisive;
  if (heading->quotes.size() < kMaxQuotes) heading->quotes.push_back(quote(match));
}

void FindingCollector::add_detail(const RuleMatch& match) {
  Finding* finding = file_state_.latest;
  if (finding == nullptr || finding->role == Role::kFallout ||
      match.line > finding->last_line + kDetailReach || finding->count > kMaxLocatedLines) {
    return;
  }
  const std::vector<Cause>& follows = match.rule.after;
  if (!follows.empty() && std::ranges::count(follows, finding->cause) == 0) return;
  const std::string_view what = match[Field::kWhat];
  const bool adds_what = finding->what.empty() && !what.empty();
  if (adds_what) finding->what = as_quote(what);
  if (finding->rule->anonymous && !adds_what) return;
  if (finding->count == 1 && finding->quotes.size() < kMaxQuotes) {
    finding->quotes.push_back(quote(match));
  }
  if (finding->rule->anonymous) return;
  Place place;
  fill(place, match);
  if (place.rank.empty() && finding->ranks.size() == 1)
    place.rank = std::to_string(*finding->ranks.begin());
  if (place.host.empty() && finding->hosts.size() == 1) place.host = *finding->hosts.begin();
  locate(*finding, place);
}

Finding& FindingCollector::finding_for(const RuleMatch& match) {
  const Rule& rule = match.rule;
  const Meaning meaning = meaning_of(match);
  std::vector<Finding*>& known = file_state_.by_rule[&rule];
  const auto signal_of = [](const std::optional<ExitStatus>& s) { return s ? s->signal : 0; };
  for (Finding* finding : known) {
    if (finding->role == meaning.role && finding->cause == meaning.cause &&
        signal_of(finding->status) == signal_of(meaning.status)) {
      return *finding;
    }
  }
  return *known.emplace_back(&findings_.all.emplace_back(Finding{
      .rule = &rule,
      .role = meaning.role,
      .cause = meaning.cause,
      .blame = meaning.blame,
      .status = meaning.status,
      .what = as_quote(match[Field::kWhat]),
      .file = findings_.files.size() - 1,
      .first_line = match.line,
      .is_of_later_step = file_state_.is_in_later_step,
  }));
}

void FindingCollector::locate(Finding& finding, const Place& place) {
  // Two are kept whatever the budget, because they show that no one is singled out.
  const auto keep = [&](auto& kept, const auto& value) {
    if (places_kept_ >= kMaxPlaces && kept.size() >= 2) return false;
    places_kept_ += kept.insert(value).second ? 1U : 0U;
    return true;
  };
  const auto keep_number = [&](auto& kept, auto& host_of, std::uint32_t number) {
    if (!place.host.empty() && places_kept_ < kMaxPlaces)
      keep(host_of, std::pair(number, place.host));
    return keep(kept, number);
  };
  if (!place.host.empty()) keep(finding.hosts, place.host);
  if (const auto rank = parse_integer<std::uint32_t>(place.rank)) {
    keep_number(finding.ranks, findings_.host_of_rank, *rank);
  }
  if (place.tasks.empty()) return;
  for (const std::string_view range : split(place.tasks, ',')) {
    constexpr std::uint32_t kMaxTasksOnHost = 1024;
    const auto first = parse_integer<std::uint32_t>(cut(range, '-').first);
    if (!first) continue;
    const std::uint32_t last =
        parse_integer<std::uint32_t>(cut(range, '-').second).value_or(*first);
    for (std::uint32_t i = 0; i <= std::min(last - *first, kMaxTasksOnHost); ++i) {
      if (!keep_number(finding.tasks, findings_.host_of_task, *first + i)) return;
    }
  }
}

}  // namespace muster::verdict::log

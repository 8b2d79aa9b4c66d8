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
constexpr std::size_t kMaxQuotes = 3;
constexpr std::size_t kMaxQuoteBytes = 400;
constexpr std::size_t kMaxHostBytes = 64;
constexpr std::size_t kMaxPlaces = 200'000;
constexpr std::uint64_t kMaxLocatedLines = 50'000;  // For each finding. Later ones are counted.

std::string shortened(std::string_view text) {
  text = trim(text);
  if (text.size() <= kMaxQuoteBytes) return std::string(text);
  constexpr std::size_t kHalf = kMaxQuoteBytes / 2;
  return std::string(text.substr(0, kHalf)) + " ... " +
         std::string(text.substr(text.size() - kHalf));
}

/// Of a very long line, the part around the message.
std::string excerpt(const Sighting& sighting) {
  if (sighting.text.size() <= 2 * kMaxQuoteBytes) return shortened(sighting.text);
  for (const Pattern& pattern : sighting.rule.patterns) {
    const std::size_t at = sighting.text.find(pattern.anchor());
    if (at == std::string_view::npos) continue;
    const std::size_t start = at - std::min(at, kMaxQuoteBytes / 2);
    return shortened(sighting.text.substr(start, kMaxQuoteBytes));
  }
  return shortened(sighting.text);
}

/// Keeps clocks and dates, which look like [host:pid], from being taken for hosts.
bool is_host_name(std::string_view name) {
  const auto is_letter = [](char c) { return c >= 'A' && c != 'T'; };
  return name.size() <= kMaxHostBytes &&
         (std::ranges::any_of(name, is_letter) || std::ranges::count(name, '.') == 3);
}

}  // namespace

bool shows_failure(Role role) {
  return role == Role::kEnding || (role >= Role::kFallout && role <= Role::kKilled);
}

void Tally::begin_file(std::string name) {
  findings_.files.push_back({.name = std::move(name)});
  progress_ = {};
}

void Tally::end_file(std::uint64_t lines, bool blank) {
  findings_.files.back().lines = lines;
  findings_.files.back().blank = blank;
  note_trouble(lines);
}

void Tally::note_trouble(std::uint64_t line) {
  if (line > progress_.last_trouble + kCalmLines)
    findings_.files.back().calm_until = line - kCalmLines;
  progress_.last_trouble = line;
}

Evidence Tally::quote(const Sighting& sighting) const {
  return {excerpt(sighting), findings_.files.back().name, sighting.line};
}

void Tally::fill(Place& place, const Sighting& sighting) {
  if (place.rank.empty() && sighting[Field::kWorld] != "0") place.rank = sighting[Field::kRank];
  if (place.tasks.empty()) place.tasks = sighting[Field::kTasks];
  if (!place.host.empty()) return;
  if (const std::string_view nid = sighting[Field::kNid]; !nid.empty()) {
    place.host = "nid" + std::string(nid.substr(0, kMaxHostBytes));
  } else if (const std::string_view host = short_host_name(sighting[Field::kHost]);
             is_host_name(host)) {
    place.host = host;
  }
}

void Tally::add(const Sighting& sighting) {
  if (sighting.rule.role == Role::kNoise) return;
  if (sighting.rule.role == Role::kHeading) return add_heading(sighting);
  if (sighting.rule.role == Role::kDetail) return add_detail(sighting);
  if (sighting.rule.role == Role::kComplaint) return add_complaint(sighting);

  Finding& finding = finding_for(sighting);
  finding.last_line = sighting.line;
  Finding* before = std::exchange(progress_.latest, &finding);
  if (before != nullptr && before->role == Role::kAbort) {
    // The line after a C++ exception is its what().
    const bool is_its_reason = before->cause == Cause::kAppCrash && !before->status &&
                               sighting.line == before->last_line + 1;
    const bool is_near =
        before->rule->broad && sighting.line <= before->last_line + kTracebackReach;
    if (sighting.rule.excuses ? is_near || is_its_reason
                              : is_its_reason && finding.role == Role::kLink) {
      ++before->excused;
    }
  }
  const bool failed = shows_failure(finding.role);
  if (failed || finding.role == Role::kFault || finding.role == Role::kLink)
    note_trouble(sighting.line);
  progress_.has_death |= failed;
  if (++finding.count > kMaxLocatedLines) return;

  Place place;
  auto heading = std::exchange(progress_.heading, std::nullopt);
  if (heading && (sighting.rule.role == Role::kStatus || sighting.rule.role == Role::kAbort) &&
      sighting.line <= heading->line + kHeadingReach) {
    place = heading->place;
    if (heading->decisive) {
      finding.ranks.clear();
      finding.hosts.clear();
      finding.quotes.clear();
    }
    if (finding.quotes.empty()) {
      finding.quotes = std::move(heading->quotes);
      finding.quotes.push_back(quote(sighting));
    }
  }
  if (finding.quotes.empty()) finding.quotes.push_back(quote(sighting));
  if (failed && findings_.step.empty()) findings_.step = sighting[Field::kStep];
  fill(place, sighting);
  locate(finding, place);
}

void Tally::add_heading(const Sighting& sighting) {
  std::optional<Heading>& heading = progress_.heading;
  if (!heading || sighting.line > heading->line + kHeadingReach || sighting.rule.decisive) {
    heading = Heading{};
  }
  Place place;
  fill(place, sighting);
  if (!place.rank.empty()) heading->place.rank = place.rank;
  if (!place.host.empty()) heading->place.host = place.host;
  heading->line = sighting.line;
  heading->decisive |= sighting.rule.decisive;
  if (heading->quotes.size() < kMaxQuotes) heading->quotes.push_back(quote(sighting));
}

void Tally::add_detail(const Sighting& sighting) {
  Finding* finding = progress_.latest;
  if (finding == nullptr || finding->role == Role::kFallout ||
      sighting.line > finding->last_line + kDetailReach || finding->count > kMaxLocatedLines) {
    return;
  }
  const std::vector<Cause>& follows = sighting.rule.after;
  if (!follows.empty() && std::ranges::count(follows, finding->cause) == 0) return;
  const std::string_view what = sighting[Field::kWhat];
  const bool adds_what = finding->what.empty() && !what.empty();
  if (adds_what) finding->what = shortened(what);
  if (finding->rule->anonymous && !adds_what) return;
  if (finding->count == 1 && finding->quotes.size() < kMaxQuotes) {
    finding->quotes.push_back(quote(sighting));
  }
  if (finding->rule->anonymous) return;
  Place place;
  fill(place, sighting);
  if (place.rank.empty() && finding->ranks.size() == 1)
    place.rank = std::to_string(*finding->ranks.begin());
  if (place.host.empty() && finding->hosts.size() == 1) place.host = *finding->hosts.begin();
  locate(*finding, place);
}

void Tally::add_complaint(const Sighting& sighting) {
  if (progress_.has_death) return;
  std::vector<Evidence>& complaints = findings_.files.back().complaints;
  if (complaints.size() < 2) {
    complaints.push_back(quote(sighting));
    return;
  }
  // Reuses the older one's storage, since every line of a log may be a complaint.
  std::swap(complaints[0].text, complaints[1].text);
  complaints[0].line = std::exchange(complaints[1].line, sighting.line);
  complaints[1].text = trim(sighting.text).substr(0, kMaxQuoteBytes);
}

Finding& Tally::finding_for(const Sighting& sighting) {
  const Rule& rule = sighting.rule;
  const Meaning meaning = meaning_of(sighting);
  std::vector<Finding*>& known = progress_.by_rule[&rule];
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
      .what = shortened(sighting[Field::kWhat]),
      .file = findings_.files.size() - 1,
      .first_line = sighting.line,
  }));
}

void Tally::locate(Finding& finding, const Place& place) {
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

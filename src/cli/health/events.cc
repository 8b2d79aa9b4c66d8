#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/host_list.h"
#include "cli/cluster/table.h"
#include "cli/commands.h"
#include "cli/health/report.h"
#include "client/json.h"
#include "command/session.h"
#include "os/self.h"

namespace muster::cli {
namespace {

using model::LogEntry;

constexpr std::uint32_t kUsualEvents = 50;
constexpr std::uint32_t kAllEvents = 100'000'000;

struct EventOptions {
  bool as_json = false;
  bool only_alerts = false;
  bool follows = false;
  bool reports = false;
  std::optional<std::uint32_t> last;
  protocol::ListEvents query;
  std::optional<Instant> until;
  std::optional<std::string> note;
  protocol::AddNote details;
};

/// As parse_instant, but "2h" is two hours ago, and "18:30" the last such time.
Result<Instant> parse_past(std::string_view text) {
  const Instant now = os::now();
  if (const auto ago = parse_duration(text); ago && !contains(text, ":")) return now + -*ago;
  return parse_instant(text, now).map(
      [&](Instant at) { return at > now && !contains(text, "-") ? at + -24h : at; });
}

/// The last `most` that suit the query, oldest first.
Result<std::vector<LogEntry>> read_events(client::Client& cluster, protocol::ListEvents query,
                                          std::uint32_t most, Instant until) {
  std::vector<LogEntry> entries;
  do {
    query.most = most - static_cast<std::uint32_t>(entries.size());
    auto page = cluster.call(query);
    if (!page) return fail(page.error());
    for (LogEntry& entry : page->entries) {
      if (entry.at <= until) entries.push_back(std::move(entry));
    }
    query.before = page->more_before;
  } while (query.before && entries.size() < most);
  std::ranges::reverse(entries);
  return entries;
}

void print_events(const std::vector<LogEntry>& entries) {
  for (const LogEntry& entry : entries) {
    fmt::print("{:<19}  {:<7}  {:<14}  {}{}{}{}\n",
               entry.day.empty() ? format_local(entry.at) : printable(entry.day),
               label(entry.level), printable(entry.topic), printable(fold_hosts(entry.nodes)),
               entry.nodes.empty() ? "" : ": ", printable(entry.text),
               entry.by ? fmt::format(" ({})", client::name_of(*entry.by)) : "");
  }
  std::fflush(stdout);
}

void print_events_json(const std::vector<LogEntry>& entries) {
  JsonList list;
  for (const LogEntry& entry : entries) list.add(client::to_json(entry));
}

int list_events(client::Client& cluster, EventOptions options) {
  protocol::ListEvents& query = options.query;
  if (options.only_alerts) query.least = LogEntry::Level::kAlert;
  std::uint32_t most = options.last.value_or(query.since ? kAllEvents : kUsualEvents);
  while (true) {
    const auto entries = read_events(cluster, query, most, options.until.value_or(kNever));
    if (!entries) return command::give_up(cluster, entries.error());
    options.as_json ? print_events_json(*entries) : print_events(*entries);
    if (!options.follows) return 0;
    if (!entries->empty()) query.after = entries->back().id;
    most = kAllEvents;
    if (!command::sleep_while_stdout_is_read(1s)) return command::kReaderGone;
  }
}

int report_reliability(client::Client& cluster, const EventOptions& options) {
  const Instant until = options.until.value_or(os::now());
  const auto hosts = cluster.call(protocol::ShowHealth{});
  if (!hosts) return command::give_up(cluster, hosts.error());
  const auto log = read_events(cluster, {}, kAllEvents, until);
  if (!log) return command::give_up(cluster, log.error());
  print_reliability(*hosts, *log, until, options.as_json);
  return 0;
}

Result<void> check_event_options(const EventOptions& options, const Strings& operands) {
  const protocol::AddNote& details = options.details;
  if (!operands.empty())
    return fail({.cause = "muster events takes no operands",
                 .remedy = "put a note in quotes, after --note"});
  if (!options.note && (details.at || !details.failed_part.empty()))
    return fail({.cause = "--failed and --at belong to a --note"});
  if (details.failures != 0 && details.failed_part.empty())
    return fail({.cause = "--count belongs to --failed"});
  if (options.note && !options.query.search.empty())
    return fail({.cause = "--search does not go with --note"});
  if (options.follows && options.as_json) return fail({.cause = "--follow cannot print JSON"});
  if (options.reports && (options.note || options.query.since || !details.nodes.empty() ||
                          !options.query.search.empty()))
    return fail(
        {.cause = "--report covers the whole cluster from the start, and takes only --until"});
  return {};
}

}  // namespace

int events(const Strings& arguments) {
  EventOptions options;
  protocol::AddNote& details = options.details;
  const auto set_date = [&](std::string_view text) {
    return parse_past(text).map([&](Instant at) {
      const bool is_day = std::ranges::count(text, '-') == 2 && !contains(text, ":");
      details.at = at;
      details.day = is_day ? std::string(cut(format_local(at), ' ').first) : "";
    });
  };
  const auto operands = command::parse_options(
      {.command = "muster events",
       .usage = "[OPTIONS] | --note TEXT [--failed PART] | --report",
       .about =
           "Prints the operations log: each incident, and what Muster and the administrators did.",
       .options =
           {{"last", 'n', "N",
             fmt::format("so many entries (default: {}, or all --since)", kUsualEvents),
             command::set_count(options.last, 1, kAllEvents)},
            {"since", 0, "TIME", "like 2031-03-09, 18:30, or 2d for two days ago",
             command::set_parsed(options.query.since, parse_past)},
            {"until", 0, "TIME", "likewise", command::set_parsed(options.until, parse_past)},
            {"alerts", 0, "", "only the alerts", command::set_flag(options.only_alerts)},
            {"topic", 0, "TOPIC", "only those of a check, or of heat, power, admin or note",
             command::set_text(options.query.topic)},
            {"node", 0, "NODES", "only those about these nodes; or those that a note is about",
             command::set_parsed(details.nodes, expand_hosts)},
            {"search", 0, "WORDS", "only those that have all these words",
             command::set_text(options.query.search)},
            {"follow", 'f', "", "go on to print new ones", command::set_flag(options.follows)},
            {"json", 0, "", "print JSON", command::set_flag(options.as_json)},
            {"note", 0, "TEXT", "add an entry, which is kept for good",
             command::set_text(options.note)},
            {"failed", 0, "PART",
             "count the note as a failure of a node, a memory\nmodule, or a [[part]]",
             command::set_text(details.failed_part)},
            {"count", 0, "K", "of so many (default: one for each node named)",
             command::set_count(details.failures, 1, 10'000)},
            {"at", 0, "TIME", "date the note", set_date},
            {"report", 0, "", "print failures, MTBF and memory errors",
             command::set_flag(options.reports)}},
       .examples = "muster events --since 2d --alerts\n"
                   "muster events --note 'replaced DIMM B1' --node n12 --failed module"},
      arguments);
  const auto checked =
      operands.and_then([&](const Strings& rest) { return check_event_options(options, rest); });
  if (!checked) return command::complain(checked.error());
  auto cluster = command::open_cluster();
  if (!cluster) return command::complain(cluster.error(), command::kRefused);
  if (!cluster->exists())
    return command::complain({.cause = "there is no cluster here, and so no log"},
                             command::kRefused);
  if (options.reports) return report_reliability(*cluster, options);
  if (!options.note) {
    options.query.nodes = fold_hosts(details.nodes);
    return list_events(*cluster, options);
  }
  details.text = *options.note;
  if (details.failures == 0) details.failures = static_cast<std::uint32_t>(details.nodes.size());
  const auto done = cluster->call(details);
  return done ? 0 : command::give_up(*cluster, done.error());
}

}  // namespace muster::cli

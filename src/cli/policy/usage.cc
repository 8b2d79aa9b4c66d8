#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "cli/cluster/table.h"
#include "cli/policy/commands.h"
#include "client/json.h"
#include "command/session.h"
#include "os/time_zones.h"

namespace muster::cli {
namespace {

using Rows = std::vector<Strings>;

/// A spreadsheet would take a cell that begins with = and the like for a formula.
std::string csv_cell(std::string text) {
  if (!text.empty() && contains("=+-@\t\r", text.substr(0, 1))) text.insert(0, "'");
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  replace_all(text, "\"", "\"\"");
  return '"' + text + '"';
}

void print_rows(const Strings& headings, const Rows& rows, bool as_csv) {
  if (!as_csv) {
    Table table(headings);
    for (const Strings& row : rows) table.add(row);
    return;
  }
  std::string first = lower_case(join(headings, ","));
  std::ranges::replace(first, '-', '_');
  fmt::print("{}\n", first);
  for (Strings row : rows) {
    for (std::string& cell : row) cell = csv_cell(std::move(cell));
    fmt::print("{}\n", join(row, ","));
  }
}

std::string hours_cell(double hours, bool as_csv) {
  return fmt::format("{:.{}f}", hours, as_csv ? 6 : 2);
}

void print_usage(const protocol::UsageReport& report, bool by_group, bool as_csv) {
  std::map<Strings, protocol::MonthlyUsage> sums;
  for (const protocol::MonthlyUsage& row : report.months) {
    Strings key{row.month, row.group};
    if (!by_group) key.push_back(client::name_of(row.user));
    sums[key].cpu_hours += row.cpu_hours;
    sums[key].jobs += row.jobs;
    sums[key].billed_hours += row.billed_hours;
  }
  Rows rows;
  for (const auto& [key, sum] : sums) {
    Strings& row = rows.emplace_back(key);
    row.push_back(hours_cell(sum.cpu_hours, as_csv));
    row.push_back(std::to_string(sum.jobs));
    if (report.has_billing) row.push_back(hours_cell(sum.billed_hours, as_csv));
  }
  Strings headings{"MONTH", "GROUP", "USER", "CPU-HOURS", "JOBS"};
  if (by_group) std::erase(headings, "USER");
  if (report.has_billing) headings.emplace_back("BILLED-HOURS");
  print_rows(headings, rows, as_csv);
}

void print_budgets(const protocol::UsageReport& report, bool as_csv) {
  const TimeZone zone = os::load_time_zone(report.time_zone).value_or(TimeZone());
  Rows rows;
  for (const schedule::BudgetUsage& row : report.budgets) {
    rows.push_back({row.group, hours_cell(row.hours, as_csv), hours_cell(row.used, as_csv),
                    hours_cell(row.committed, as_csv), hours_cell(row.left(), as_csv),
                    row.renews == kNever ? "never" : zone.format(row.renews)});
  }
  print_rows({"GROUP", "BUDGET", "USED", "COMMITTED", "LEFT", "RENEWS"}, rows, as_csv);
}

void print_shares(const protocol::UsageReport& report, bool by_group, bool as_csv) {
  const auto part = [&](double fraction) {
    return as_csv ? fmt::format("{:.6f}", fraction) : fmt::format("{:.1f}%", 100 * fraction);
  };
  Rows rows;
  for (const schedule::ShareUsage& row : report.shares) {
    if (by_group && row.user) continue;
    const std::string indent(as_csv ? 0 : 2 * row.ancestors.size(), ' ');
    rows.push_back({indent + row.group, row.user ? client::name_of(*row.user) : "",
                    part(row.share_fraction), part(row.usage_fraction),
                    fmt::format("{:.2f}", row.cpu_hours), fmt::format("{:.3f}", row.factor)});
  }
  print_rows({"GROUP", "USER", "SHARE", "USAGE",
              report.has_billing ? "RECENT-BILLED-HOURS" : "RECENT-CPU-HOURS", "FACTOR"},
             rows, as_csv);
  if (!report.has_fair_share && !as_csv)
    fmt::print("\nNo shares are configured, so these decide nothing.\n");
}

void print_energy(const protocol::UsageReport& report, bool as_csv) {
  Rows rows;
  for (const model::EnergySaving& row : report.savings)
    rows.push_back(
        {row.month, fmt::format("{:.2f}", row.node_hours_off), fmt::format("{:.2f}", row.kwh)});
  print_rows({"MONTH", "NODE-HOURS-OFF", "KWH-SAVED"}, rows, as_csv);
}

}  // namespace

int usage(const Strings& arguments) {
  protocol::ReportUsage call;
  std::string user;
  std::string group;
  bool by_group = false;
  bool shows_shares = false;
  bool shows_budgets = false;
  bool shows_energy = false;
  bool as_csv = false;
  bool as_json = false;
  const auto set_month = [&](std::string_view text) {
    return parse_month(text).map([&](const auto& month) { call = {month, month}; });
  };
  const auto parsed = command::parse_only_options(
      {.command = "muster usage",
       .about =
           "Reports CPU-hours by month, group and user: the CPUs that jobs held, times how long.\n"
           "Running jobs count up to now.",
       .options = {{"month", 'm', "MONTH", "only this month, like 2031-03", set_month},
                   {"since", 0, "MONTH", "from this month on",
                    command::set_parsed(call.first_month, parse_month)},
                   {"until", 0, "MONTH", "up to and with this month",
                    command::set_parsed(call.last_month, parse_month)},
                   {"user", 'u', "USER", "only this user", command::set_text(user)},
                   {"group", 'g', "GROUP", "only this group and its subgroups",
                    command::set_text(group)},
                   {"by-group", 0, "", "sum each group's users", command::set_flag(by_group)},
                   {"shares", 0, "", "show recent usage against shares",
                    command::set_flag(shows_shares)},
                   {"budgets", 0, "", "show only what is left of the budgets",
                    command::set_flag(shows_budgets)},
                   {"energy", 0, "", "show what switching nodes off has saved",
                    command::set_flag(shows_energy)},
                   {"csv", 0, "", "print CSV", command::set_flag(as_csv)},
                   {"json", 0, "", "print all the reports as JSON", command::set_flag(as_json)}},
       .examples = "muster usage --month 2031-03 --by-group\nmuster usage --csv >usage.csv\n"
                   "muster usage --shares"},
      arguments);
  if (!parsed) return command::complain(parsed.error());
  if ((as_csv && as_json) ||
      std::ranges::count(std::array{shows_shares, shows_budgets, shows_energy}, true) > 1) {
    return command::complain({.cause = as_csv && as_json
                                           ? "choose --csv or --json"
                                           : "choose --shares, --budgets or --energy"});
  }
  auto cluster = command::open_cluster();
  if (!cluster) return command::complain(cluster.error(), command::kRefused);
  auto report = cluster->exists() ? cluster->call(call) : protocol::UsageReport{};
  if (!report) return command::give_up(*cluster, report.error());

  std::set<std::string> within{group};
  std::set<std::string> above{group};  // Their budgets bind it too.
  for (const schedule::ShareUsage& row : report->shares) {
    if (std::ranges::count(row.ancestors, group) != 0) within.insert(row.group);
    if (row.group == group) above.insert(row.ancestors.begin(), row.ancestors.end());
  }
  std::erase_if(report->budgets, [&](const schedule::BudgetUsage& row) {
    return !group.empty() && !within.contains(row.group) && !above.contains(row.group);
  });
  const auto is_left_out = [&](const auto& row) {
    const std::optional<UserId> whose = row.user;
    return (!group.empty() && !within.contains(row.group)) ||
           (!user.empty() && (!whose || client::name_of(*whose) != user));
  };
  std::erase_if(report->months, is_left_out);
  std::erase_if(report->shares, is_left_out);
  if (as_json) {
    fmt::print("{}", Json(client::to_json(*report)).text());
  } else if (shows_shares) {
    print_shares(*report, by_group, as_csv);
  } else if (shows_budgets) {
    print_budgets(*report, as_csv);
  } else if (shows_energy) {
    print_energy(*report, as_csv);
  } else {
    print_usage(*report, by_group, as_csv);
    if (as_csv || report->budgets.empty()) return 0;
    fmt::print("\n");
    print_budgets(*report, /*as_csv=*/false);
  }
  return 0;
}

}  // namespace muster::cli

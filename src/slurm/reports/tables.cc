#include "slurm/reports/tables.h"

#include <fmt/core.h>
#include <pwd.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "command/session.h"
#include "slurm/spelling.h"

namespace muster::slurm::reports {
namespace {

using Used = Ledger::Used;

std::string proper_name_of(UserId user) {
  const passwd* entry = getpwuid(number(user));
  if (entry == nullptr || entry->pw_gecos == nullptr) return "";
  return std::string(cut(entry->pw_gecos, ',').first);
}

class TableMaker {
 public:
  TableMaker(const Request& request, const Ledger& ledger, const std::string& cluster)
      : request_(request), ledger_(ledger), cluster_(cluster), resources_(request.counted()) {}

  Table utilization() const {
    Table table{heading("Cluster Utilization", /*with_length=*/false)};
    double most = 0;
    for (std::size_t i = 0; i < resources_.size() && ledger_.capacity.length > 0ms; ++i) {
      table.rows.push_back(utilization_of(i));
      most = std::max(most, total_of(i));
    }
    const int width = usage_width(most);
    table.fields = {{"Cluster", "", 9},
                    {"TRES Name", "tresname", 14},
                    {"Allocated", "", width},
                    {"Down", "", width},
                    {"PLND Down", "planneddown", width},
                    {"Idle", "", width},
                    {"Planned", "reserved res", width},
                    {"Reported", "", width},
                    {"Over Comm", "overcommitted", width},
                    {"TRES Count", "trescount cpucount count", 10}};
    table.usual_format = {"Cluster", "Allocated", "Down",    "PLND Down",
                          "Idle",    "Planned",   "Reported"};
    if (!request_.resources.empty())
      table.usual_format.insert(table.usual_format.begin() + 1, "TRES Name");
    return table;
  }

  Table accounts_by_user() const {
    // An account's own row has no user, and so comes before those of its users and subaccounts.
    std::map<std::pair<Strings, std::string>, Line> tree;
    for (const auto& [key, used] : ledger_.used) {
      const Strings path = ledger_.path_of(key.account);
      const auto top = first_chosen_in(path);
      if (top == path.end()) continue;
      const auto add = [&, used = &used](Strings::const_iterator at, std::optional<UserId> user) {
        Line& line = tree[{{path.begin(), at + 1}, user ? client::name_of(*user) : ""}];
        const auto depth = static_cast<std::size_t>(at - top) + (user ? 1 : 0);
        line.account = std::string(request_.is_tree ? depth : 0, ' ') + *at;
        line.user = user;
        line.used += *used;
      };
      add(path.end() - 1, key.user);
      for (auto at = top; at != path.end() && request_.selection.users.empty(); ++at) add(at, {});
    }
    std::vector<Line> lines;
    lines.reserve(tree.size());
    for (auto& [place, line] : tree) lines.push_back(std::move(line));
    return table_of("Cluster/Account/User Utilization", {"Cluster", "Account", "Login", "Proper"},
                    lines);
  }

  Table users_by_account() const {
    return table_of("Cluster/User/Account Utilization", {"Cluster", "Login", "Proper", "Account"},
                    users_by_usage());
  }

  Table top() const {
    std::vector<Line> lines = users_by_usage();
    if (lines.size() > request_.top_count) lines.resize(request_.top_count);
    return table_of(fmt::format("Top {} Users", request_.top_count),
                    {"Cluster", "Login", "Proper", "Account"}, lines);
  }

  Table sizes() const {
    const std::vector<std::uint64_t> starts = size_starts();
    std::map<std::string, std::vector<double>> accounts;
    double all = 0;
    for (const auto& [key, used] : ledger_.used) {
      const std::string account = row_for_sizes(key.account);
      if (account.empty()) continue;
      const double amount = request_.counts_jobs ? static_cast<double>(used.jobs) : used.seconds[0];
      const auto column = std::ranges::upper_bound(starts, key.size) - starts.begin() - 1;
      accounts.try_emplace(account, starts.size())
          .first->second[static_cast<std::size_t>(column)] += amount;
      all += amount;
    }
    Table table = sizes_without_rows(starts);
    const TimeUnit unit = request_.counts_jobs ? TimeUnit{.seconds = 1} : request_.unit;
    for (const auto& [account, amounts] : accounts) {
      const double own = std::accumulate(amounts.begin(), amounts.end(), 0.0);
      Strings& row = table.rows.emplace_back(Strings{cluster_, account});
      for (const double amount : amounts) row.push_back(unit.text(amount, own));
      row.push_back(TimeUnit{.seconds = 0}.text(own, all));
    }
    return table;
  }

 private:
  struct Line {
    std::string account;
    std::optional<UserId> user;
    Used used;
  };

  std::string period_line(std::string_view title, bool with_length) const {
    return fmt::format(
        "{} {} - {}{}", title, moment_text(request_.from, ""),
        moment_text(request_.until + -1s, ""),
        with_length ? fmt::format(" ({} secs)", (request_.until - request_.from) / 1s) : "");
  }

  Strings heading(std::string_view title, bool with_length = true) const {
    const char* what = request_.unit.seconds == 0   ? ""
                       : request_.resources.empty() ? "CPU "
                                                    : "TRES ";
    return {period_line(title, with_length),
            fmt::format("Usage reported in {}{}", what, request_.unit.title)};
  }

  bool shows_both() const { return request_.unit.has_percentage && request_.unit.seconds != 0; }

  int usage_width(double most_seconds) const {
    const auto digits = static_cast<int>(fmt::format("{:.0f}", most_seconds).size());
    return std::max(digits, 8) + (shows_both() ? 9 : 0);
  }

  double total_of(std::size_t resource) const {
    const auto part = resources_[resource].capacity;
    return part != nullptr ? ledger_.capacity.total.*part : 0;
  }

  Strings utilization_of(std::size_t resource) const {
    const model::CapacityRecord& capacity = ledger_.capacity;
    const auto part = resources_[resource].capacity;
    const double total = total_of(resource);
    double allocated = 0;
    for (const auto& [key, used] : ledger_.used) allocated += used.seconds[resource];
    // The nodes are looked at once a minute, and the jobs' times are exact, so those go first.
    double left = std::max(total - allocated, 0.0);
    const auto take = [&](const model::ResourceTime& time) {
      const double taken = std::min(left, time.*part);
      left -= taken;
      return taken;
    };
    const double down = take(capacity.down);
    const double planned_down = take(capacity.planned_down);
    const double planned = take(capacity.wanted);
    const double count = total / in_seconds(capacity.length);
    const auto text = [&](double seconds) { return request_.unit.text(seconds, total); };
    return {cluster_,
            resources_[resource].name,
            text(allocated),
            text(down),
            text(planned_down),
            text(left),
            text(planned),
            request_.unit.text(total, count * in_seconds(request_.until - request_.from)),
            text(std::max(allocated - total, 0.0)),
            fmt::format("{:.0f}", count)};
  }

  Strings::const_iterator first_chosen_in(const Strings& path) const {
    if (request_.accounts.empty()) return path.begin();
    return std::ranges::find_first_of(path, request_.accounts);
  }

  /// A line for each user and account, or with `group` for each user. The largest comes first.
  std::vector<Line> users_by_usage() const {
    std::map<std::pair<UserId, std::string>, std::pair<std::set<std::string>, Used>> sums;
    for (const auto& [key, used] : ledger_.used) {
      const Strings path = ledger_.path_of(key.account);
      if (first_chosen_in(path) == path.end()) continue;
      auto& [accounts, sum] = sums[{key.user, request_.joins_accounts ? "" : key.account}];
      accounts.insert(key.account);
      sum += used;
    }
    std::vector<Line> lines;
    lines.reserve(sums.size());
    for (const auto& [key, sum] : sums)
      lines.push_back(
          {join(Strings(sum.first.begin(), sum.first.end()), ", "), key.first, sum.second});
    std::ranges::stable_sort(lines, std::greater(),
                             [](const Line& line) { return line.used.seconds[0]; });
    return lines;
  }

  Table table_of(std::string_view title, Strings format, const std::vector<Line>& lines) const {
    Table table{.heading = heading(title), .usual_format = std::move(format)};
    double most = 0;
    for (const Line& line : lines) {
      for (std::size_t i = 0; i < resources_.size(); ++i) {
        most = std::max(most, line.used.seconds[i]);
        table.rows.push_back({cluster_, line.account, line.user ? client::name_of(*line.user) : "",
                              line.user ? proper_name_of(*line.user) : "", resources_[i].name,
                              request_.unit.text(line.used.seconds[i], total_of(i)),
                              request_.unit.text(0, 0)});
      }
    }
    table.fields = {{"Cluster", "", 9},
                    {"Account", "accounts", request_.is_tree ? -20 : 15},
                    {"Login", "", 9},
                    {"Proper Name", "", 15},
                    {"TRES Name", "tresname", 14},
                    {"Used", "", usage_width(most)},
                    {"Energy", "", usage_width(0)}};
    for (const char* more : request_.resources.empty() ? std::array{"Used", "Energy"}
                                                       : std::array{"TRES Name", "Used"})
      table.usual_format.emplace_back(more);
    return table;
  }

  /// The least size in each column.
  std::vector<std::uint64_t> size_starts() const {
    std::set<std::uint64_t> starts(request_.size_bounds.begin(), request_.size_bounds.end());
    if (!starts.empty()) starts.insert(0);
    for (const auto& [key, used] : ledger_.used) {
      if (request_.size_bounds.empty()) starts.insert(key.size);
    }
    return {starts.begin(), starts.end()};
  }

  /// The account in whose row this one's jobs count. Empty for none.
  std::string row_for_sizes(const std::string& account) const {
    const Strings path = ledger_.path_of(account);
    const auto chosen = first_chosen_in(path);
    if (chosen == path.end()) return "";
    if (request_.is_flat) return account;
    return request_.lists_subaccounts && chosen + 1 != path.end() ? *(chosen + 1) : *chosen;
  }

  Table sizes_without_rows(const std::vector<std::uint64_t>& starts) const {
    Table table{
        {period_line("Job Sizes", true)}, {{"Cluster", "", 9}, {"Account", "", 9}}, {"all"}};
    if (!request_.resources.empty()) table.heading.push_back("TRES type is " + resources_[0].name);
    table.heading.push_back(request_.counts_jobs
                                ? "Units are in number of jobs ran"
                                : fmt::format("Time reported in {}", request_.unit.title));
    for (std::size_t i = 0; i < starts.size(); ++i) {
      const std::string range = request_.size_bounds.empty() ? std::to_string(starts[i])
                                : i + 1 == starts.size()
                                    ? fmt::format(">= {}", starts[i])
                                    : fmt::format("{}-{}", starts[i], starts[i + 1] - 1);
      table.fields.push_back(
          {range + (request_.resources.empty() ? " CPUs" : " TRES"), "", shows_both() ? 20 : 13});
    }
    table.fields.push_back({"% of cluster", "", 12});
    return table;
  }

  const Request& request_;
  const Ledger& ledger_;
  const std::string& cluster_;
  std::vector<Tres> resources_;
};

}  // namespace

Table table_for(const Request& request, const Ledger& ledger, const std::string& cluster) {
  const TableMaker maker(request, ledger, cluster);
  switch (request.report) {
    case Report::kUtilization:
      return maker.utilization();
    case Report::kAccountsByUser:
      return maker.accounts_by_user();
    case Report::kUsersByAccount:
      return maker.users_by_account();
    case Report::kTop:
      return maker.top();
    case Report::kSizes:
      break;
  }
  return maker.sizes();
}

}  // namespace muster::slurm::reports

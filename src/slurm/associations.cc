// sacctmgr and sshare. An account is a group: one of the site's, or one that jobs were charged to.

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "command/session.h"
#include "slurm/commands.h"
#include "slurm/layout.h"
#include "slurm/selection.h"
#include "slurm/spelling.h"

namespace muster::slurm {
namespace {

struct Association {
  std::string account;
  std::optional<UserId> user;  ///< Empty in an account's own row.
  std::int64_t cpu_seconds = 0;
  double raw_share = 1;
  double share = 0;  ///< These two are fractions among its siblings.
  double usage = 0;
  double factor = 0;
  std::string_view cluster;
  std::size_t depth = 0;  ///< In sshare's tree.
  std::string parent;
  bool is_indented = false;  ///< sacctmgr indents accounts only when it is asked for a tree.
  schedule::Qos qos{std::string(schedule::kNormalQos)};
  Strings qualities;                    ///< Those that are not kept for other accounts.
  std::vector<schedule::Limit> limits;  ///< Those that name only this account, or only this QOS.
  std::optional<double> budget_hours;
  bool is_ranked = false;  ///< Only users have a factor, which is their rank.

  bool is_root() const { return is_ranked && !user && account == kRootAccount; }
};
using A = const Association&;

std::string fraction(double value) { return fmt::format("{:.6f}", value); }

using Per = schedule::Limit::Per;

/// The lowest that any of the row's limits sets for each job, user or whatever else `per` says.
template <class Value>
std::optional<Value> lowest(A row, Per per, std::optional<Value> schedule::Limit::*part) {
  std::optional<Value> found;
  for (const schedule::Limit& limit : row.limits) {
    if (limit.per == per && limit.*part && (!found || limit.*part < found)) found = limit.*part;
  }
  return found;
}

std::string count_text(A row, Per per, std::optional<std::uint64_t> schedule::Limit::*part) {
  const auto count = lowest(row, per, part);
  return count ? std::to_string(*count) : "";
}

/// "cpu=64,gres/gpu=2,node=4".
std::string resources_text(A a, Per per) {
  std::map<std::string, std::uint64_t> most;
  const auto add = [&](const std::string& name, std::optional<std::uint64_t> count) {
    if (count) most[name] = std::min(*count, most.try_emplace(name, *count).first->second);
  };
  for (const schedule::Limit& limit : a.limits) {
    if (limit.per != per) continue;
    add("cpu", limit.resources.cpus);
    add("mem", limit.resources.memory_mib);
    add("gres/gpu", limit.resources.gpus);
    add("node", limit.nodes);
    for (const auto& [name, count] : limit.resources.named) {
      const bool is_licence = name.starts_with(schedule::kLicencePrefix);
      add(is_licence ? "license/" + name.substr(schedule::kLicencePrefix.size()) : "gres/" + name,
          count);
    }
  }
  Strings items;
  for (const auto& [name, count] : most)
    items.push_back(fmt::format("{}={}{}", name, count, name == "mem" ? "M" : ""));
  return join(items, ",");
}

std::string longest_wall(A a) {
  const auto time = lowest(a, Per::kJob, &schedule::Limit::time);
  return time ? long_duration(*time) : "";
}

std::string budget_minutes(A a) {
  return a.budget_hours ? fmt::format("billing={}", std::llround(*a.budget_hours * 60)) : "";
}

/// The limits that choose their jobs by this group or this QOS, and by nothing else.
std::vector<schedule::Limit> limits_on(const protocol::UsageReport& report, const Strings& groups,
                                       const Strings& qos) {
  std::vector<schedule::Limit> found;
  for (schedule::Limit limit : report.limits) {
    if (limit.groups != groups || limit.qos != qos || !limit.users.empty() || !limit.queues.empty())
      continue;
    if (limit.per == Per::kGroup && !groups.empty()) limit.per = Per::kCluster;
    found.push_back(std::move(limit));
  }
  return found;
}

const Fields<Association>& manager_fields() {
  using schedule::Limit;
  static const Fields<Association> kFields{
      {{"Account", "acct"},
       [](A a) { return std::string(a.is_indented ? a.depth : 0, ' ') + a.account; }},
      {{"ParentName"}, [](A a) { return a.user ? "" : a.parent; }},
      {{"User"}, [](A a) { return a.user ? client::name_of(*a.user) : ""; }},
      {{"Def Acct", "defaultaccount"}, ""},
      {{"Admin", "adminlevel", 9},
       [](A a) { return a.user == UserId{0} ? "Administrator" : "None"; }},
      {{"Cluster"}, [](A a) { return a.cluster; }},
      {{"ControlHost", "", 15}, [](A a) { return a.cluster; }},
      {{"Descr", "description", 20}, [](A a) { return a.account; }},
      {{"Org", "organization", 20}, [](A a) { return a.account; }},
      {{"Share", "shares fairshare", 9}, [](A a) { return fmt::format("{:g}", a.raw_share); }},
      {{"QOS", "qoslevel", 20}, [](A a) { return or_else(join(a.qualities, ","), "normal"); }},
      {{"Def QOS", "defaultqos", 9}, ""},
      {{"Name"}, [](A a) { return a.qos.name; }},
      {{"Partition"}, ""},
      {{"Priority"}, [](A a) { return a.qos.priority == 0 ? "" : std::to_string(a.qos.priority); }},
      {{"UsageFactor", "", 11}, [](A a) { return fraction(a.qos.usage_factor); }},
      {{"Flags", "", 20}, ""},
      {{"GrpJobs", "", 7}, [](A a) { return count_text(a, Per::kCluster, &Limit::jobs); }},
      {{"GrpTRES", "", 13}, [](A a) { return resources_text(a, Per::kCluster); }},
      {{"GrpSubmit", "grpsubmitjobs", 9},
       [](A a) { return count_text(a, Per::kCluster, &Limit::submitted); }},
      {{"GrpWall", "", 11}, ""},
      {{"GrpTRESMins", "", 13}, [](A a) { return budget_minutes(a); }},
      {{"GrpTRESRunMins", "", 13}, ""},
      {{"MaxJobs", "", 7}, [](A a) { return count_text(a, Per::kUser, &Limit::jobs); }},
      {{"MaxJobsPU", "maxjobsperuser", 9},
       [](A a) { return count_text(a, Per::kUser, &Limit::jobs); }},
      {{"MaxNodes", "", 8}, [](A a) { return count_text(a, Per::kJob, &Limit::nodes); }},
      {{"MaxCPUs", "", 8}, ""},
      {{"MaxCPUMins", "", 11}, ""},
      {{"MaxSubmit", "maxsubmitjobs", 9},
       [](A a) { return count_text(a, Per::kUser, &Limit::submitted); }},
      {{"MaxSubmitPU", "maxsubmitjobsperuser", 11},
       [](A a) { return count_text(a, Per::kUser, &Limit::submitted); }},
      {{"MaxTRES", "maxtresperjob", 13}, [](A a) { return resources_text(a, Per::kJob); }},
      {{"MaxTRESPU", "maxtresperuser", 13}, [](A a) { return resources_text(a, Per::kUser); }},
      {{"MaxTRESPerNode", "", 14}, ""},
      {{"MaxTRESMins", "", 13}, ""},
      {{"MaxWall", "maxwalldurationperjob", 11}, [](A a) { return longest_wall(a); }},
  };
  return kFields;
}

const Fields<Association>& share_fields() {
  static const Fields<Association> kFields{
      {{"Account", "", -20}, [](A a) { return std::string(a.depth, ' ') + a.account; }},
      {{"User"}, [](A a) { return a.user ? client::name_of(*a.user) : ""; }},
      {{"RawShares"}, [](A a) { return a.is_root() ? "" : fmt::format("{:.10g}", a.raw_share); }},
      {{"NormShares", "", 11}, [](A a) { return fraction(a.is_root() ? 0 : a.share); }},
      {{"RawUsage", "", 11}, [](A a) { return a.cpu_seconds; }},
      {{"NormUsage", "", 11}, [](A a) { return fraction(a.usage); }},
      {{"EffectvUsage", "", 13}, [](A a) { return fraction(a.is_root() ? 1 : a.usage); }},
      {{"FairShare"}, [](A a) { return a.is_ranked && !a.user ? "" : fraction(a.factor); }},
      {{"LevelFS"}, [](A a) { return a.is_root() ? "" : fraction(a.share / a.usage); }},
      {{"Cluster"}, [](A a) { return a.cluster; }},
      {{"Partition", "", 12}, ""},
      {{"GrpTRESMins", "", 30}, [](A a) { return budget_minutes(a); }},
      {{"GrpTRESRaw", "", 30}, ""},
      {{"TRESRunMins", "", 30}, ""},
  };
  return kFields;
}

Result<protocol::UsageReport> report_of(Connection& connection) {
  return connection.cluster.exists() ? connection.cluster.call(protocol::ReportUsage{})
                                     : protocol::UsageReport{};
}

/// Slurm always has the QOS normal, and a job may name it here too.
Result<std::vector<Association>> qualities_of(Connection& connection, const Selection& selection) {
  return report_of(connection).map([&](const protocol::UsageReport& report) {
    std::vector<Association> rows;
    if (std::ranges::count(report.qualities, schedule::kNormalQos, &schedule::Qos::name) == 0)
      rows.push_back({.cluster = connection.name});
    for (const schedule::Qos& qos : report.qualities)
      rows.push_back(
          {.cluster = connection.name, .qos = qos, .limits = limits_on(report, {}, {qos.name})});
    std::erase_if(rows,
                  [&](A row) { return !schedule::is_listed(row.qos.name, selection.qualities); });
    return rows;
  });
}

void add_rules(Association& row, const schedule::ShareUsage& one,
               const protocol::UsageReport& report) {
  for (const schedule::Qos& qos : report.qualities) {
    const auto is_open_to = [&](const std::string& group) {
      return schedule::is_listed(group, qos.groups);
    };
    if (is_open_to(one.group) || std::ranges::any_of(one.ancestors, is_open_to))
      row.qualities.push_back(qos.name);
  }
  if (one.user) return;
  row.limits = limits_on(report, {one.group}, {});
  const auto budget = std::ranges::find(report.budgets, one.group, &schedule::BudgetUsage::group);
  if (budget != report.budgets.end()) row.budget_hours = budget->hours;
}

/// Slurm's Fair Tree, which is also the order in which Muster takes users. Each user's factor
/// becomes the fraction of the users who do not go before them.
void rank_users(std::vector<schedule::ShareUsage>& rows) {
  using Levels = std::vector<double>;  // Usage over share, from the top down.
  std::map<std::string, Levels> of_group;
  std::vector<std::pair<Levels, schedule::ShareUsage*>> users;
  for (schedule::ShareUsage& row : rows) {
    Levels levels = of_group[row.user                ? row.group
                             : row.ancestors.empty() ? ""
                                                     : row.ancestors.back()];
    levels.push_back(row.usage_fraction / row.share_fraction);
    if (row.user) {
      users.emplace_back(std::move(levels), &row);
    } else {
      of_group[row.group] = std::move(levels);
    }
  }
  std::ranges::sort(users);
  std::size_t ahead = 0;
  for (std::size_t i = 1; i <= users.size(); ++i) {
    const auto& [levels, row] = users[i - 1];
    row->factor = 1 - static_cast<double>(ahead) / static_cast<double>(users.size());
    // A user who ties with an account ties with the first of its users.
    if (i < users.size() && std::ranges::mismatch(levels, users[i].first).in1 != levels.end())
      ahead = i;
  }
}

/// Each account's own row, and then those of its users and its subaccounts.
Result<std::vector<Association>> associations_of(Connection& connection,
                                                 const Selection& selection) {
  auto report = report_of(connection);
  if (!report) return fail(report.error());
  const bool has_root = std::ranges::any_of(report->shares, [](const schedule::ShareUsage& one) {
    return one.ancestors == Strings{std::string(kRootAccount)};
  });
  if (has_root) rank_users(report->shares);
  std::vector<Association> rows;
  for (const schedule::ShareUsage& one : report->shares) {
    if ((one.user && !selection.users.empty() && !selection.users.contains(*one.user)) ||
        !schedule::is_listed(one.group, selection.accounts)) {
      continue;
    }
    rows.push_back({one.group, one.user, std::llround(one.cpu_hours * 3600), one.share,
                    one.share_fraction, one.usage_fraction, one.factor, connection.name,
                    one.ancestors.size() + (one.user ? 1 : 0),
                    one.ancestors.empty() ? "" : one.ancestors.back()});
    rows.back().is_ranked = has_root;
    add_rules(rows.back(), one, *report);
  }
  return rows;
}

Result<void> print(const ReportFormat& report, const Fields<Association>& fields, Strings format,
                   std::string_view usual_format, const std::vector<Association>& rows) {
  if (format.empty()) static_cast<void>(dialect::collect(format)(usual_format));
  return parse_report_format(format, fields.headings()).map([&](const Layout& layout) {
    report.print(layout, fields.headings(), fields.texts(rows, layout.columns));
  });
}

bool abbreviates(std::string_view typed, std::string_view word) {
  return !typed.empty() && word.starts_with(lower_case(typed));
}

class Sacctmgr {
 public:
  Result<void> run(const command::Shim& shim, const Strings& arguments) {
    dialect::Flags flags{{"s associations", dialect::set_flag(with_associations_)},
                         {"i immediate r readonly Q quiet"}};
    report_.add_flags(flags);
    const auto operands = shim.read(flags, arguments);
    if (!operands) return fail(operands.error());
    const Strings& line = *operands;
    if (line.size() < 2 || !(abbreviates(line[0], "list") || abbreviates(line[0], "show"))) {
      return fail({.cause = "only list and show are supported",
                   .remedy = "groups and limits are set in muster.toml"});
    }
    for (const char* known : {"associations", "accounts", "users", "clusters", "qos"}) {
      if (entity_.empty() && abbreviates(line[1], known)) entity_ = known;
    }
    if (entity_.empty()) {
      return fail({.cause = "No valid entity in list command",
                   .remedy = "list an account, association, cluster, qos or user"});
    }
    for (const std::string& word : std::span(line).subspan(2)) {
      if (auto read = read_condition(word); !read) return read;
    }
    auto connection = Connection::open(shim, selection_.clusters);
    if (!connection) return fail(connection.error());
    return rows_of(*connection).and_then([&](const std::vector<Association>& rows) {
      return print(report_, manager_fields(), format_, usual_format(), rows);
    });
  }

 private:
  Result<void> read_condition(std::string_view word) {
    auto [key, value] = cut(word, '=');
    if (!contains(word, "=")) {
      const std::string bare = lower_case(word);
      with_associations_ = with_associations_ || bare.starts_with("withassoc");
      as_tree_ = as_tree_ || bare == "tree";
      if (bare == "where" || bare == "tree" || bare.starts_with("withassoc")) return {};
      value = std::exchange(key, "names");
    }
    if (abbreviates(key, "names")) key = entity_ == "associations" ? "accounts" : entity_;
    if (abbreviates(key, "format")) return dialect::collect(format_)(value);
    if (abbreviates(key, "users")) return selection_.add_users()(value);
    if (abbreviates(key, "accounts")) return dialect::collect(selection_.accounts)(value);
    if (abbreviates(key, "clusters")) return dialect::collect(selection_.clusters)(value);
    if (abbreviates(key, "qos")) return dialect::collect(selection_.qualities)(value);
    return fail({.cause = fmt::format("Unknown condition: {}", word)});
  }

  Result<std::vector<Association>> rows_of(Connection& connection) const {
    if (entity_ == "qos") return qualities_of(connection, selection_);
    if (entity_ == "clusters") return std::vector<Association>{{.cluster = connection.name}};
    auto rows = associations_of(connection, selection_);
    if (!rows) return rows;
    for (Association& row : *rows) row.is_indented = as_tree_;
    const auto is_wanted = [&](const std::string& qos) {
      return schedule::is_listed(qos, selection_.qualities);
    };
    std::erase_if(*rows, [&](A row) {
      return !is_wanted("normal") && std::ranges::none_of(row.qualities, is_wanted);
    });
    const bool is_detailed = with_associations_ || entity_ == "associations";
    std::set<UserId> seen;
    std::erase_if(*rows, [&](A row) {
      if (entity_ == "users" && !is_detailed) return !row.user || !seen.insert(*row.user).second;
      if (row.account.empty()) return true;
      return row.user ? !is_detailed : entity_ == "users" || !selection_.users.empty();
    });
    return rows;
  }

  std::string usual_format() const {
    const std::string limits =
        ",Partition,Share,Priority,MaxJobs,MaxNodes,MaxCPUs,MaxSubmit,MaxWall,MaxCPUMins,QOS,"
        "DefaultQOS";
    if (entity_ == "users")
      return "User,DefaultAccount,Admin" + (with_associations_ ? ",Cluster,Account" + limits : "");
    if (entity_ == "accounts")
      return "Account,Descr,Org" + (with_associations_ ? ",Cluster,User" + limits : "");
    if (entity_ == "clusters") return "Cluster,ControlHost,Share,QOS";
    if (entity_ == "qos") return "Name,Priority,Flags,GrpTRES,MaxTRES,MaxWall,MaxTRESPU,MaxJobsPU";
    return "Cluster,Account,User,Partition,Share,Priority,GrpJobs,GrpTRES,GrpSubmit,GrpWall,"
           "GrpTRESMins,MaxJobs,MaxTRES,MaxTRESPerNode,MaxSubmit,MaxWall,MaxTRESMins,QOS,"
           "DefaultQOS,"
           "GrpTRESRunMins";
  }

  ReportFormat report_;
  Selection selection_;
  Strings format_;
  std::string_view entity_;
  bool with_associations_ = false;
  bool as_tree_ = false;
};

Result<void> list_shares(const command::Shim& shim, const Strings& arguments) {
  using dialect::collect, dialect::set_flag;
  ReportFormat report;
  Selection selection;
  Strings format;
  bool all_users = false;
  bool only_users = false;
  bool is_long = false;
  dialect::Flags flags{{"a all", set_flag(all_users)},
                       {"U Users", set_flag(only_users)},
                       {"l long", set_flag(is_long)},
                       {"u users=", selection.add_users()},
                       {"A accounts=", collect(selection.accounts)},
                       {"M clusters cluster=", collect(selection.clusters)},
                       {"o format=", collect(format)},
                       {"m partition", nullptr, "shares do not differ by partition"}};
  report.add_flags(flags);
  if (auto read = shim.read_only_flags(flags, arguments); !read) return read;
  if (!all_users && selection.users.empty()) selection.users.insert(UserId{geteuid()});
  auto connection = Connection::open(shim, selection.clusters);
  if (!connection) return fail(connection.error());
  auto rows = associations_of(*connection, selection);
  if (!rows) return fail(rows.error());
  std::erase_if(*rows, [&](A row) { return only_users && !row.user; });
  for (Association& row : *rows) row.depth = only_users ? 0 : row.depth;
  return print(report, share_fields(), format,
               is_long ? "Account,User,RawShares,NormShares,RawUsage,NormUsage,EffectvUsage,"
                         "FairShare,LevelFS,GrpTRESMins,TRESRunMins"
                       : "Account,User,RawShares,NormShares,RawUsage,EffectvUsage,FairShare",
               *rows);
}

}  // namespace

int sacctmgr(const Strings& arguments) {
  const command::Shim shim("sacctmgr",
                           "[OPTIONS] list ENTITY [CONDITION=VALUE...] [format=FIELDS]");
  const auto done = Sacctmgr().run(shim, arguments);
  return done ? 0 : shim.fail(done.error());
}

int sshare(const Strings& arguments) {
  const command::Shim shim("sshare", "[OPTIONS]");
  const auto done = list_shares(shim, arguments);
  return done ? 0 : shim.fail(done.error());
}

}  // namespace muster::slurm

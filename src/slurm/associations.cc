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
};
using A = const Association&;

std::string fraction(double value) { return fmt::format("{:.6f}", value); }

const Fields<Association>& manager_fields() {
  static const Fields<Association> kFields{
      {{"Account", "acct"}, [](A a) { return a.account; }},
      {{"User"}, [](A a) { return a.user ? client::name_of(*a.user) : ""; }},
      {{"Def Acct", "defaultaccount"}, ""},
      {{"Admin", "adminlevel", 9},
       [](A a) { return a.user == UserId{0} ? "Administrator" : "None"; }},
      {{"Cluster"}, [](A a) { return a.cluster; }},
      {{"ControlHost", "", 15}, [](A a) { return a.cluster; }},
      {{"Descr", "description", 20}, [](A a) { return a.account; }},
      {{"Org", "organization", 20}, [](A a) { return a.account; }},
      {{"Share", "shares fairshare", 9}, [](A a) { return fmt::format("{:g}", a.raw_share); }},
      {{"QOS", "qoslevel", 20}, "normal"},
      {{"Def QOS", "defaultqos", 9}, ""},
      {{"Name"}, "normal"},
      {{"Partition"}, ""},
      {{"Priority"}, ""},
      {{"Flags", "", 20}, ""},
      {{"GrpJobs", "", 7}, ""},
      {{"GrpTRES", "", 13}, ""},
      {{"GrpSubmit", "grpsubmitjobs", 9}, ""},
      {{"GrpWall", "", 11}, ""},
      {{"GrpTRESMins", "", 13}, ""},
      {{"GrpTRESRunMins", "", 13}, ""},
      {{"MaxJobs", "", 7}, ""},
      {{"MaxJobsPU", "maxjobsperuser", 9}, ""},
      {{"MaxNodes", "", 8}, ""},
      {{"MaxCPUs", "", 8}, ""},
      {{"MaxCPUMins", "", 11}, ""},
      {{"MaxSubmit", "maxsubmitjobs", 9}, ""},
      {{"MaxSubmitPU", "maxsubmitjobsperuser", 11}, ""},
      {{"MaxTRES", "maxtresperjob", 13}, ""},
      {{"MaxTRESPU", "maxtresperuser", 13}, ""},
      {{"MaxTRESPerNode", "", 14}, ""},
      {{"MaxTRESMins", "", 13}, ""},
      {{"MaxWall", "maxwalldurationperjob", 11}, ""},
  };
  return kFields;
}

const Fields<Association>& share_fields() {
  static const Fields<Association> kFields{
      {{"Account", "", -20}, [](A a) { return std::string(a.depth, ' ') + a.account; }},
      {{"User"}, [](A a) { return a.user ? client::name_of(*a.user) : ""; }},
      {{"RawShares"}, [](A a) { return fmt::format("{:g}", a.raw_share); }},
      {{"NormShares", "", 11}, [](A a) { return fraction(a.share); }},
      {{"RawUsage", "", 11}, [](A a) { return a.cpu_seconds; }},
      {{"NormUsage", "", 11}, [](A a) { return fraction(a.usage); }},
      {{"EffectvUsage", "", 13}, [](A a) { return fraction(a.usage); }},
      {{"FairShare"}, [](A a) { return fraction(a.factor); }},
      {{"LevelFS"}, [](A a) { return fraction(a.share / a.usage); }},
      {{"Cluster"}, [](A a) { return a.cluster; }},
      {{"Partition", "", 12}, ""},
      {{"GrpTRESMins", "", 30}, ""},
      {{"GrpTRESRaw", "", 30}, ""},
      {{"TRESRunMins", "", 30}, ""},
  };
  return kFields;
}

/// Each account's own row, and then those of its users.
Result<std::vector<Association>> associations_of(Connection& connection,
                                                 const Selection& selection) {
  const auto report = connection.cluster.exists() ? connection.cluster.call(protocol::ReportUsage{})
                                                  : protocol::UsageReport{};
  if (!report) return fail(report.error());
  std::vector<Association> rows;
  for (const schedule::ShareUsage& one : report->shares) {
    if ((one.user && !selection.users.empty() && !selection.users.contains(*one.user)) ||
        !schedule::is_listed(one.group, selection.accounts)) {
      continue;
    }
    rows.push_back({one.group, one.user, std::llround(one.cpu_hours * 3600), one.share,
                    one.share_fraction, one.usage_fraction, one.factor, connection.name});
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
    const Strings& qualities = selection_.qualities;
    if (!qualities.empty() && std::ranges::count(qualities, "normal") == 0) return {};
    if (entity_ == "clusters" || entity_ == "qos")
      return std::vector<Association>{{.cluster = connection.name}};
    auto rows = associations_of(connection, selection_);
    if (!rows) return rows;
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
  const auto operands = shim.read(flags, arguments);
  if (!operands) return fail(operands.error());
  if (!operands->empty()) return fail({.cause = "Unrecognized option: " + operands->front()});
  if (!all_users && selection.users.empty()) selection.users.insert(UserId{geteuid()});
  auto connection = Connection::open(shim, selection.clusters);
  if (!connection) return fail(connection.error());
  auto rows = associations_of(*connection, selection);
  if (!rows) return fail(rows.error());
  std::erase_if(*rows, [&](A row) { return only_users && !row.user; });
  for (Association& row : *rows) row.depth = row.user && !only_users ? 1 : 0;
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

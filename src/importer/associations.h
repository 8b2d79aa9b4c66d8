#pragma once

#include <map>
#include <set>

#include "importer/audit.h"

namespace muster::importer {

inline constexpr std::string_view kRootAccount = "root";

/// A user's right to charge an account, perhaps in one partition only.
struct Association {
  std::string user;
  std::string partition;
  Record record;
  std::set<std::string> qualities;  ///< The QOS that it may use.
};

struct Account {
  std::string name;
  std::string parent;  ///< Empty for root.
  Record record;
  std::set<std::string> qualities;
  std::vector<Association> users;
  bool has_subaccounts = false;
};

/// What slurmdbd knows. Its names of accounts and QOS are in lower case.
struct Associations {
  std::vector<Account> accounts;  ///< Root is first, and each comes after its parent.
  std::map<std::string, Record> qualities;

  const Account* account(std::string_view name) const;

  /// The account, its parent, and so on up to root.
  std::vector<const Account*> lineage(const Account& account) const;
};

/// Reads what `sacctmgr dump` wrote. In recent releases of Slurm, that has the QOS too.
void read_dump(const std::string& path, std::string_view saved, Associations& into, Audit& audit);

/// Reads what `sacctmgr --parsable2 list qos` printed.
void read_qos_list(const std::string& path, std::string_view saved, Associations& into,
                   Audit& audit);

}  // namespace muster::importer

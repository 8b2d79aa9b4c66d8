#pragma once

#include <map>

#include "importer/associations.h"
#include "importer/convert.h"
#include "importer/toml_text.h"

/// The steps of a conversion. Each adds its tables to the file, and `convert` runs them in order.
namespace muster::importer {

/// A node's GPUs and named resources.
struct Gres {
  Strings gpu_types;  ///< One for each GPU, in the order of the devices. Any may be empty.
  std::map<std::string, std::uint64_t> named;
  friend auto operator<=>(const Gres&, const Gres&) = default;
};

struct Site {
  Audit audit;
  SlurmConf conf;
  std::vector<Record> gres_lines;
  std::vector<Record> switch_lines;
  Associations associations;

  /// What AccountingStorageEnforce turns on.
  bool enforces_associations = false;
  bool enforces_limits = false;
  bool enforces_qos = false;

  // What the steps so far have written.
  TomlText toml;
  std::map<std::string, Strings> features;  ///< Of each node.
  std::set<std::string> future_nodes;
  std::set<std::string> resources;  ///< The names of the nodes' resources, other than GPUs.
  std::map<std::string, std::uint64_t> licences;
  Strings queues;
  bool has_background_queue = false;
  std::vector<const Record*> partitions;      ///< That of each queue.
  std::map<std::string, int> qos_priorities;  ///< Of each QOS, from 0 up.
  Marks marks;

  bool has_accounts() const { return !associations.accounts.empty(); }
};

/// Joins a node's Gres= with its lines of gres.conf.
Gres gres_of(const Record& node, const std::vector<const Record*>& lines, Site& site);

void write_nodes(Site& site);
void write_switches(Site& site);

/// Fills in `qos_priorities`, which queues must know, as their own priorities go before those.
void rank_qualities(Site& site);

void write_queues(Site& site);
void write_groups(Site& site);
void write_qualities(Site& site);

/// The limits of accounts and users, and what keeps out those who have no association.
void write_association_limits(Site& site);

/// The QOS of an account's jobs that name none.
std::string default_qos_of(const Account& account, const Site& site);

}  // namespace muster::importer

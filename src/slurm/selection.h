#pragma once

#include <set>

#include "client/listing.h"
#include "command/shim.h"

/// Which jobs a command of Slurm's is about.
namespace muster::slurm {

/// "7", "7_2", "7_[1-3,9]", "7.0" or "7_2.batch".
struct JobPattern {
  JobId id{};
  std::vector<std::uint32_t> indices;  ///< Rising. Empty for all.
  std::string step;

  bool matches(const model::Job& job) const;
};

/// Reads a list with commas.
Result<std::vector<JobPattern>> parse_job_patterns(std::string_view list);

/// The cluster, and what it says of itself.
struct Connection {
  client::Client cluster;
  protocol::Description description;
  std::string name;

  /// Starts a personal cluster only if it `must_exist`. Each of `names` must be its own, or "all".
  static Result<Connection> open(const command::Shim& shim, const Strings& names,
                                 bool must_exist = false);

  /// Elements that the pattern names by their indices come unfolded.
  Result<client::Entries> jobs(const JobPattern& pattern, protocol::ListJobs query = {});
};

/// A job, or those elements of an array that have not started.
struct Listed {
  const protocol::JobView* view = nullptr;
  std::vector<std::uint32_t> indices;  ///< Empty unless it is folded.

  /// "7", "7_2" or "7_[3-9%2]".
  std::string id() const;
  std::string index() const;
  JobId raw_id() const { return indices.empty() ? view->job.id : view->job.name.id; }
};

/// An empty part lets every job through.
struct Selection {
  std::vector<JobPattern> jobs;
  std::set<UserId> users;
  std::set<std::string_view> states;
  Strings accounts;
  Strings names;
  Strings partitions;
  Strings qualities;
  Strings nodes;
  Strings clusters;
  std::function<bool(const model::Job&)> is_wanted;  ///< What the controller cannot choose by.
  bool unfolds = false;

  dialect::Flag::Apply add_jobs();
  dialect::Flag::Apply add_users();
  dialect::Flag::Apply add_self();
  dialect::Flag::Apply add_states();
  dialect::Flag::Apply add_nodes();

  /// In order of id. `query` says which states, how far back and in what detail.
  Result<void> for_each_entry(Connection& connection, protocol::ListJobs query,
                              const client::VisitJob& visit) const;

  /// The same, as Slurm lists them: an array's waiting elements are one, unless it `unfolds` or
  /// names them by their indices. Each is valid only during its visit.
  Result<void> for_each_listed(Connection& connection, protocol::ListJobs query,
                               const std::function<void(const Listed&)>& visit) const;

  Result<client::Entries> find(Connection& connection, protocol::ListJobs query) const;

  /// Whether the patterns that match `job` also select this step of it.
  bool has_step(const model::Job& job, std::string_view step) const;
};

}  // namespace muster::slurm

#pragma once

#include <set>

#include "cli/shim/shim.h"

/// Which jobs a command of Slurm's is about.
namespace muster::cli::slurm {

/// "7", "7_2", "7_[1-3,9]", "7.0" or "7_2.batch".
struct JobPattern {
  JobId id{};
  std::vector<std::uint32_t> indices;  ///< Rising. Empty for all.
  std::string step;

  bool matches(const store::JobRecord& job) const;
};

/// Reads a list with commas.
Result<std::vector<JobPattern>> parse_job_patterns(std::string_view list);

/// The cluster, and what it says of itself.
struct Site {
  client::Client cluster;
  client::Description description;
  std::string name;

  /// Starts a personal cluster only if it `must_exist`. Each of `names` must be its own, or "all".
  static Result<Site> open(const Shim& shim, const Strings& names, bool must_exist = false);

  Result<std::vector<client::JobView>> jobs(const JobPattern& pattern);
};

/// An empty part lets every job through.
struct Selection {
  std::vector<JobPattern> jobs;
  std::set<store::UserId> users;
  std::set<std::string_view> states;
  Strings accounts;
  Strings names;
  Strings partitions;
  Strings qualities;
  Strings nodes;
  Strings clusters;

  request::Flag::Apply add_jobs();
  request::Flag::Apply add_users();
  request::Flag::Apply add_self();
  request::Flag::Apply add_states();
  request::Flag::Apply add_nodes();

  /// In order of id, whatever their states. Unless jobs are named, it leaves out those that ended
  /// before `since`.
  Result<std::vector<client::JobView>> find(Site& site, Instant since) const;

  /// Whether the patterns that match `job` leave room for this step of it.
  bool has_step(const store::JobRecord& job, std::string_view step) const;
};

/// A job, or those elements of an array that have not started.
struct Listed {
  const client::JobView* view = nullptr;
  std::vector<std::uint32_t> indices;  ///< Empty unless it is folded.

  /// "7", "7_2" or "7_[3-9%2]".
  std::string id() const;
  std::string index() const;
  JobId raw_id() const { return indices.empty() ? view->job.id : view->job.name.id; }
};

/// Elements that `selection` names by their indices stay apart.
std::vector<Listed> fold_arrays(const std::vector<client::JobView>& views,
                                const Selection& selection, bool unfolds = false);

}  // namespace muster::cli::slurm

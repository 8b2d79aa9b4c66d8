#include <fmt/core.h>
#include <unistd.h>

#include "base/host_list.h"
#include "cli/cluster/commands.h"
#include "cli/cluster/json_keys.h"
#include "cli/cluster/session.h"
#include "cli/cluster/table.h"
#include "os/self.h"
#include "os/users.h"
#include "request/job_text.h"

namespace muster::cli {
namespace {

using client::JobView;

Result<store::UserId> parse_user(std::string_view text) {
  if (const auto user = os::find_user(std::string(text))) return store::UserId{user->uid};
  if (const auto uid = parse_integer<uid_t>(text)) return store::UserId{*uid};
  return fail({.cause = fmt::format("there is no user '{}'", text)});
}

/// Gives the elements of an array that wait for the same reason one row.
class JobTable {
 public:
  explicit JobTable(bool with_usage) : with_usage_(with_usage), table_(headings()) {}
  ~JobTable() { flush(); }

  void add(JobView& view) {
    const bool joins = held_back_ && view.job.state == store::JobState::kPending &&
                       view.job.name.id == held_back_->job.name.id &&
                       view.reason == held_back_->reason;
    if (!joins) flush();
    if (view.job.state != store::JobState::kPending || !view.job.name.index) {
      return add_row(format_job_name(view.job.name), view);
    }
    indices_.push_back(*view.job.name.index);
    if (!joins) held_back_ = std::move(view);
  }

 private:
  Strings headings() const {
    Strings all{"ID", "NAME", "USER", "QUEUE", "STATE", "TIME", "NODES"};
    if (with_usage_) all.insert(all.end(), {"EXIT", "CPU-TIME", "EFFICIENCY", "PEAK-MEMORY"});
    all.emplace_back("REASON");
    return all;
  }

  void flush() {
    if (!held_back_) return;
    const request::JobName& name = held_back_->job.name;
    add_row(indices_.size() == 1 ? format_job_name(name)
                                 : fmt::format("{}_[{}]", number(name.id), fold_numbers(indices_)),
            *held_back_);
    held_back_.reset();
    indices_.clear();
  }

  void add_row(std::string id, const JobView& view) {
    const store::JobRecord& job = view.job;
    Strings cells{std::move(id),
                  job.request.name,
                  name_of(job.user),
                  job.request.queue,
                  std::string(label(job.state)),
                  job.started ? format_clock(elapsed(job, now_)) : "",
                  job.seats.size() == 1 ? job.seats[0].node : fold_hosts(nodes_of(job))};
    if (with_usage_ && job.status && is_over(job.state)) {
      cells.insert(cells.end(),
                   {std::to_string(job.status->shell_code()), format_clock(job.usage.cpu_time),
                    fmt::format("{:.0f}%", 100 * efficiency(job).value_or(0)),
                    format_bytes(job.usage.peak_memory_bytes)});
    } else if (with_usage_) {
      cells.resize(cells.size() + 4);
    }
    cells.push_back(view.reason);
    table_.add(std::move(cells));
  }

  bool with_usage_;
  Instant now_ = os::now();
  Table table_;
  std::optional<JobView> held_back_;
  std::vector<std::uint32_t> indices_;
};

int show_script(client::Client& cluster, const client::JobNames& names) {
  if (names.size() != 1) return complain({.cause = "--script takes one job"});
  const auto payload = cluster.ask<request::Payload>(client::ShowScript{names.front()});
  if (!payload) return give_up(cluster, payload.error());
  return os::write_all(STDOUT_FILENO, payload->script) ? 0 : 1;
}

/// Prints nothing unless the cluster has answered, so that a failure never reads as an empty queue.
template <class Listing, class Add>
int list(client::Client& cluster, const client::ListJobs& query, Add add, auto... settings) {
  std::optional<Listing> listing;
  const auto visit = [&](JobView& view) {
    add(listing ? *listing : listing.emplace(settings...), view);
  };
  const auto listed = cluster.exists() ? cluster.for_each_job(query, visit) : Result<void>();
  if (listed && !listing) listing.emplace(settings...);
  return listed ? 0 : give_up(cluster, listed.error());
}

}  // namespace

int jobs(const Strings& arguments) {
  client::ListJobs query;
  bool as_json = false;
  bool is_mine = false;
  bool shows_script = false;
  const auto operands = parse_options(
      {.command = "muster jobs",
       .usage = "[OPTIONS] [JOB...]",
       .about = "Lists the jobs that wait or run, or those named, with the reason for each state.",
       .options = {{"all", 'a', "", "with those that have ended, and what they used",
                    set_flag(query.with_history)},
                   {"last", 0, "N", "the same, among the latest N only",
                    set_count(query.last, 1, UINT32_MAX)},
                   {"user", 'u', "USER", "only this user's", set_parsed(query.user, parse_user)},
                   {"me", 0, "", "only yours", set_flag(is_mine)},
                   {"json", 0, "", "print JSON", set_flag(as_json)},
                   {"script", 0, "", "print the script of one of your jobs",
                    set_flag(shows_script)}},
       .examples = "muster jobs --me\nmuster jobs --last 20"},
      arguments);
  const auto names =
      operands && operands->empty() ? client::JobNames{} : operands.and_then(parse_job_names);
  if (!names) return complain(names.error());
  auto cluster = open_cluster_for(*names);
  if (!cluster) return complain(cluster.error(), kRefused);
  if (shows_script) return show_script(*cluster, *names);

  query.jobs = *names;
  query.with_history = query.with_history || query.last || !names->empty();
  if (is_mine) query.user = store::UserId{geteuid()};
  if (as_json) {
    return list<JsonList>(*cluster, query, [now = os::now()](JsonList& all, JobView& view) {
      all.add(to_json(view, now));
    });
  }
  return list<JobTable>(
      *cluster, query, [](JobTable& table, JobView& view) { table.add(view); }, query.with_history);
}

}  // namespace muster::cli

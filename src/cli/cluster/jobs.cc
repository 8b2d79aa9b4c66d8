#include <fmt/core.h>
#include <unistd.h>

#include "base/host_list.h"
#include "cli/cluster/commands.h"
#include "cli/cluster/table.h"
#include "client/json.h"
#include "command/session.h"
#include "model/spec_text.h"
#include "os/self.h"
#include "os/users.h"

namespace muster::cli {
namespace {

using protocol::JobView;

Result<UserId> parse_user(std::string_view text) {
  if (const auto user = os::find_user(std::string(text))) return UserId{user->uid};
  if (const auto uid = parse_integer<uid_t>(text)) return UserId{*uid};
  return fail({.cause = fmt::format("there is no user '{}'", text)});
}

/// Gives the elements of an array that wait for the same reason one row.
class JobTable {
 public:
  explicit JobTable(bool with_usage) : with_usage_(with_usage), table_(headings()) {}
  ~JobTable() { flush(); }

  void add(JobView& view) {
    const bool joins = held_back_ && view.job.state == model::JobState::kPending &&
                       view.job.name.id == held_back_->job.name.id &&
                       view.reason == held_back_->reason;
    if (!joins) flush();
    if (view.job.state != model::JobState::kPending || !view.job.name.index) {
      if (view.elements.empty()) return add_row(format_job_name(view.job.name), view);
      return client::for_each_element(view, [this](JobView& element) { add(element); });
    }
    std::ranges::copy(client::indices_of(view), std::back_inserter(indices_));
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
    const model::JobName& name = held_back_->job.name;
    add_row(indices_.size() == 1 ? format_job_name(name)
                                 : fmt::format("{}_[{}]", number(name.id), fold_numbers(indices_)),
            *held_back_);
    held_back_.reset();
    indices_.clear();
  }

  void add_row(std::string id, const JobView& view) {
    const model::Job& job = view.job;
    const model::Attempt& attempt = job.attempt();
    Strings cells{std::move(id),
                  job.spec().name,
                  client::name_of(job.user),
                  job.spec().queue,
                  std::string(label(as_shown(job.state))),
                  attempt.started ? format_clock(elapsed(attempt, now_)) : "",
                  attempt.allocation.size() == 1 ? attempt.allocation[0].node
                                                 : fold_hosts(nodes_of(attempt))};
    if (with_usage_ && is_measured(attempt)) {
      const bool has_exited = attempt.status && is_over(job.state);
      cells.insert(cells.end(), {has_exited ? std::to_string(attempt.status->shell_code()) : "",
                                 format_clock(attempt.usage.cpu_time),
                                 fmt::format("{:.0f}%", 100 * efficiency(attempt).value_or(0)),
                                 format_bytes(attempt.usage.peak_memory_bytes)});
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

int show_script(client::Client& cluster, const model::JobNames& names) {
  if (names.size() != 1) return command::complain({.cause = "--script takes one job"});
  const auto script = cluster.call(protocol::ShowScript{names.front()});
  if (!script) return command::give_up(cluster, script.error());
  return os::write_all(STDOUT_FILENO, script->text) ? 0 : 1;
}

/// Prints nothing unless the cluster has answered, so that a failure never reads as an empty queue.
template <class Listing, class Add>
int list(client::Client& cluster, const protocol::ListJobs& query, Add add, auto... settings) {
  std::optional<Listing> listing;
  const auto visit = [&](JobView& view) {
    add(listing ? *listing : listing.emplace(settings...), view);
  };
  const auto listed = client::for_each_entry(cluster, query, visit);
  if (listed && !listing) listing.emplace(settings...);
  return listed ? 0 : command::give_up(cluster, listed.error());
}

}  // namespace

int jobs(const Strings& arguments) {
  protocol::ListJobs query;
  std::optional<UserId> user;
  bool with_history = false;
  bool as_json = false;
  bool is_mine = false;
  bool shows_script = false;
  const auto operands = command::parse_options(
      {.command = "muster jobs",
       .usage = "[OPTIONS] [JOB...]",
       .about = "Lists the jobs that wait or run, or those named, with the reason for each state.",
       .options = {{"all", 'a', "", "with those that have ended, and what they used",
                    command::set_flag(with_history)},
                   {"last", 0, "N", "the same, among the latest N only",
                    command::set_count(query.last, 1, UINT32_MAX)},
                   {"user", 'u', "USER", "only this user's", command::set_parsed(user, parse_user)},
                   {"me", 0, "", "only yours", command::set_flag(is_mine)},
                   {"json", 0, "", "print JSON", command::set_flag(as_json)},
                   {"script", 0, "", "print the script of one of your jobs",
                    command::set_flag(shows_script)}},
       .examples = "muster jobs --me\nmuster jobs --last 20"},
      arguments);
  const auto names = operands && operands->empty() ? model::JobNames{}
                                                   : operands.and_then(command::parse_job_names);
  if (!names) return command::complain(names.error());
  auto cluster = command::open_cluster_for(*names);
  if (!cluster) return command::complain(cluster.error(), command::kRefused);
  if (shows_script) return show_script(*cluster, *names);

  query.jobs = *names;
  with_history = with_history || query.last || !names->empty();
  if (with_history) query.ended_since = Instant{};
  if (is_mine) user = UserId{geteuid()};
  if (user) query.filter.users = {*user};
  if (as_json) {
    return list<JsonList>(*cluster, query, [now = os::now()](JsonList& all, JobView& entry) {
      client::for_each_element(entry,
                               [&](const JobView& job) { all.add(client::to_json(job, now)); });
    });
  }
  query.without_lists = true;
  return list<JobTable>(
      *cluster, query, [](JobTable& table, JobView& view) { table.add(view); }, with_history);
}

}  // namespace muster::cli

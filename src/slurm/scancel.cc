#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "model/spec_text.h"
#include "slurm/commands.h"
#include "slurm/selection.h"
#include "slurm/spelling.h"
#include "slurm/steps/tasks.h"

namespace muster::slurm {
namespace {

using model::SignalTarget;

constexpr std::size_t kJobsInCall = 5000;

bool is_confirmed(const model::Job& job, const std::string& step) {
  fmt::print("Cancel {}_id={}{}{} name={} partition={} [y/n]? ", step.empty() ? "job" : "step",
             format_job_name(job.name), step.empty() ? "" : ".", step, printable(job.spec().name),
             job.spec().queue);
  std::fflush(stdout);
  std::array<char, 256> answer{};
  return std::fgets(answer.data(), answer.size(), stdin) != nullptr &&
         lower_case(answer.data()).starts_with('y');
}

class Scancel {
 public:
  int run(const Strings& arguments) {
    if (const auto read = read_line(arguments); !read) return shim_.fail(read.error());
    auto connection = Connection::open(shim_, selection_.clusters);
    if (!connection) return shim_.fail(connection.error());
    const std::vector<JobPattern> patterns = std::exchange(selection_.jobs, {});
    if (patterns.empty()) {
      if (geteuid() != 0 && selection_.users.empty()) selection_.users = {UserId{geteuid()}};
      act(*connection, "", "the chosen jobs");
    }
    for (const JobPattern& pattern : patterns) {
      selection_.jobs = {pattern};
      act(*connection, pattern.step, fmt::format("job id {}", number(pattern.id)));
      if (connection->cluster.was_unanswered()) break;
    }
    return exit_code_;
  }

 private:
  Result<void> read_line(const Strings& arguments) {
    using dialect::collect, dialect::then, dialect::set_flag;
    Selection& s = selection_;
    const auto operands = shim_.read(
        {{"s signal=", dialect::store(signal_, model::parse_signal)},
         {"b batch", then([this](auto) { target_ = SignalTarget::kScript; })},
         {"f full", then([this](auto) { target_ = SignalTarget::kEveryProcess; })},
         {"u user=", s.add_users()},
         {"me", s.add_self()},
         {"t state=", s.add_states()},
         {"n name jobname=", collect(s.names)},
         {"p partition=", collect(s.partitions)},
         {"A account=", collect(s.accounts)},
         {"q qos=", collect(s.qualities)},
         {"w nodelist=", s.add_nodes()},
         {"M clusters cluster=", collect(s.clusters)},
         {"i interactive", set_flag(asks_)},
         {"Q quiet", set_flag(is_quiet_)},
         {"v verbose", set_flag(is_verbose_)},
         {"ctld H hurry"},
         {"R reservation wckey sibling=", dialect::refuse("choose jobs by id, name or account")}},
        arguments);
    if (!operands) return fail(operands.error());
    if (auto added = s.add_jobs()(join(*operands, ",")); !added) return added;
    if (s.jobs.empty() && s.users.empty() && s.states.empty() && s.names.empty() &&
        s.partitions.empty() && s.accounts.empty() && s.qualities.empty() && s.nodes.empty()) {
      return fail({.cause = "No job identification provided"});
    }
    return {};
  }

  /// SIGKILL for the steps is the same as no signal.
  bool cancels() const {
    return !signal_ || (signal_ == SIGKILL && target_ == SignalTarget::kSteps);
  }

  void act(Connection& connection, const std::string& step, const std::string& subject) {
    const auto count =
        selection_.find(connection, {.with_steps = !step.empty(), .without_lists = true})
            .and_then([&](const auto& views) { return act_on(connection.cluster, views, step); });
    const auto complain = [&](const std::string& why) {
      return shim_.fail({.cause = fmt::format("Kill job error on {}: {}", subject, why)});
    };
    if (!count) {
      exit_code_ = complain(count.error().text());
    } else if (*count == 0 && selection_.jobs.empty() && is_verbose_) {
      shim_.fail({.cause = "No active jobs match ALL job filters"});
    } else if (*count == 0 && !selection_.jobs.empty() && !is_quiet_ && !asks_) {
      // A job that is over is as good as cancelled, but it cannot take a signal.
      const bool has_failed = !cancels() || !step.empty();
      if (has_failed || is_verbose_) complain("Invalid job id specified");
      if (has_failed) exit_code_ = 1;
    }
  }

  Result<std::size_t> act_on(client::Client& cluster, const std::vector<protocol::JobView>& views,
                             const std::string& step) const {
    const bool is_of_script = step == "batch";
    const bool cancels_job = cancels() && (step.empty() || is_of_script);
    const int signal = signal_.value_or(SIGKILL);
    model::JobNames names;
    Result<std::size_t> steps = 0;
    const auto choose = [&](const protocol::JobView& view) {
      const model::Job& job = view.job;
      if (!steps || (asks_ && !is_confirmed(job, step))) return;
      if (is_verbose_) {
        shim_.say(fmt::format("{} job {}",
                              cancels() ? "Terminating" : fmt::format("Signal {} to", signal),
                              format_job_name(job.name)));
      }
      if (step.empty() || is_of_script) return names.push_back({job.id});
      steps = signal_step(cluster, job, step, signal).map([&](std::size_t more) {
        return *steps + more;
      });
    };
    for (const protocol::JobView& view : views) {
      const model::Job& job = view.job;
      const auto& states = selection_.states;
      if (!is_over(job.state) &&
          (cancels_job || as_shown(job.state) == model::JobState::kRunning) &&
          (states.empty() || states.contains("ALL") || states.contains(state_of(job).name))) {
        client::for_each_element(view, choose);
      }
    }
    if (!steps) return steps;
    // From the back, so that cancelling does not first start each next job.
    std::ranges::reverse(names);
    for (std::span rest(names); !rest.empty();) {
      const auto some = rest.first(std::min(rest.size(), kJobsInCall));
      rest = rest.subspan(some.size());
      const model::JobNames jobs(some.begin(), some.end());
      const auto done = cancels_job
                            ? cluster.call(protocol::CancelJobs{jobs})
                            : cluster.call(protocol::SignalJobs{
                                  jobs, signal, is_of_script ? SignalTarget::kScript : target_});
      if (!done) return fail(done.error());
    }
    return *steps + names.size();
  }

  const command::Shim shim_{"scancel", "[OPTIONS] [JOB[_INDEX][.STEP]...]"};
  Selection selection_;
  std::optional<int> signal_;
  SignalTarget target_ = SignalTarget::kSteps;
  bool asks_ = false;
  bool is_quiet_ = false;
  bool is_verbose_ = false;
  int exit_code_ = 0;
};

}  // namespace

int scancel(const Strings& arguments) { return Scancel().run(arguments); }

}  // namespace muster::slurm

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "cli/slurm/commands.h"
#include "cli/slurm/selection.h"
#include "cli/slurm/spelling.h"
#include "cli/slurm/tasks.h"
#include "request/job_text.h"

namespace muster::cli::slurm {
namespace {

using client::Act;
using request::Audience;

constexpr std::size_t kJobsInCall = 5000;

bool is_confirmed(const store::JobRecord& job) {
  fmt::print("Cancel job_id={} name={} partition={} [y/n]? ", format_job_name(job.name),
             printable(job.request.name), job.request.queue);
  std::fflush(stdout);
  std::array<char, 256> answer{};
  return std::fgets(answer.data(), answer.size(), stdin) != nullptr &&
         lower_case(answer.data()).starts_with('y');
}

class Scancel {
 public:
  int run(const Strings& arguments) {
    if (const auto read = read_line(arguments); !read) return shim_.fail(read.error());
    auto site = Site::open(shim_, selection_.clusters);
    if (!site) return shim_.fail(site.error());
    const std::vector<JobPattern> patterns = std::exchange(selection_.jobs, {});
    if (patterns.empty()) {
      if (geteuid() != 0 && selection_.users.empty()) selection_.users = {store::UserId{geteuid()}};
      act(*site, "", "the chosen jobs");
    }
    for (const JobPattern& pattern : patterns) {
      selection_.jobs = {pattern};
      act(*site, pattern.step, fmt::format("job id {}", number(pattern.id)));
      if (site->cluster.was_unanswered()) break;
    }
    return exit_code_;
  }

 private:
  Result<void> read_line(const Strings& arguments) {
    using request::collect, request::then, request::turn;
    Selection& s = selection_;
    const auto operands = shim_.read(
        {{"s signal=", request::store(signal_, request::parse_signal)},
         {"b batch", then([this](auto) { audience_ = Audience::kScript; })},
         {"f full", then([this](auto) { audience_ = Audience::kEveryProcess; })},
         {"u user=", s.add_users()},
         {"me", s.add_self()},
         {"t state=", s.add_states()},
         {"n name jobname=", collect(s.names)},
         {"p partition=", collect(s.partitions)},
         {"A account=", collect(s.accounts)},
         {"q qos=", collect(s.qualities)},
         {"w nodelist=", s.add_nodes()},
         {"M clusters cluster=", collect(s.clusters)},
         {"i interactive", turn(asks_)},
         {"Q quiet", turn(is_quiet_)},
         {"v verbose", turn(is_verbose_)},
         {"ctld H hurry"},
         {"R reservation wckey sibling=", request::refuse("choose jobs by id, name or account")}},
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
  bool cancels() const { return !signal_ || (signal_ == SIGKILL && audience_ == Audience::kSteps); }

  void act(Site& site, const std::string& step, const std::string& subject) {
    const auto count = selection_.find(site, kNever).and_then([&](const auto& views) {
      return act_on(site.cluster, views, step);
    });
    const auto complain = [&](const std::string& why) {
      return shim_.fail({.cause = fmt::format("Kill job error on {}: {}", subject, why)});
    };
    if (!count) {
      exit_code_ = complain(count.error().text());
    } else if (*count == 0 && !selection_.jobs.empty() && !is_quiet_ && !asks_) {
      // A job that is over is as good as cancelled, but it cannot take a signal.
      const bool has_failed = !cancels() || !step.empty();
      if (has_failed || is_verbose_) complain("Invalid job id specified");
      if (has_failed) exit_code_ = 1;
    }
  }

  Result<std::size_t> act_on(client::Client& cluster, const std::vector<client::JobView>& views,
                             const std::string& step) const {
    const bool is_of_script = step == "batch";
    const bool cancels_job = cancels() && (step.empty() || is_of_script);
    Act call{.verb = cancels_job ? Act::Verb::kCancel : Act::Verb::kSignal,
             .signal = signal_.value_or(SIGKILL),
             .audience = is_of_script ? Audience::kScript : audience_};
    client::JobNames names;
    std::size_t count = 0;
    // From the back, so that cancelling does not first start each next job.
    for (auto view = views.rbegin(); view != views.rend(); ++view) {
      const store::JobRecord& job = view->job;
      const auto& states = selection_.states;
      if (is_over(job.state) || (!cancels_job && job.state != store::JobState::kRunning) ||
          !(states.empty() || states.contains("ALL") || states.contains(state_of(job).name)) ||
          (asks_ && !is_confirmed(job))) {
        continue;
      }
      if (is_verbose_) {
        shim_.say(fmt::format("{} job {}",
                              cancels() ? "Terminating" : fmt::format("Signal {} to", call.signal),
                              format_job_name(job.name)));
      }
      if (step.empty() || is_of_script) {
        names.push_back({job.id});
        continue;
      }
      auto signalled = signal_step(cluster, job, step, call.signal);
      if (!signalled) return signalled;
      count += *signalled;
    }
    for (std::span rest(names); !rest.empty(); rest = rest.subspan(call.jobs.size())) {
      const auto some = rest.first(std::min(rest.size(), kJobsInCall));
      call.jobs.assign(some.begin(), some.end());
      if (const auto done = cluster.ask<client::Done>(call); !done) return fail(done.error());
    }
    return count + names.size();
  }

  const Shim shim_{"scancel", "[OPTIONS] [JOB[_INDEX][.STEP]...]"};
  Selection selection_;
  std::optional<int> signal_;
  Audience audience_ = Audience::kSteps;
  bool asks_ = false;
  bool is_quiet_ = false;
  bool is_verbose_ = false;
  int exit_code_ = 0;
};

}  // namespace

int scancel(const Strings& arguments) { return Scancel().run(arguments); }

}  // namespace muster::cli::slurm

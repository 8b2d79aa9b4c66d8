#include <fmt/core.h>

#include "client/client.h"
#include "client/job_keeper.h"
#include "launch/site/enclosing_job.h"
#include "model/spec_text.h"
#include "os/self.h"

namespace muster::launch {
namespace {

/// A job's start is recorded, and its variables are set, just before its clock starts.
constexpr Duration kClockSlack = 1s;

class MusterJob final : public EnclosingJob {
 public:
  explicit MusterJob(Environment environment) : environment_(std::move(environment)) {}

  std::string name() const override { return fmt::format("job {}", variable("MUSTER_JOB_ID")); }

  Result<Allocation> allocation() const override {
    const auto tasks = model::parse_host_list(variable("MUSTER_JOB_TASKS_BY_NODE"));
    const auto cpus = model::parse_host_list(variable("MUSTER_JOB_CPUS_BY_NODE"));
    if (!tasks || !cpus || tasks->empty()) {
      return fail({.cause = "the job's list of nodes has been changed",
                   .remedy = "outside a job, unset MUSTER_JOB_ID"});
    }
    Allocation found{*tasks, *cpus, std::max(count("MUSTER_JOB_CPUS_PER_TASK"), 1U)};
    for (model::Host& host : found.tasks) host.slots *= found.cpus_per_task;
    return found;
  }

  std::unique_ptr<Bootstrap> bootstrap() const override { return own_agent(environment_); }

  std::optional<model::Cause> reason_for_end() const override {
    // The limit can be changed, and only the first node's keeper has the clock that counts.
    const auto keeper = client::reach_first_keeper(impatient());
    if (keeper && keeper->job.is_out_of_time) return model::Cause::kTimeLimit;
    const auto page = call([](model::JobName job) { return protocol::ListJobs{.jobs = {job}}; });
    const bool is_known = page && !page->jobs.empty();
    if (!keeper && (is_known ? has_used_its_time(page->jobs.front().job) : is_past_first_limit()))
      return model::Cause::kTimeLimit;
    if (!is_known) return std::nullopt;
    const model::StopReason stop = page->jobs.front().job.attempt().stop;
    if (stop == model::StopReason::kNodeLost) return model::Cause::kNodeFailure;
    const bool is_asked =
        stop == model::StopReason::kCancelled || stop == model::StopReason::kRequeued;
    return is_asked ? std::optional(model::Cause::kCancelled) : std::nullopt;
  }

  std::optional<verdict::Verdict> hang() const override {
    const auto keeper = client::reach_first_keeper(environment_);
    return keeper ? keeper->job.hang : std::nullopt;
  }

  void report_replaced(const Strings& hosts) const override {
    static_cast<void>(call([&](model::JobName job) { return protocol::CheckNodes{job, hosts}; }));
  }

  void outlive_nodes() const override {
    static_cast<void>(client::tell_first_keeper(environment_, protocol::OutliveNodes{}));
  }

  void report_end(std::optional<std::uint32_t> step,
                  const verdict::Verdict* failure) const override {
    // A launch inside a rank or a farm's task is judged as a part of that.
    if (environment_.contains("MUSTER_TASK") || (!step && environment_.contains("MUSTER_RANK")))
      return;
    static_cast<void>(client::tell_first_keeper(
        environment_,
        protocol::LaunchEnded{
            step, failure != nullptr ? std::optional(bounded(*failure)) : std::nullopt}));
  }

  void report_failure(const verdict::Verdict& verdict) const override {
    static_cast<void>(client::tell_first_keeper(
        environment_, protocol::MachinesFailed{{verdict.cause, verdict.summary},
                                               verdict::hosts_at_fault(verdict)}));
  }

  Result<void> requeue_without(const Strings& bad_hosts, std::uint32_t limit) const override {
    if (const std::uint32_t done = count("MUSTER_JOB_RESTARTS"); done >= limit) {
      return fail(
          {.cause = fmt::format("it has been requeued {} already", count_of(done, "time"))});
    }
    const auto requeue = [&](model::JobName job) {
      return protocol::RequeueJobs{{job}, bad_hosts};
    };
    return call(requeue).map([](protocol::Done) {});
  }

 private:
  static bool has_used_its_time(const model::Job& job) {
    return job.time_limit() && elapsed(job.attempt(), os::now()) + kClockSlack >= *job.time_limit();
  }

  bool is_past_first_limit() const {
    const auto end = parse_integer<std::int64_t>(variable("MUSTER_JOB_END_TIME"));
    return end && os::now() + kClockSlack >= Instant{std::chrono::seconds(*end)};
  }

  std::string_view variable(const char* name) const { return value_of(environment_, name); }
  std::uint32_t count(const char* name) const {
    return parse_integer<std::uint32_t>(variable(name)).value_or(0);
  }

  Environment impatient() const {
    Environment environment = environment_;
    environment.emplace("MUSTER_PATIENCE", "3s");
    return environment;
  }

  template <class MakeCall, class Call = std::invoke_result_t<MakeCall, model::JobName>>
  Result<typename Call::Reply> call(MakeCall make_call) const {
    auto cluster = client::Client::open(impatient());
    if (!cluster) return fail(cluster.error());
    return model::parse_job_name(variable("MUSTER_JOB_ID")).and_then([&](model::JobName job) {
      return cluster->call(make_call(job));
    });
  }

  Environment environment_;
};

}  // namespace

std::unique_ptr<EnclosingJob> muster_job(Environment environment) {
  return std::make_unique<MusterJob>(std::move(environment));
}

}  // namespace muster::launch

#include "launch/leader.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <set>

#include "base/host_list.h"
#include "launch/incarnation.h"
#include "launch/restart.h"
#include "launch/torch.h"
#include "model/container.h"
#include "model/script_end.h"
#include "os/files.h"
#include "os/self.h"

namespace muster::launch {
namespace {

using verdict::Cause;
using verdict::Judgement;

/// How much output each host may have in flight. It keeps a few hosts streaming, and bounds the
/// total for thousands.
std::uint32_t output_window(std::size_t hosts) {
  return static_cast<std::uint32_t>(std::clamp(32 * kMiB / hosts, 16 * kKiB, kMiB));
}

/// Omni-Path's libraries let only ranks with the same key talk to each other, and have no default.
void add_fabric_keys(Environment& environment) {
  const std::string key = os::random_hex(32);
  environment.try_emplace("OMPI_MCA_orte_precondition_transports",
                          key.substr(0, 16) + "-" + key.substr(16));
  environment.try_emplace("FI_OPX_UUID", key);
}

Result<wire::Job> describe_job(const model::Launch& launch, const Plan& plan,
                               const Environment& caller) {
  auto job = inherited_job(caller);
  if (!job) return job;
  if (!launch.inherits_variables) {
    // The ranks still run in the job's image.
    std::erase_if(job->environment,
                  [](const auto& one) { return !one.first.starts_with(model::kContainerImage); });
  }
  if (launch.for_torch) add_torch_variables(job->environment, launch);
  override_with(job->environment, launch.variables);
  if (launch.serves_mpi) add_fabric_keys(job->environment);
  job->programs = launch.programs;
  job->binding = plan.binding;
  job->lost_after = plan.lost_after;
  job->output_window = output_window(plan.hosts.size());
  job->may_relay = plan.hosts.size() > plan.roll_call.fan_out;
  job->skip_checks = launch.skip_checks;
  job->crash_stacks = launch.crash_stacks;
  job->input = launch.input;
  job->hooks = launch.hooks;
  job->needs_topology = plan.binding.needs_topology(plan.most_ranks_on_a_host());
  job->for_torch = launch.for_torch;
  job->needs_gpus = launch.for_torch || std::ranges::any_of(launch.programs, [](const auto& one) {
                      return one.gpus.is_set();
                    });
  job->show_prompts =
      isatty(STDOUT_FILENO) != 0 || isatty(STDERR_FILENO) != 0 || plan.roll_call.need.ranks == 1;
  job->is_slurm_step = launch.is_slurm_step;
  job->serves_mpi = launch.serves_mpi;
  job->may_run_again = launch.restarts != 0;
  return job;
}

/// Finds out now, and not after a day's work, that there is nowhere to write.
Result<void> prepare_files(const model::Launch& launch) {
  if (const std::string& folder = launch.output.directory;
      !folder.empty() && !launch.roll_call_only) {
    std::error_code failure;
    std::filesystem::create_directories(folder, failure);
    if (failure) errno = failure.value();
    if (failure || access(folder.c_str(), W_OK) != 0)
      return fail(system_error("cannot write to " + folder));
  }
  return launch.report_file.empty() ? Result<void>() : os::write_file(launch.report_file, "");
}

class Leader {
 public:
  Leader(const model::Launch& launch, Plan plan, wire::Job job, const verdict::ReadLog& read_log,
         const Review& review)
      : launch_(launch),
        plan_(std::move(plan)),
        job_(std::move(job)),
        read_log_(read_log),
        review_(review),
        children_(loop_),
        signals_(loop_,
                 os::with_hang_up({SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT}),
                 [this](int signal) { on_signal(signal); }),
        output_(loop_, launch.output,
                [this](const Error& error, int code) { on_write_error(error, code); }),
        input_(loop_) {}

  int lead() {
    if (launch_.time_limit)
      time_limit_ = loop_.after(*launch_.time_limit, [this] { on_time_limit(); });
    if (launch_.where.spares != 0 || launch_.restarts != 0 || launch_.shrink) {
      if (const auto warning = plan_.fragility_warning()) output_.say(*warning);
      if (plan_.hosts_are_allocated && !launch_.roll_call_only)
        plan_.enclosing_job->outlive_nodes();
    }
    const auto capacity = plan_.known_capacity();
    const HostRequirement& need = plan_.roll_call.need;
    const bool cannot_fit =
        capacity && (*capacity < need.ranks || *capacity == 0) && !need.oversubscribe;
    Judgement judgement = cannot_fit ? too_few_slots(plan_, *capacity) : try_once();
    while (const auto restart = restart_for(judgement)) {
      prepare_restart(judgement.verdict, *restart);
      judgement = try_once();
    }
    announce(judgement);
    report_end(judgement);
    report_failure(judgement);
    shut_down();
    report_bad_hosts(judgement.verdict);
    requeue_if_asked(judgement);
    return judgement.exit_code;
  }

 private:
  Judgement try_once() {
    job_.launch_name = os::random_hex(16);
    incarnation_.emplace(
        Incarnation::Context{loop_, children_, launch_, plan_, job_, output_, input_, read_log_});
    if (interruption_) incarnation_->interrupt(*interruption_, SIGTERM, 0ms);
    loop_.run();
    flush_output();

    const verdict::RunRecord* record = incarnation_->record();
    Judgement judgement =
        record != nullptr ? judge_run(*record, read_log_) : incarnation_->judge_roll_call();
    if (judgement.may_have_written && !was_killed_) {
      incarnation_->fetch_files(*judgement.may_have_written);
      loop_.run();
      if (!record->files.empty()) judgement = judge_run(*record, read_log_);
    }
    if (record != nullptr) forget_unreplaced(*record);
    if (record != nullptr || judgement.exit_code == 0) {
      for (const auto& [host, problem] : incarnation_->absent()) note_replaced(host, problem.text);
    }
    if (write_failure_ && judgement.exit_code == 0) judgement = *write_failure_;
    ask_batch_system(judgement);
    if (review_) review_(judgement, record);
    judgement.verdict.replaced_hosts = replaced_;
    return judgement;
  }

  /// To us a time limit, a cancellation and a preemption all look like SIGTERM, or like lost hosts.
  void ask_batch_system(Judgement& judgement) const {
    verdict::Verdict& verdict = judgement.verdict;
    const bool is_from_outside = verdict.cause == Cause::kCancelled ||
                                 verdict.cause == Cause::kUnknown ||
                                 verdict.cause == Cause::kNodeFailure;
    const auto cause = plan_.enclosing_job && plan_.hosts_are_allocated && is_from_outside
                           ? plan_.enclosing_job->reason_for_end()
                           : std::nullopt;
    if (!cause || (cause == Cause::kNodeFailure && verdict.cause == cause)) return;
    const std::string job = plan_.enclosing_job->name();
    verdict = {.cause = *cause, .summary = job + " was cancelled", .fallout = verdict.fallout};
    judgement.exit_code = 128 + SIGTERM;
    if (cause == Cause::kTimeLimit) {
      verdict.summary = job + " reached its time limit";
      verdict.advice = "ask for more time, or have the program write checkpoints";
      if (auto hang = plan_.enclosing_job->hang()) {
        hang->cause = Cause::kTimeLimit;
        hang->blame = verdict::Blame::kUnknown;
        hang->summary.insert(0, verdict.summary + model::kHavingHung);
        verdict = std::move(*hang);
      }
    } else if (cause == Cause::kPreempted) {
      verdict.summary = job + " was preempted";
      verdict.advice = "submit it again, or to a queue whose jobs are not preempted";
    } else if (cause == Cause::kNodeFailure) {
      verdict.summary = job + " was ended because one of its nodes failed";
      verdict.advice = "submit it with --no-kill, and run it with --spares and --restarts";
      judgement.exit_code = verdict::kExitMachinesFailed;
    }
  }

  /// The script may hide the verdict, or go on as if all were well. Ending a step is its own doing.
  void report_end(const Judgement& judgement) const {
    if (!plan_.enclosing_job || launch_.roll_call_only) return;
    const bool has_failed = judgement.exit_code != 0 && !was_signalled_ &&
                            verdict::blame_of(judgement.verdict) != verdict::Blame::kNobody;
    if (has_failed || !launch_.step)
      plan_.enclosing_job->report_end(launch_.step, has_failed ? &judgement.verdict : nullptr);
  }

  /// Only faults that other hosts may well not have are worth running the whole job again for.
  void report_failure(const Judgement& judgement) const {
    const verdict::Verdict& verdict = judgement.verdict;
    const bool is_of_hosts =
        verdict.cause == Cause::kFabric ||
        (judgement.exit_code == verdict::kExitMachinesFailed && verdict.cause != Cause::kDiskFull &&
         !verdict::hosts_at_fault(verdict).empty());
    // With --requeue, a failed roll call is dealt with as that says.
    const bool is_ours_to_requeue =
        launch_.requeues != 0 && (!incarnation_ || incarnation_->record() == nullptr);
    if (plan_.hosts_are_allocated && !launch_.roll_call_only && is_of_hosts &&
        !is_ours_to_requeue && verdict::blame_of(verdict) == verdict::Blame::kMachine) {
      plan_.enclosing_job->report_failure(verdict);
    }
  }

  void report_bad_hosts(const verdict::Verdict& verdict) const {
    const bool is_machines = verdict::blame_of(verdict) == verdict::Blame::kMachine;
    Strings hosts = is_machines ? verdict::hosts_at_fault(verdict) : Strings{};
    for (const verdict::ReplacedHost& replaced : replaced_) {
      if (!reported_.contains(replaced.host)) hosts.push_back(replaced.host);
    }
    if (plan_.enclosing_job && !hosts.empty()) plan_.enclosing_job->report_replaced(hosts);
  }

  std::optional<Restart> restart_for(const Judgement& judgement) const {
    const verdict::RunRecord* record = incarnation_ ? incarnation_->record() : nullptr;
    if (job_.restart_count >= launch_.restarts || interruption_ || record == nullptr)
      return std::nullopt;
    return restart_after(judgement, *record, launch_.restarts_on_hang);
  }

  void prepare_restart(const verdict::Verdict& verdict, const Restart& restart) {
    ++job_.restart_count;
    output_.say(fmt::format("{}; starting the ranks again ({} of {})", verdict.headline(),
                            job_.restart_count, launch_.restarts));
    // A training run's batches and shards depend on its size, whatever GPUs a spare may have.
    if (std::uint32_t& ranks = plan_.roll_call.need.ranks; launch_.for_torch && ranks == 0)
      ranks = static_cast<std::uint32_t>(incarnation_->record()->rank_count);
    shut_down();
    plan_.demote(passed_over(), /*drop=*/launch_.shrink);
    plan_.demote(restart.suspects, /*drop=*/launch_.shrink);
    for (const std::string& host : restart.suspects) note_replaced(host, verdict.summary);
    // The run may go on for weeks, so they are checked now.
    if (plan_.enclosing_job && !restart.suspects.empty())
      plan_.enclosing_job->report_replaced(restart.suspects);
    reported_.insert(restart.suspects.begin(), restart.suspects.end());
    if (!restart.must_wait) return;
    const os::Subscription pause =
        loop_.after(restart_margin(plan_.lost_after), [this] { loop_.stop(); });
    loop_.run();
  }

  /// The hosts that the last roll call had to do without.
  Strings passed_over() const {
    Strings hosts;
    for (const verdict::AbsentHost& absent : last_absent_) hosts.push_back(absent.host);
    return hosts;
  }

  void note_replaced(const std::string& host, const std::string& reason) {
    if (std::ranges::count(replaced_, host, &verdict::ReplacedHost::host) == 0) {
      replaced_.push_back({host, reason});
    }
  }

  /// For want of a spare, a suspect may have had to run ranks again.
  void forget_unreplaced(const verdict::RunRecord& record) {
    std::erase_if(replaced_, [&](const verdict::ReplacedHost& replaced) {
      return std::ranges::count(record.rank_records, replaced.host, &verdict::RankRecord::host) !=
             0;
    });
  }

  void announce(const Judgement& judgement) {
    const verdict::Verdict& verdict = judgement.verdict;
    if (!launch_.report_file.empty()) {
      Json::Object report = verdict::to_json(verdict);
      report.emplace_back("exit_code", judgement.exit_code);
      report.emplace_back("restarts", job_.restart_count);
      const auto written = os::write_file(launch_.report_file, Json(report).text());
      if (!written) output_.say(written.error().text());
    }
    // After `| head`, other programs end without a word.
    if (judgement.exit_code != 0 && !reader_has_gone_) {
      output_.print(wire::Channel::kStderr, verdict::render(verdict));
    } else if (launch_.roll_call_only) {
      output_.print(wire::Channel::kStdout, printable(verdict.summary) + "\n");
    }
    flush_output();
  }

  void requeue_if_asked(const Judgement& judgement) {
    if (launch_.requeues == 0 || !plan_.hosts_are_allocated || interruption_ ||
        judgement.exit_code != verdict::kExitMachinesFailed || failed_after_start_) {
      return;
    }
    const Strings bad = passed_over();
    const std::string job = plan_.enclosing_job->name();
    output_.say(fmt::format("requeueing {} without {}", job, fold_hosts(bad)));
    flush_output();
    const auto requeued = plan_.enclosing_job->requeue_without(bad, launch_.requeues);
    if (!requeued)
      output_.say(fmt::format("{} was not requeued: {}", job, requeued.error().text()));
    flush_output();
  }

  void shut_down() {
    if (!incarnation_) return;
    last_absent_ = incarnation_->absent();
    failed_after_start_ = incarnation_->record() != nullptr;
    incarnation_->shut_down();
    loop_.run();
    incarnation_.reset();
  }

  void flush_output() {
    bool flushed = false;
    bool waiting = false;
    output_.flush([&] {
      flushed = true;
      if (waiting) loop_.stop();
    });
    // After a second signal, we stop waiting for a reader that takes no output.
    const os::Subscription kill_check = loop_.every(1s, [this] {
      if (was_killed_) loop_.stop();
    });
    for (waiting = true; !flushed;) {
      loop_.run();
      if (was_killed_) break;
    }
    if (!flushed) output_.forget_callbacks();
  }

  void interrupt(verdict::Interruption why, int signal, std::optional<Duration> grace) {
    if (!interruption_) interruption_ = why;
    if (incarnation_) incarnation_->interrupt(std::move(why), signal, grace);
  }

  void on_signal(int signal) {
    if (signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGCONT || signal == SIGTSTP) {
      if (incarnation_) incarnation_->forward(signal == SIGTSTP ? SIGSTOP : signal);
      if (signal == SIGTSTP) raise(SIGSTOP);
      return;
    }
    if (std::exchange(was_signalled_, true)) {
      was_killed_ = true;
      if (incarnation_) incarnation_->kill();
      return;
    }
    if (signal == SIGINT && isatty(STDERR_FILENO) != 0 && incarnation_ &&
        incarnation_->record() != nullptr) {
      output_.say("interrupted; press Ctrl-C again to kill the ranks");
    }
    interrupt({.cause = Cause::kCancelled,
               .summary = fmt::format("the job was cancelled by {}", signal_name(signal)),
               .exit_code = 128 + signal},
              signal, signal == SIGINT ? std::nullopt : std::optional(grace_after_signal()));
  }

  void on_time_limit() {
    interrupt({.cause = Cause::kTimeLimit,
               .summary = fmt::format("the job reached its time limit of {}",
                                      format_duration(*launch_.time_limit)),
               .advice = "raise --time-limit, or have the program write checkpoints",
               .exit_code = verdict::kExitOutOfTime},
              SIGTERM, std::min(kGraceAfterSignal, *launch_.time_limit / 10));
  }

  void on_write_error(const Error& error, int code) {
    reader_has_gone_ = code == EPIPE;
    verdict::Interruption why{.cause = Cause::kFilesystem,
                              .summary = error.text(),
                              .exit_code = verdict::kExitMachinesFailed};
    if (code == ENOSPC || code == EDQUOT) {
      why.cause = Cause::kDiskFull;
      why.advice = "make room there, or send the output elsewhere";
    } else if (reader_has_gone_) {
      why.cause = Cause::kCancelled;
      why.exit_code = 128 + SIGPIPE;
    }
    write_failure_ = {{.cause = why.cause, .summary = why.summary, .advice = why.advice},
                      why.exit_code};
    interrupt(std::move(why), SIGTERM, 0ms);
  }

  const model::Launch& launch_;
  Plan plan_;
  wire::Job job_;
  const verdict::ReadLog& read_log_;
  const Review& review_;
  os::EventLoop loop_;
  os::Children children_;
  os::SignalWatch signals_;
  OutputSink output_;
  InputSource input_;
  std::optional<Incarnation> incarnation_;
  std::vector<verdict::ReplacedHost> replaced_;
  std::set<std::string> reported_;  ///< Those of them that the enclosing job has been told of.
  HostPool::AbsentHosts last_absent_;
  std::optional<verdict::Interruption> interruption_;
  std::optional<Judgement> write_failure_;
  bool failed_after_start_ = false;
  bool was_signalled_ = false;
  bool was_killed_ = false;
  bool reader_has_gone_ = false;
  os::Subscription time_limit_;
};

}  // namespace

Result<int> lead(const model::Launch& launch, const verdict::ReadLog& read_log,
                 const Review& review) {
  os::prepare_standard_streams();
  const Environment environment = os::own_environment();
  auto plan = make_plan(launch, environment);
  if (!plan) return fail(plan.error());
  auto job = describe_job(launch, *plan, environment);
  if (!job) return fail(job.error());
  if (const auto prepared = prepare_files(launch); !prepared) return fail(prepared.error());
  os::raise_open_file_limit();  // This comes late, so that ranks get the caller's limits.
  // Without these, malloc would return each batch of output to the kernel and fault it in again.
  mallopt(M_MMAP_THRESHOLD, 4 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 16 * kMiB);
  return Leader(launch, std::move(*plan), std::move(*job), read_log, review).lead();
}

}  // namespace muster::launch

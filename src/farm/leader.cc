#include "farm/leader.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "base/host_list.h"
#include "base/overloaded.h"
#include "farm/list/load.h"
#include "farm/summary.h"
#include "farm/task_results.h"
#include "farm/workers/provider.h"
#include "os/files.h"
#include "os/self.h"

namespace muster::farm {
namespace {

using verdict::Cause;
using verdict::Judgement;

constexpr Duration kTick = 100ms;
constexpr Duration kLogPeriod = 1min;
constexpr Duration kGraceWhenStopped = 5s;

// No task is handed out while the disk or the reader of our output is this far behind.
constexpr std::size_t kMaxUnshown = 4096;
constexpr std::size_t kMaxUnwrittenBytes = 16 * kMiB;

Result<wire::Job> describe_job(const Request& request) {
  auto job = launch::inherited_job(os::own_environment());
  if (!job) return job;
  if (job->environment.contains("SLURM_JOBID")) {
    // A task may run Open MPI's own mpirun, which would then insist on the layout that is hidden.
    for (const char* name : {"OMPI_MCA_ras", "OMPI_MCA_plm", "PRTE_MCA_ras", "PRTE_MCA_plm"})
      job->environment.emplace(name, "^slurm");
  }
  override_with(job->environment, request.container);
  job->needs_gpus = true;
  job->may_run_again = true;
  // Checking the shell has each host check the working directory, and any image.
  job->programs = {{.arguments = {"/bin/sh"}}};
  job->lost_after = request.where.lost_after;
  job->output_window = 512 * kKiB;
  job->skip_checks = request.skip_checks;
  return job;
}

/// Finds out now, and not after a day's work, that there is nowhere to write.
Result<void> prepare_files(const Request& request) {
  if (const std::string& folder = request.output_directory; !folder.empty()) {
    std::error_code ignored;
    std::filesystem::create_directories(folder, ignored);
    if (access((folder + "/.").c_str(), W_OK) != 0) {
      return fail(system_error("cannot write to " + folder));
    }
  }
  return request.report_file.empty() ? Result<void>() : os::write_file(request.report_file, "");
}

class Leader {
 public:
  Leader(const Request& request, const TaskList& tasks, const Journal& journal, wire::Job job,
         const verdict::ReadLog& read_log)
      : request_(request),
        tasks_(tasks),
        journal_(journal),
        job_(std::move(job)),
        children_(loop_),
        signals_(loop_, os::with_hang_up({SIGINT, SIGTERM, SIGQUIT}),
                 [this](int signal) { on_signal(signal); }),
        console_(loop_, request, journal,
                 [this](const Error& error, int code) { on_write_error(error, code); }),
        journal_writer_(loop_, journal,
                        [this](int code) {
                          errno = code;
                          on_write_error(system_error("cannot write to " + journal_.files->path),
                                         code);
                        }),
        results_(tasks, journal, journal_writer_, console_, read_log),
        scheduler_(request.retries) {
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      if (journal.is_done[i]) continue;
      const wire::Needs& needs = tasks.needs_of(id_at<TaskId>(i));
      scheduler_.add(id_at<TaskId>(i), needs.amounts());
    }
  }

  WorkerProvider::Context context() {
    return {loop_,
            children_,
            request_,
            job_,
            scheduler_,
            [this](WorkerId from, const wire::Message& message) { on_message(from, message); },
            [this](WorkerId worker) { on_lost(worker); },
            [this](const std::string& text) {
              if (!stopped_) console_.say(text);
            }};
  }

  /// `provider` is null if there is nothing to run.
  int lead(std::unique_ptr<WorkerProvider> provider, const Strings& remarks) {
    for (const std::string& remark : remarks) console_.say(remark);
    if (!request_.output_directory.empty()) console_.refresh_files();
    if ((provider_ = std::move(provider))) {
      tick_ = loop_.every(kTick, [this] { on_tick(); });
      wait_until([this] { return scheduler_.is_over() || (stopped_ && unfinished_.empty()); });
      tick_.cancel();
    }
    const Counts& counts = results_.counts();
    results_.commit();
    // A farm whose files could not all be written is resumed, which writes them, and not repeated.
    if (!request_.output_directory.empty()) {
      wait_for([this](const auto& then) { journal_writer_.commit(then); });
      wait_for([this](const auto& then) { console_.flush(then); });
    }
    if (counts.done == counts.tasks && !has_write_failed_) journal_writer_.record(CompleteRecord{});
    wait_for([this](const auto& then) { journal_writer_.close(then); });
    if (provider_) wait_for([this](const auto& then) { provider_->shut_down(then); });
    wait_for([this](const auto& then) { console_.flush(then); });
    const int exit_code = sum_up();
    wait_for([this](const auto& then) { console_.flush(then); });
    return exit_code;
  }

 private:
  /// After a second signal, nothing is waited for longer than a moment.
  void wait_until(std::function<bool()> is_over) {
    is_over_ = std::move(is_over);
    bool is_late = false;
    const os::Subscription kill_check = loop_.every(1s, [&] {
      is_late = was_killed_;
      loop_.stop();
    });
    while (!is_over_() && !is_late) loop_.run();
    is_over_ = nullptr;
  }

  void wait_for(const std::function<void(const std::function<void()>&)>& begin) {
    const auto is_done = std::make_shared<bool>(false);
    begin([this, is_done] {
      *is_done = true;
      loop_.stop();
    });
    wait_until([is_done] { return *is_done; });
  }

  void on_tick() {
    const Duration time = clock_.now();
    advance();
    if (stopped_ || scheduler_.is_over()) return;
    if (!is_held_up()) {
      if (auto hopeless = provider_->tick(time)) return stop(std::move(*hopeless));
    }
    Counts counts = results_.counts();
    for (const auto& [worker, host] : hosts_) counts.hosts += set_aside_.contains(host) ? 0 : 1;
    progress_.note(time, counts);
    if (const std::size_t columns = Console::columns(); columns != 0) {
      if (console_.backlog() == 0) console_.show_progress(progress_.line(columns));
    } else if (time >= next_log_line_) {
      next_log_line_ = time + kLogPeriod;
      console_.say(progress_.line(0));
    }
  }

  bool is_held_up() const {
    return console_.backlog() > kMaxUnshown || journal_writer_.backlog_bytes() > kMaxUnwrittenBytes;
  }

  void advance() {
    if (tick_ && !stopped_ && !is_held_up()) {
      scheduler_.expect_more(provider_->expects_more() || !dying_.empty());
      for (const Scheduler::Effect& effect : scheduler_.advance(clock_.now())) {
        std::visit(Overloaded{[this](const Scheduler::Assign& action) { assign(action); },
                              [this](const Scheduler::Fail& fail) { results_.on_fail(fail); },
                              [this](const Scheduler::SetAside& action) { set_aside(action); },
                              [this](Scheduler::TakeBack action) { take_back(action.worker); }},
                   effect);
      }
    }
    results_.commit();
    if (is_over_ && is_over_()) loop_.stop();
  }

  void assign(const Scheduler::Assign& action) {
    wire::RunTasks run;
    for (const TaskId id : action.tasks) {
      Command command = tasks_.command_of(id);
      command.variables["MUSTER_TASK"] = std::to_string(number(id) + 1);
      command.variables["MUSTER_TRY"] = std::to_string(scheduler_.failures_of(id) + 1);
      run.tasks.push_back(
          {id, std::move(command.arguments), std::move(command.variables), tasks_.needs_of(id)});
      results_.on_assigned(id);
    }
    provider_->send(action.worker, std::move(run));
  }

  void set_aside(const Scheduler::SetAside& action) {
    if (!hosts_.contains(action.worker)) return;
    const std::string& host = hosts_.at(action.worker);
    console_.say(
        fmt::format("setting {} aside: it failed {} in a row, and such tasks succeed "
                    "elsewhere; those failures do not count",
                    host, count_of(action.failures, "task")));
    set_aside_[host] = clock_.now();
    provider_->set_aside(action.worker, true);
  }

  void take_back(WorkerId worker) {
    console_.say(fmt::format("giving {} another chance", hosts_.at(worker)));
    set_aside_.erase(hosts_.at(worker));
    provider_->set_aside(worker, false);
  }

  void on_message(WorkerId from, const wire::Message& message) {
    std::visit(Overloaded{
                   [&](const wire::Inventory& inventory) { on_joined(from, inventory); },
                   [&](const wire::TaskOutput& output) {
                     results_.on_output(output);
                     give_credit(from, output.out.size() + output.err.size());
                   },
                   [&](const wire::TasksEnded& report) { on_ended(from, report); },
                   [&](const wire::Notice& notice) { console_.say(notice.text); },
                   [&](const wire::Finished&) { unfinished_.erase(from); },
                   [](const auto&) {},
               },
               message);
    advance();
  }

  void on_joined(WorkerId worker, const wire::Inventory& inventory) {
    // A later allocation may bring a node that has been set aside.
    const auto aside = set_aside_.find(inventory.host);
    if (stopped_ ||
        (aside != set_aside_.end() && clock_.now() < aside->second + Scheduler::kTimeAside))
      return;
    set_aside_.erase(inventory.host);
    hosts_[worker] = inventory.host;
    hosts_seen_.insert(inventory.host);
    scheduler_.on_joined(worker, {inventory.slots, inventory.memory_bytes / kMiB, inventory.gpus});
  }

  void on_ended(WorkerId from, const wire::TasksEnded& report) {
    std::size_t bytes = 0;
    for (const wire::TaskEnd& end : report.ended) {
      const TaskId task = end.rest.task;
      bytes += end.rest.out.size() + end.rest.err.size();
      if (!scheduler_.is_with(from, task)) continue;
      if (end.ok()) {
        results_.on_succeeded(end, hosts_.at(from));
        scheduler_.on_succeeded(from, task, static_cast<double>(end.microseconds) / 1e6);
      } else {
        const verdict::Verdict& verdict = results_.on_failed(end, hosts_.at(from));
        scheduler_.on_failed(from, task, may_be_fault_of_host(verdict));
      }
    }
    for (const TaskId task : report.returned) scheduler_.on_returned(from, task);
    give_credit(from, bytes);
  }

  void give_credit(WorkerId to, std::size_t bytes) {
    if (bytes == 0) return;
    journal_writer_.commit([this, to, bytes] {
      provider_->send(to, wire::Credit{static_cast<std::uint32_t>(bytes)});
    });
  }

  void on_lost(WorkerId worker) {
    if (unfinished_.erase(worker) != 0) console_.say(hosts_.at(worker) + " was lost");
    hosts_.erase(worker);
    scheduler_.on_leaving(worker);
    const Duration margin = launch::restart_margin(job_.lost_after);
    dying_[worker] = loop_.after(scheduler_.is_busy(worker) ? margin : 0ms, [this, worker] {
      dying_.erase(worker);
      scheduler_.on_gone(worker);
      advance();
    });
    if (stopped_) loop_.stop();
  }

  /// Ends the tasks that are running. Those that have ended are still recorded.
  void stop(Judgement why) {
    if (stopped_) return;
    stopped_ = std::move(why);
    for (const auto& [worker, host] : hosts_) {
      if (!scheduler_.is_busy(worker)) continue;
      unfinished_.insert(worker);
      provider_->send(worker, wire::Finish{kGraceWhenStopped});
    }
    straggler_timer_ = loop_.after(kGraceWhenStopped + 1s, [this] { name_stragglers(); });
    loop_.stop();
  }

  void name_stragglers() {
    Strings names;
    for (const WorkerId worker : unfinished_) names.push_back(hosts_.at(worker));
    if (names.empty()) return;
    console_.say(
        fmt::format("waiting for the tasks on {} to end; a host is given up after {} of "
                    "silence, or at another Ctrl-C",
                    fold_hosts(names), format_duration(job_.lost_after)));
  }

  void on_signal(int signal) {
    was_killed_ = std::exchange(was_signalled_, true);
    if (was_killed_) {
      for (const WorkerId worker : unfinished_) provider_->send(worker, wire::Finish{0ms});
    }
    stop({{.cause = Cause::kCancelled,
           .summary = fmt::format("the farm was stopped by {}", signal_name(signal))},
          128 + signal});
  }

  void on_write_error(const Error& error, int code) {
    if (code == EPIPE) return stop({{.cause = Cause::kCancelled}, 128 + SIGPIPE});
    has_write_failed_ = true;
    const bool is_full = code == ENOSPC || code == EDQUOT;
    stop({{.cause = is_full ? Cause::kDiskFull : Cause::kFilesystem,
           .summary = error.text(),
           .advice = is_full ? "make room there" : ""},
          verdict::kExitMachinesFailed});
  }

  int sum_up() {
    Strings aside;
    for (const auto& [host, since] : set_aside_) aside.push_back(host);
    const Summary summary{tasks_,
                          journal_,
                          results_.failures(),
                          results_.counts(),
                          clock_.now(),
                          {hosts_seen_.begin(), hosts_seen_.end()},
                          aside,
                          stopped_};
    if (!request_.report_file.empty()) {
      const auto written = os::write_file(request_.report_file, summary.json().text());
      if (!written) console_.say(written.error().text());
    }
    // After `| head`, other programs end without a word.
    if (summary.exit_code() != 128 + SIGPIPE) console_.print(summary.text());
    return summary.exit_code();
  }

  const Request& request_;
  const TaskList& tasks_;
  const Journal& journal_;
  wire::Job job_;
  os::EventLoop loop_;
  os::Children children_;
  os::SignalWatch signals_;
  Console console_;
  JournalWriter journal_writer_;
  TaskResults results_;
  Scheduler scheduler_;
  Progress progress_;
  std::unique_ptr<WorkerProvider> provider_;
  std::map<WorkerId, std::string> hosts_;
  std::set<std::string> hosts_seen_;
  std::map<std::string, Duration> set_aside_;  ///< Since when.
  std::map<WorkerId, os::Subscription> dying_;
  std::set<WorkerId> unfinished_;  ///< Told to stop, and not yet done with that.
  std::optional<Judgement> stopped_;
  bool was_signalled_ = false;
  bool was_killed_ = false;
  bool has_write_failed_ = false;
  std::function<bool()> is_over_;
  launch::ActiveClock clock_;
  Duration next_log_line_ = kLogPeriod;
  os::Subscription tick_;
  os::Subscription straggler_timer_;
};

}  // namespace

Result<int> lead(const Request& request, const verdict::ReadLog& read_log) {
  os::prepare_standard_streams();
  // A journal past `ulimit -f` is then an error that we can explain.
  std::signal(SIGXFSZ, SIG_IGN);
  const auto tasks = load_tasks(request.source, request.need_options);
  if (!tasks) return fail(tasks.error());
  const bool allocates = !request.submit_command.empty();
  auto plan = allocates ? launch::Plan{} : plan_hosts(request.where);
  if (!plan) return fail(plan.error());
  auto job = describe_job(request);
  if (!job) return fail(job.error());
  const auto journal =
      prepare_files(request).and_then([&] { return open_journal(request, *tasks); });
  if (!journal) return fail(journal.error());

  Strings remarks = journal->remarks;
  if (!tasks->first_mended().empty()) {
    remarks.push_back(tasks->first_mended() +
                      ": reading typographic dashes, quotes and spaces as plain ones");
  }
  if (const auto warning = plan->fragility_warning()) remarks.push_back(*warning);
  if (plan->hosts_are_allocated) plan->enclosing_job->outlive_nodes();
  os::raise_open_file_limit();  // This comes late, so that tasks get the caller's limits.
  Leader leader(request, *tasks, *journal, std::move(*job), read_log);
  if (journal->done == tasks->size()) return leader.lead(nullptr, remarks);
  auto provider = allocates ? allocation_provider(leader.context(), *journal)
                            : host_list_provider(leader.context(), std::move(*plan));
  if (!provider) return fail(provider.error());
  return leader.lead(std::move(*provider), remarks);
}

}  // namespace muster::farm

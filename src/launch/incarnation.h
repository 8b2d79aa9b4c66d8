#pragma once

#include <optional>

#include "launch/run.h"

namespace muster::launch {

/// One roll call, and the run that follows it. A job that is restarted makes several.
class Incarnation {
 public:
  struct Context {
    os::EventLoop& loop;
    os::Children& children;
    const model::Launch& launch;
    const Plan& plan;
    const wire::Job& job;
    OutputSink& output;
    InputSource& input;
    const verdict::ReadLog& read_log;
  };

  /// The loop is stopped when this incarnation is over.
  explicit Incarnation(const Context& context);

  void forward(int signal);
  void interrupt(verdict::Interruption why, int signal, std::optional<Duration> grace);
  void kill();

  /// Adds to the record the files that a failed rank has just written, and stops the loop again.
  void fetch_files(ProcessId process);

  /// Dismisses the shepherds. The loop is stopped again when they have gone.
  void shut_down();

  /// Null unless the ranks were started.
  const verdict::RunRecord* record() const { return run_ ? &run_->record() : nullptr; }

  /// The verdict on the roll call, for when no rank was started.
  verdict::Judgement judge_roll_call() const;

  /// The hosts that the roll call had to do without, whether or not it succeeded.
  const HostPool::AbsentHosts& absent() const { return absent_; }

 private:
  void on_complete(const std::vector<HostId>& hosts, const HostPool::AbsentHosts& passed_over);
  void show_progress();
  void end(verdict::Judgement judgement);

  Context context_;
  HostPool pool_;
  std::optional<Run> run_;
  HostPool::AbsentHosts absent_;
  std::optional<verdict::Judgement> early_end_;
  bool is_over_ = false;
  int progress_ticks_ = 0;
  os::Subscription progress_;
};

/// The verdict for a job whose hosts can take only `capacity` ranks.
verdict::Judgement too_few_slots(const Plan& plan, std::uint32_t capacity);

}  // namespace muster::launch

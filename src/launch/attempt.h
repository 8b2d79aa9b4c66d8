#pragma once

#include <optional>

#include "launch/run.h"

namespace muster::launch {

/// One roll call, and the run that follows it. A job that is restarted makes several.
class Attempt {
 public:
  struct Surroundings {
    os::EventLoop& loop;
    os::Children& children;
    const request::Launch& launch;
    const Plan& plan;
    const wire::Job& job;
    OutputSink& output;
    InputSource& input;
  };

  /// The loop is stopped when the attempt is over.
  explicit Attempt(const Surroundings& surroundings);

  void forward(int signal);
  void interrupt(verdict::Interruption why, int signal, std::optional<Duration> patience);
  void kill();

  /// Sends the shepherds home. The loop is stopped again when they have gone.
  void disband();

  /// Null unless the ranks were started.
  const verdict::RunRecord* record() const { return run_ ? &run_->record() : nullptr; }

  /// If none were: what came of the roll call.
  verdict::Judgement judge_roll_call() const;

  /// The hosts that it had to do without, whether or not it succeeded.
  const Fleet::AbsentHosts& absent() const { return absent_; }

 private:
  void on_complete(const std::vector<HostId>& hosts, const Fleet::AbsentHosts& passed_over);
  void show_progress();
  void end(verdict::Judgement judgement);

  Surroundings around_;
  Fleet fleet_;
  std::optional<Run> run_;
  Fleet::AbsentHosts absent_;
  std::optional<verdict::Judgement> early_end_;
  bool is_over_ = false;
  int progress_ticks_ = 0;
  os::Subscription progress_;
};

/// The hosts have room for only `room` ranks.
verdict::Judgement too_few_slots(const Plan& plan, std::uint32_t room);

}  // namespace muster::launch

#pragma once

#include <functional>

#include "launch/sampler.h"
#include "verdict/run_record.h"

namespace muster::launch {

/// Samples a job that has long been silent, and reports a hang only if no rank makes progress.
class HangWatch {
 public:
  struct Handlers {
    std::function<bool()> is_excused;             ///< Suspended, say, or held up by a slow reader.
    std::function<void(verdict::Hang)> on_hang;   ///< At most once in each silence.
    std::function<void(std::string)> on_hold_up;  ///< Likewise, if all wait for what may be work.
  };

  /// With `needs_proof`, a rank counts as stuck in a call only if it is seen not to return.
  HangWatch(os::EventLoop& loop, Sampler& sampler, Duration limit, bool needs_proof,
            Handlers handlers);

  void on_activity();

 private:
  void on_tick();
  void on_samples(wire::RankSamples gathered);

  Sampler& sampler_;
  Duration limit_;
  Duration watch_;
  Duration tick_;
  bool needs_proof_;
  Handlers handlers_;
  Duration silence_{};  ///< Counted in ticks, so that time spent stopped is left out.
  Duration next_look_{};
  std::uint64_t silences_ = 0;
  bool has_told_of_hold_up_ = false;
  os::Subscription ticking_;
};

}  // namespace muster::launch

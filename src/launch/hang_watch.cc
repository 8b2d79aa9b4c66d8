#include "launch/hang_watch.h"

#include <algorithm>

#include "verdict/judge.h"

namespace muster::launch {

HangWatch::HangWatch(os::EventLoop& loop, Sampler& sampler, Duration limit, bool needs_proof,
                     Handlers handlers)
    : sampler_(sampler),
      limit_(limit),
      watch_(std::min<Duration>(limit / 2, 1min)),
      tick_(std::clamp<Duration>(limit / 40, 10ms, 500ms)),
      needs_proof_(needs_proof),
      handlers_(std::move(handlers)),
      ticking_(loop.every(tick_, [this] { on_tick(); })) {
  on_activity();
}

void HangWatch::on_activity() {
  ++silences_;
  silence_ = 0ms;
  has_told_of_hold_up_ = false;
  // Sampling starts early, so that it has finished when the limit is reached.
  next_look_ = limit_ - watch_;
}

void HangWatch::on_tick() {
  if (handlers_.is_excused()) return on_activity();
  silence_ += tick_;
  if (silence_ < next_look_) return;
  next_look_ = Duration::max();
  sampler_.sample({.watch = watch_, .follow_calls = needs_proof_},
                  [this, silence = silences_](wire::RankSamples gathered) {
                    if (silence == silences_) on_samples(std::move(gathered));
                  });
}

void HangWatch::on_samples(wire::RankSamples gathered) {
  verdict::Hang hang{.silence = limit_};
  for (std::size_t i = 0; i < gathered.samples.size(); ++i) {
    hang.hosts[gathered.samples[i].process] = gathered.hosts[i];
  }
  hang.samples = std::move(gathered.samples);
  if (verdict::has_hung(hang)) return handlers_.on_hang(std::move(hang));

  // Each look stops the ranks for an instant, so a job that is quietly at work gets few.
  next_look_ = silence_ + limit_ - watch_;
  if (!needs_proof_ || has_told_of_hold_up_) return;
  hang.silence = watch_;
  if (auto hold_up = verdict::describe_hold_up(hang)) {
    has_told_of_hold_up_ = true;
    handlers_.on_hold_up(std::move(*hold_up));
  }
}

}  // namespace muster::launch

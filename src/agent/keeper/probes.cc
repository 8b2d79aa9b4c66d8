#include "agent/keeper/probes.h"

#include <algorithm>

#include "agent/keeper/meter_process.h"
#include "wire/codec.h"

namespace muster::agent {
namespace {

constexpr Duration kShortestWatch = protocol::Probe{}.watch;
constexpr Duration kLongestWatch = 30s;

}  // namespace

void Probes::start(protocol::Probe probe, std::optional<Peers> peers, OnPrinted on_printed) {
  constexpr int kMostAtOnce = 4;
  constexpr Duration kTimeToDial = 15s;
  if (running_ == kMostAtOnce)
    return on_printed(fail({.cause = "it is being looked at already", .remedy = "try again"}));
  probe.watch = std::clamp(probe.watch, kShortestWatch, kLongestWatch);
  MeterOrder order = meter_order(assignment_);
  order.group = group_;
  order.probe = probe;
  order.peers = std::move(peers);
  const auto input = os::make_memory_file(wire::encode(order));
  if (!input) return on_printed(fail(input.error()));
  ++running_;
  children_.capture(meter_process(*input), probe.limit() + kTimeToDial,
                    [this, then = std::move(on_printed)](std::optional<std::string> printed) {
                      --running_;
                      if (printed && !printed->empty()) return then(std::move(*printed));
                      then(fail({.cause = "its processes could not be read",
                                 .place = "on " + assignment_.own().node}));
                    });
}

/// The longer the job, the longer a pause in it may be and still be no hang.
std::optional<LastProbe> last_probe_for(Duration time_limit) {
  constexpr Duration kShortestLimit = 15s;
  if (time_limit < kShortestLimit) return std::nullopt;
  const Duration watch = std::clamp(time_limit / 20, kShortestWatch, kLongestWatch);
  // The rest is for looking at stacks, which takes longer on a node with many ranks.
  return LastProbe{{.watch = watch}, 2 * watch + std::clamp<Duration>(time_limit / 8, 6s, 20s)};
}

model::FirstFailure with_hang(const std::optional<model::FirstFailure>& failure,
                              model::Verdict hang) {
  if (failure && failure->is_of_launch) {
    model::FirstFailure earlier = *failure;
    earlier.later = hang.summary;
    earlier.was_hung = true;
    return earlier;
  }
  if (failure && !failure->verdict.last_words.empty()) {
    hang.summary += "; before that it printed";
    hang.last_words = failure->verdict.last_words;
    hang.evidence.insert(hang.evidence.end(), failure->verdict.evidence.begin(),
                         failure->verdict.evidence.end());
  }
  hang.cause = model::Cause::kHang;
  return bounded(model::FirstFailure{.verdict = std::move(hang), .was_hung = true});
}

}  // namespace muster::agent

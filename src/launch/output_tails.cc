#include "launch/output_tails.h"

#include <algorithm>

namespace muster::launch {

namespace {

// Some 200 lines. So much is copied from each batch of output, so more would slow that.
constexpr std::size_t kMostKept = 16 * kKiB;

// The tracebacks of one torchrun's victims, and its own, come after the exception that matters.
constexpr std::size_t kMostKeptOfStderr = 64 * kKiB;

}  // namespace

OutputTails::OutputTails(std::size_t ranks)
    : bytes_each_(std::clamp<std::size_t>(8 * kMiB / std::max<std::size_t>(ranks, 1), kKiB,
                                          kMostKeptOfStderr)) {}

void OutputTails::add(const std::string& host, const wire::Output& output, Time now) {
  Kept& kept = kept_[output.process];
  if (kept.host.empty()) kept.host = host;
  kept.last_heard = now;
  // The first rank does most of the talking.
  const std::size_t bytes = output.process == ProcessId{} ? kMostKeptOfStderr : bytes_each_;
  if (output.channel == wire::Channel::kStdout) {
    append_to_tail(kept.out, output.bytes, std::min(bytes, kMostKept));
  } else {
    append_to_tail(kept.err, output.bytes, bytes);
  }
}

std::vector<verdict::Tail> OutputTails::of(ProcessId process) const {
  const auto kept = kept_.find(process);
  if (kept == kept_.end()) return {};
  return {{"stderr", kept->second.err}, {"stdout", kept->second.out}};
}

std::map<ProcessId, verdict::RankOutput> OutputTails::take() {
  constexpr Duration kRecent = 30s;
  std::map<ProcessId, verdict::RankOutput> outputs;
  for (auto& [process, kept] : std::exchange(kept_, {})) {
    outputs[process] = {std::move(kept.host),
                        {{"stderr", std::move(kept.err)}, {"stdout", std::move(kept.out)}},
                        failed_at_ && kept.last_heard + kRecent >= *failed_at_};
  }
  return outputs;
}

}  // namespace muster::launch

#include <fmt/core.h>

#include <algorithm>

#include "verdict/frames.h"
#include "verdict/judge.h"

namespace muster::verdict {
namespace {

constexpr std::size_t kMaxGroupsShown = 4;

bool makes_no_progress(const Hang& hang) {
  return !hang.samples.empty() && std::ranges::none_of(hang.samples, &RankSample::is_working);
}

/// A rank that may only be waiting for a long kernel, if there is one.
const RankSample* rank_at_gpu(const Hang& hang) {
  const bool all_wait = std::ranges::all_of(
      hang.samples, [](const RankSample& sample) { return wait_entry(sample.stack).has_value(); });
  const auto found = std::ranges::find_if(hang.samples, [&](const RankSample& sample) {
    return std::ranges::any_of(sample.stack, is_of_cuda) && !mpi_entry(sample.stack) &&
           (all_wait || !wait_entry(sample.stack));
  });
  return found == hang.samples.end() ? nullptr : &*found;
}

}  // namespace

Verdict judge_hang(const Hang& hang) {
  std::vector<StackGroup> groups = merge_stacks(hang.samples);
  const std::string silence = format_duration(hang.silence);
  Verdict verdict{.cause = Cause::kHang};
  if (const auto odd = odd_one_out(groups)) {
    const auto own = std::ranges::find(groups, std::vector{*odd}, &StackGroup::processes);
    verdict.rank = number(odd->rank);
    verdict.host = hang.hosts.at(*odd);
    verdict.summary = fmt::format("the others have waited {} for {} on {}, which is {}", silence,
                                  name_rank(*odd), *verdict.host, place_of(own->stack));
    verdict.stack = stack_lines(own->stack);
    verdict.advice = "find out what that rank waits for; the stack shows where it stopped";
    groups.erase(own);
  } else {
    verdict.summary =
        fmt::format("no rank has made progress, and there was no output, for {}", silence);
    verdict.advice = "look for a receive with no send, or a collective that some ranks skip";
  }
  std::ranges::reverse(groups);
  Strings places;
  for (const StackGroup& group :
       std::span(groups).first(std::min(groups.size(), kMaxGroupsShown))) {
    places.push_back(fmt::format("{} {} {}", name_ranks(group.processes),
                                 group.processes.size() == 1 ? "is" : "are",
                                 place_of(group.stack)));
  }
  if (groups.size() > kMaxGroupsShown) places.emplace_back("the rest are elsewhere");
  for (std::string& place : places) verdict.evidence.push_back({std::move(place)});
  return verdict;
}

bool has_hung(const Hang& hang) { return makes_no_progress(hang) && rank_at_gpu(hang) == nullptr; }

std::optional<std::string> describe_hold_up(const Hang& hang) {
  if (const RankSample* at_gpu = makes_no_progress(hang) ? rank_at_gpu(hang) : nullptr) {
    return fmt::format("no rank has moved for {}, and {} on {} waits for its GPU: it is {}",
                       format_duration(hang.silence), name_rank(at_gpu->process),
                       hang.hosts.at(at_gpu->process), place_of(at_gpu->stack));
  }
  const auto holds_up = [](const RankSample& sample) {
    return sample.is_working || !wait_entry(sample.stack);
  };
  if (hang.samples.size() < 2 || std::ranges::count_if(hang.samples, holds_up) != 1)
    return std::nullopt;
  const RankSample& odd = *std::ranges::find_if(hang.samples, holds_up);
  const Frame* place = program_frame(odd.stack);
  if (place == nullptr || wait_entry(odd.stack)) return std::nullopt;
  return fmt::format("the others have waited {} for {} on {}, which is busy in {}",
                     format_duration(hang.silence), name_rank(odd.process),
                     hang.hosts.at(odd.process), place->text());
}

}  // namespace muster::verdict

#include "verdict/speaker.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>
#include <span>

#include "verdict/suspicion.h"

namespace muster::verdict {
namespace {

constexpr std::size_t kMostRead = 64;

/// Whether the words tell of the program's own trouble. Victims speak of peers and links.
bool is_first_hand(const Reading& reading) {
  constexpr auto kOfPeers = std::to_array<std::string_view>(
      {"peer", "partner", "another rank", "other rank", "another process", "other process",
       "remote ", "connection", "broken pipe"});
  const Cause cause = reading.verdict.cause;
  const std::string said = lower_case(reading.verdict.last_words);
  return !is_seen_by_launcher(cause) && cause != Cause::kFabric &&
         std::ranges::none_of(kOfPeers, [&](auto word) { return contains(said, word); });
}

/// Ranks whose output ends alike need be read only once.
std::string ending_of(const RankOutput& output) {
  constexpr std::size_t kCompared = 300;
  std::string ending;
  for (const Tail& tail : output.tails)
    ending +=
        mask_numbers(tail.text.substr(tail.text.size() - std::min(tail.text.size(), kCompared)));
  return ending;
}

End end_of(const RunRecord& record, ProcessId process) {
  return own_failure_of(record, process) != nullptr ? End::kFailed : End::kUnknown;
}

std::optional<Speech> plainest(const RunRecord& record, bool only_recent, const ReadLog& read_log) {
  std::optional<Speech> best;
  std::set<std::string> endings;
  for (const auto& [process, output] : record.outputs) {
    if ((only_recent && !output.is_recent) || !endings.insert(ending_of(output)).second) continue;
    const End end = end_of(record, process);
    Reading reading = read_log(output.tails, end);
    // A rank that was still running may have got over anything short of an error.
    const Alarm least = end == End::kFailed ? Alarm::kFailure : Alarm::kError;
    if (reading.alarm >= least && is_first_hand(reading) &&
        (!best || reading.alarm > best->reading.alarm))
      best = {process, std::move(reading)};
    if (endings.size() == kMostRead || (best && best->reading.alarm == Alarm::kError)) break;
  }
  return best;
}

/// Of ranks that are launchers themselves, the first to end whose worker was not a victim.
std::optional<Speech> first_failed_worker(const RunRecord& record, const ReadLog& read_log) {
  const std::span ended(record.rank_records);
  for (const RankRecord& one : ended.first(std::min(ended.size(), kMostRead))) {
    const auto output = record.outputs.find(one.report.process);
    if (output == record.outputs.end() || end_of(record, output->first) != End::kFailed) continue;
    Reading reading = read_log(output->second.tails, End::kFailed);
    if (reading.names_worker) return Speech{output->first, std::move(reading)};
  }
  return std::nullopt;
}

/// Whether the lines that `one` quotes hold most of the last words of `other`.
bool covers(const Reading& one, const Reading& other) {
  std::string quoted = one.verdict.last_words;
  for (const Evidence& line : one.verdict.evidence) quoted += " " + line.text;
  std::string said = other.verdict.last_words;
  std::ranges::replace_if(
      said, [](unsigned char c) { return std::isalpha(c) == 0; }, ' ');
  const auto parts = words(said);
  return 3 * std::ranges::count_if(parts, [&](auto word) { return contains(quoted, word); }) >
         2 * std::ssize(parts);
}

/// Whether `one` has said what `other` has, and something besides.
bool says_more(const Reading& one, const Reading& other) {
  return covers(one, other) && !covers(other, one);
}

}  // namespace

const RankRecord* own_failure_of(const RunRecord& record, ProcessId process) {
  const auto found = std::ranges::find_if(record.rank_records, [&](const RankRecord& one) {
    return one.report.process == process &&
           suspicion_of(one.report, true, true) != Suspicion::kNone &&
           (one.report.abort_code || fatal_signal(one.report) == 0);
  });
  return found == record.rank_records.end() ? nullptr : &*found;
}

Speech find_speech(const RunRecord& record, ProcessId culprit, End end, const ReadLog& read_log) {
  Speech speech{culprit};
  if (const auto own = record.outputs.find(culprit); own != record.outputs.end())
    speech.reading = read_log(own->second.tails, end);
  if (end == End::kUnknown) return speech;

  if (speech.reading.names_worker) return speech;
  if (auto worker =
          speech.reading.has_workers ? first_failed_worker(record, read_log) : std::nullopt)
    return std::move(*worker);
  // A peer that has failed looks just like a broken link, or like a hang.
  if (auto other = is_of_victim(speech.reading) ? plainest(record, true, read_log) : std::nullopt;
      other && other->reading.alarm == Alarm::kError) {
    return std::move(*other);
  }

  const std::string own_words = speech.reading.verdict.last_words;
  if (!explains_itself(speech.reading)) {
    auto other = plainest(record, /*only_recent=*/true, read_log);
    if (other &&
        (other->reading.alarm > speech.reading.alarm || says_more(other->reading, speech.reading)))
      speech = std::move(*other);
  }
  if (auto written = reading_of_files(record.files, speech.reading, read_log))
    speech = {culprit, std::move(*written)};
  if (!contains(speech.reading.verdict.last_words, own_words)) speech.passed_over = own_words;
  return speech;
}

std::optional<Speech> find_complaint(const RunRecord& record, const ReadLog& read_log) {
  auto speech = plainest(record, false, read_log);
  return speech && speech->reading.alarm == Alarm::kError ? speech : std::nullopt;
}

bool is_of_victim(const Reading& reading) {
  return reading.has_lost_peer && !is_first_hand(reading);
}

const RankRecord* look_past_victim(const RunRecord& record, const RankRecord& first,
                                   const ReadLog& read_log) {
  const int signal = fatal_signal(first.report);
  const auto own = record.outputs.find(first.report.process);
  if (!record.worlds_in_mpi.empty() || record.interruption || own == record.outputs.end() ||
      (signal != 0 && !is_crash_signal(signal))) {
    return &first;
  }
  const Reading said = read_log(own->second.tails, End::kFailed);
  if (said.has_workers || !is_of_victim(said)) return &first;

  std::set<std::string> endings;
  for (const RankRecord& one : record.rank_records) {
    const Suspicion suspicion = suspicion_of(one.report, /*world_in_mpi=*/false, /*is_first=*/true);
    if (suspicion != Suspicion::kOwnEnd || fatal_signal(one.report) != 0) continue;
    const auto output = record.outputs.find(one.report.process);
    if (output == record.outputs.end()) return &one;
    if (endings.size() == kMostRead || !endings.insert(ending_of(output->second)).second) continue;
    const Reading reading = read_log(output->second.tails, End::kFailed);
    if (!reading.has_lost_peer && is_first_hand(reading)) return &one;
  }
  return &first;
}

bool has_raised(const RunRecord& record, std::optional<std::uint32_t> rank,
                const ReadLog& read_log) {
  std::set<std::string> endings;
  for (const auto& [process, output] : record.outputs) {
    if (rank && *rank != number(process.rank)) continue;
    if (endings.size() == kMostRead || !endings.insert(ending_of(output)).second) continue;
    const Reading reading = read_log(output.tails, end_of(record, process));
    const bool is_own = reading.verdict.cause == Cause::kAppCrash ||
                        (explains_itself(reading) && blame_of(reading.verdict) != Blame::kMachine);
    if (is_own && reading.alarm == Alarm::kError && is_first_hand(reading)) return true;
  }
  return false;
}

}  // namespace muster::verdict

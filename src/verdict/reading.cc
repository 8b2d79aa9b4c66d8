#include "verdict/reading.h"

#include <algorithm>
#include <array>
#include <utility>

namespace muster::verdict {

bool has_incidental_words(const Verdict& verdict) {
  return verdict.summary.ends_with(kAfterPrinting);
}

std::string take_incidental_words(Verdict& verdict) {
  if (!has_incidental_words(verdict)) return "";
  verdict.summary.resize(verdict.summary.size() - kAfterPrinting.size());
  return std::exchange(verdict.last_words, {});
}

bool is_seen_by_launcher(Cause cause) {
  return usual_blame(cause) == Blame::kNobody || cause == Cause::kUnknown ||
         cause == Cause::kTimeLimit || cause == Cause::kNodeFailure || cause == Cause::kHang ||
         cause == Cause::kLaunchConnect;
}

bool explains_itself(const Reading& reading) {
  return !is_generic(reading.verdict.cause) && !is_seen_by_launcher(reading.verdict.cause);
}

bool leaves_room_for_files(const Reading& printed) {
  const std::string said = " " + lower_case(printed.verdict.last_words);
  const bool refers =
      contains(said, " see ") || contains(said, " check ") || contains(said, " look ");
  return !explains_itself(printed) && (printed.alarm != Alarm::kError || refers);
}

std::optional<Reading> reading_of_files(std::span<const Tail> files, const Reading& printed,
                                        const ReadLog& read_log) {
  if (!leaves_room_for_files(printed)) return std::nullopt;
  std::optional<Reading> best;
  for (const Tail& file : files) {
    // A file that the program has pointed to need not end on its error.
    const bool is_named = contains(printed.verdict.last_words, base_name(file.name));
    Reading reading = read_log({&file, 1}, is_named ? End::kFailed : End::kUnknown);
    const Alarm to_beat = best       ? best->alarm
                          : is_named ? Alarm::kHint
                                     : std::max(printed.alarm, Alarm::kHint);
    if (reading.alarm <= to_beat || reading.is_of_launch) continue;
    reading.file = file.name;
    if (file.may_be_anothers && !is_named) {
      // Its words are offered, but they decide neither the cause nor the blame.
      reading.verdict = {
          .cause = Cause::kAppExit,
          .last_words = reading.words_or_finding(),
          .advice =
              "if that file is this program's, check the input, options or files that it names",
          .evidence = reading.verdict.evidence};
      reading.finding.clear();
      reading.may_be_anothers = true;
    }
    best = std::move(reading);
  }
  return best;
}

void adopt_cause(Verdict& seen, const Verdict& logged) {
  seen.cause = logged.cause;
  seen.blame = logged.blame;
  seen.advice = logged.advice;
}

void add_reading(Verdict& seen, const Reading& reading) {
  const Verdict& logged = reading.verdict;
  if (explains_itself(reading)) {
    adopt_cause(seen, logged);
    seen.last_words = reading.words_or_finding();
  } else if (!is_seen_by_launcher(logged.cause) &&
             (reading.alarm != Alarm::kNone || !logged.last_words.empty())) {
    seen.last_words = reading.words_or_finding();
    if (logged.blame) seen.blame = logged.blame;
    if (reading.alarm == Alarm::kNone) seen.summary += kAfterPrinting;
    if (reading.may_be_anothers) seen.summary += ", and " + reading.file + " had just said";
    if (reading.alarm != Alarm::kNone || seen.cause != Cause::kAppCrash)
      seen.advice = logged.advice;
  }
}

bool names_interpreter(std::string_view text) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"libR.so", "Rscript", "*** caught ", "julia", ".jl:", "python", "Python", "libjvm",
       "Java Runtime", "octave", "MATLAB"});
  return std::ranges::any_of(kNames, [&](auto name) { return contains(text, name); });
}

}  // namespace muster::verdict

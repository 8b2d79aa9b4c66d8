#include "verdict/reading.h"

#include <algorithm>
#include <array>

namespace muster::verdict {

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
      if (reading.verdict.last_words.empty()) reading.verdict.last_words = reading.finding;
      reading.verdict = {
          .cause = Cause::kAppExit,
          .last_words = reading.verdict.last_words,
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

void add_reading(Verdict& seen, const Reading& reading) {
  const Verdict& logged = reading.verdict;
  if (explains_itself(reading)) {
    seen.cause = logged.cause;
    seen.blame = logged.blame;
    seen.advice = logged.advice;
    seen.last_words = logged.last_words.empty() ? reading.finding : logged.last_words;
  } else if (!is_seen_by_launcher(logged.cause) &&
             (reading.alarm != Alarm::kNone || !logged.last_words.empty())) {
    seen.last_words = logged.last_words.empty() ? reading.finding : logged.last_words;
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

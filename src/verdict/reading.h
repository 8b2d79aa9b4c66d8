#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "verdict/verdict.h"

namespace muster::verdict {

/// How plainly some words report a failure.
enum class Alarm : std::uint8_t {
  kNone,
  kHint,     ///< They may: "too many cells".
  kFailure,  ///< Something could not be done: "cannot open mesh.dat".
  kError,    ///< They call themselves an error.
};

/// What a log shows.
struct Reading {
  Verdict verdict;
  Alarm alarm = Alarm::kNone;  ///< Of the verdict's last words.
  std::string finding;         ///< The line that a rule took for the cause, if one did.
  std::string later;           ///< What went wrong in a later step, if anything.
  std::string file;            ///< Set if the words are from a file that had just been written.
  bool may_be_anothers = false;
  bool is_of_launch = false;  ///< The first failure is a launch's, whose verdict was in the log.
  bool has_later_launch = false;  ///< A launch's verdict comes after the first failure.
  bool has_lost_peer = false;     ///< A process says that another has gone.
  bool has_workers = false;       ///< The program is a launcher itself, as torchrun is.
  bool names_worker = false;      ///< If so, the verdict's rank is a worker that failed by itself.

  /// The program's last words, or else the line that a rule took for the cause.
  const std::string& words_or_finding() const {
    return verdict.last_words.empty() ? finding : verdict.last_words;
  }
};

/// What is known of a program's end apart from its log.
enum class End : std::uint8_t { kUnknown, kFailed };

/// The end of something that a program wrote.
struct Tail {
  std::string name;  ///< "stdout", "stderr" or a path.
  std::string text;
  bool may_be_anothers = false;  ///< It is a file that only its time ties to the program.
  MUSTER_FIELDS({1, name}, {2, text}, {3, may_be_anothers})
};

/// Reads the tails as the logs of one job.
using ReadLog = std::function<Reading(std::span<const Tail>, End)>;

/// Ends a summary whose last words are only the last thing that was printed.
inline constexpr std::string_view kAfterPrinting = ", after printing";

/// Whether the verdict offers its last words as no reason. Only the summary can show that, since a
/// verdict may have been read back from a log.
bool has_incidental_words(const Verdict& verdict);

/// Removes such words from the verdict, and gives them.
std::string take_incidental_words(Verdict& verdict);

/// The advice for a program that failed and gave no reason.
inline constexpr const char* kAdviceOnSilence =
    "it reported no error, so read its last lines, and look for a log file of its own";

/// The advice for a job that reported an error, and then sat until its time limit.
inline constexpr const char* kAdviceOnStall =
    "it may have been waiting ever since that error, and then more time will not help";

/// Whether a launcher sees such an event for itself, so that a rank's text is no evidence of it.
bool is_seen_by_launcher(Cause cause);

/// Whether a rule has found a cause that says more than how the program ended.
bool explains_itself(const Reading& reading);

/// Whether the reason may be in a file: the output gives none, or refers the reader elsewhere.
bool leaves_room_for_files(const Reading& printed);

/// What the files show, if one of them ends on an error and says more than the program printed.
std::optional<Reading> reading_of_files(std::span<const Tail> files, const Reading& printed,
                                        const ReadLog& read_log);

/// Takes the cause from what a log shows, and with it the blame and the advice.
void adopt_cause(Verdict& seen, const Verdict& logged);

/// Adds to a generic verdict the words, and any deeper cause, that were found in the program's log.
void add_reading(Verdict& seen, const Reading& reading);

/// Whether a frame, or a program's name, is that of R, Julia, Python, Java or their like.
bool names_interpreter(std::string_view text);

/// A sanitizer is of no use for a crash under an interpreter.
inline constexpr const char* kAdviceUnderInterpreter =
    "the crash is in compiled code under the interpreter: update or reinstall the package that it "
    "was calling, with the modules loaded that the job loads";

}  // namespace muster::verdict

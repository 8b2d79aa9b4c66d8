#include "verdict/log/remarks.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "verdict/log/wording.h"

namespace muster::verdict::log {
namespace {

// These keep a verdict within 30 lines.
constexpr std::size_t kMaxEvidence = 14;
constexpr std::size_t kMaxListed = 5;  // Lines of fallout, and of notes.

}  // namespace

std::string place_of(const Finding& finding, const Findings& findings) {
  const std::string file =
      findings.files.size() > 1 ? findings.files[finding.file].name + ":" : "line ";
  if (finding.count == 1) return fmt::format("{}{}", file, finding.first_line);
  return fmt::format("{}{} and {} more", file, finding.first_line, finding.count - 1);
}

void add_once(Strings& lines, std::string line) {
  if (lines.size() < kMaxListed && std::ranges::count(lines, line) == 0)
    lines.push_back(std::move(line));
}

void add_quotes(Verdict& verdict, const std::vector<Evidence>& quotes) {
  for (const Evidence& quote : quotes) {
    const bool is_new = std::ranges::none_of(verdict.evidence, [&](const Evidence& known) {
      return known.text == quote.text || (known.file == quote.file && known.line == quote.line);
    });
    if (is_new && verdict.evidence.size() < kMaxEvidence) verdict.evidence.push_back(quote);
  }
}

void note_harmless(Verdict& verdict, const Finding& finding, const Findings& findings) {
  const bool went_on = finding.is_followed_by_progress || finding.was_got_over() ||
                       finding.last_line <= findings.files[finding.file].calm_until ||
                       std::ranges::count(findings.all, Role::kSuccess, &Finding::role) != 0;
  const char* heading = verdict.cause != Cause::kNone ? "not the cause"
                        : went_on                     ? "survived"
                                                      : "a warning";
  const std::string what = finding.rule->survivable && !finding.words.text.empty()
                               ? finding.words.text
                               : describe(finding, named_by(finding, findings));
  if (std::ranges::none_of(verdict.notes, [&](const auto& note) { return contains(note, what); }))
    add_once(verdict.notes, fmt::format("{}: {} ({})", heading, what, place_of(finding, findings)));
}

void note_step(Verdict& verdict, std::string_view step) {
  const auto [job, number_text] = cut(step, '.');
  const auto number = parse_integer<std::uint16_t>(number_text);
  if (!number || *number == 0) return;
  add_once(
      verdict.notes,
      fmt::format(
          "the step is {} and not {}.0 because Slurm numbers a job's steps from 0, and {} had been "
          "started before it: every srun makes one, also the srun that mpiexec runs to start its "
          "daemons",
          step, job, count_of(*number, "step")));
}

const Finding* first_of_later_step(const Findings& findings, const Finding* root) {
  const Finding* first = nullptr;
  for (const Finding& f : findings.all) {
    const bool has_failed =
        f.role == Role::kFault || (shows_failure(f.role) && f.role != Role::kFallout);
    if (&f == root || !has_failed || f.was_got_over()) continue;
    if (f.launch_verdict) return &f;
    if (first == nullptr && f.is_of_later_step) first = &f;
  }
  return first;
}

std::string describe_with_words(const Finding& finding, const Findings& findings) {
  const std::string text = describe(finding, named_by(finding, findings));
  const bool adds_words = !finding.launch_verdict && finding.words.alarm == Alarm::kError;
  return adds_words ? text + ": " + finding.words.text : text;
}

void account_for(Verdict& verdict, const Finding& other, const Finding& root,
                 const RanksAndHosts& guilty, const Findings& findings) {
  if (other.role == Role::kSuccess || other.role == Role::kNoise || other.role == Role::kVerdict ||
      other.role == Role::kComplaint || other.is_of_later_step) {
    return;
  }
  if (other.was_got_over()) return note_harmless(verdict, other, findings);
  const RanksAndHosts involved = named_by(other, findings);
  const bool same_process =
      reports_death(other.role) && !guilty.ranks.empty() && involved.ranks == guilty.ranks;
  if ((other.cause == root.cause && root.cause != Cause::kUnknown) || same_process) {
    return add_quotes(verdict, other.quotes);
  }
  const bool is_past = other.last_line <= findings.files[other.file].calm_until;
  if (is_survivable_cause(other.role) || (is_past && !shows_failure(other.role))) {
    return note_harmless(verdict, other, findings);
  }
  if (other.is_victim()) return;
  std::string text = describe(other, involved);
  if (other.role == Role::kEnding) text = "only later, " + text;
  const int signal = other.status ? other.status->signal : 0;
  if ((signal == SIGTERM || signal == SIGKILL) && root.cause != Cause::kUnknown) {
    text += ", which is how the rest of a failed job is cleared away";
  }
  add_once(verdict.fallout, fmt::format("{} ({})", text, place_of(other, findings)));
}

}  // namespace muster::verdict::log

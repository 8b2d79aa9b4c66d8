#include "verdict/log/explain.h"

#include <fmt/core.h>

#include <algorithm>

#include "verdict/log/explain_failure.h"
#include "verdict/log/remarks.h"
#include "verdict/log/root_cause.h"
#include "verdict/log/wording.h"

namespace muster::verdict::log {
namespace {

/// Whether the job is shown to have reached its end after the words.
bool ended_well_after(const Testimony& testimony, const Findings& findings) {
  return std::ranges::any_of(findings.all, [&](const Finding& f) {
    const bool is_later = &findings.files[f.file] != testimony.file || f.rule->unordered ||
                          f.last_line > testimony.file->final_error_line;
    // A scheduler sees only how the script ended, and a script goes on after most errors.
    const bool is_only_script = f.rule->of_system && testimony.words->alarm == Alarm::kError;
    const bool is_weak = testimony.words->alarm != Alarm::kError;
    return f.role == Role::kSuccess && (is_later || is_weak) && !is_only_script;
  });
}

/// No rule found a failure. That is good news unless the log is empty, or ends on an error.
Reading explain_quiet(const Findings& findings, End end) {
  if (std::ranges::all_of(findings.files, &LogFile::blank)) {
    return {{.cause = Cause::kUnknown,
             .summary = findings.files.size() == 1 ? findings.files[0].name + " is empty"
                                                   : "the logs are empty",
             .advice = "the job may not have started, may not have been able to write here, or "
                       "may have been killed with its output still buffered: see its other log "
                       "and its accounting record"}};
  }
  if (end == End::kFailed) return explain_by_words(testimony_for(nullptr, findings));
  if (const auto last = final_testimony(findings); last && !ended_well_after(*last, findings))
    return explain_by_words(*last);

  Verdict verdict;
  const auto success = std::ranges::find(findings.all, Role::kSuccess, &Finding::role);
  if (success != findings.all.end()) {
    verdict.summary = "the job ran to its end";
    add_quotes(verdict, success->quotes);
  } else {
    verdict.summary = "the log shows no failure";
    verdict.advice = "if the job did fail, add its other log or its accounting record";
  }
  for (const Finding& finding : findings.all) {
    if (reports_cause(finding.role) || finding.was_got_over())
      note_harmless(verdict, finding, findings);
  }
  return {verdict};
}

/// Whether a crash is that of a command which the script ran before the launch.
bool came_before(const Finding& crash, const Finding& launch) {
  if (crash.role != Role::kCrash || crash.rule->of_system || !precedes(crash, launch)) return false;
  const Verdict& verdict = *launch.launch_verdict;
  const bool is_of_other_kind =
      verdict.cause == Cause::kAppExit || verdict.cause == Cause::kAppAbort
          ? !verdict.last_words.empty()
          : usual_blame(verdict.cause) == Blame::kRequest;
  const std::string printed = render(verdict);
  // The launcher quotes a rank without any label that the log has.
  const std::string_view said = crash.quotes.front().text;
  const bool is_quoted = contains(printed, said.substr(said.size() / 2, 40));
  return is_of_other_kind && !is_quoted;
}

/// The lines after such a crash are the launch's, so only its own line is used.
Reading explain_earlier_command(const Finding& crash) {
  const Evidence& line = crash.quotes.front();
  const bool is_in_summary = !crash.what.empty();
  return {.verdict = {.cause = crash.cause,
                      .blame = crash.blame,
                      .summary = describe(crash, {}),
                      .last_words = is_in_summary            ? ""
                                    : crash.rule->survivable ? line.text
                                                             : crash.words.text,
                      .advice = crash.rule->advice.empty() ? advise_on(crash.words)
                                                           : fill_in(crash.rule->advice, crash, {}),
                      .evidence = crash.quotes},
          .alarm = Alarm::kError,
          .finding = line.text};
}

/// Muster's own verdict, with whatever more the log says.
Reading explain_launch(const Finding& launch, const Finding* root, const Findings& findings) {
  Reading reading{.verdict = *launch.launch_verdict, .is_of_launch = true};
  Verdict& verdict = reading.verdict;
  const RanksAndHosts guilty = named_by(launch, findings);
  if (guilty.ranks.size() == 1) verdict.rank = *guilty.ranks.begin();
  if (guilty.hosts.size() == 1) verdict.host = *guilty.hosts.begin();
  verdict.last_words = as_quote(verdict.last_words);
  const bool has_words = !verdict.last_words.empty();
  if (has_words && !has_incidental_words(verdict)) reading.alarm = Alarm::kError;
  if (root != nullptr && root->is_followed_by_progress && !reports_death(root->role))
    root = nullptr;
  if (is_generic(verdict.cause)) {
    const Reading logged = root != nullptr ? explain_failure(*root, findings)
                                           : explain_by_words(testimony_for(&launch, findings));
    // A launcher that says the program gave no reason has seen all that it printed.
    const bool takes_any = verdict.cause != Cause::kAppCrash && verdict.advice != kAdviceOnSilence;
    if (!has_words && (logged.alarm >= Alarm::kFailure || explains_itself(logged) || takes_any)) {
      add_reading(verdict, logged);
      add_quotes(verdict, logged.verdict.evidence);
      reading.alarm = logged.alarm;
    } else if (root != nullptr && root->rule->from_site && explains_itself(logged)) {
      // The launcher knows only the built-in rules.
      adopt_cause(verdict, logged.verdict);
    }
  }
  verdict.evidence.insert(verdict.evidence.begin(), launch.quotes.begin(), launch.quotes.end());
  return reading;
}

}  // namespace

Reading explain(const Findings& findings, End end) {
  const auto launch = std::ranges::find_if(
      findings.all, [](const Finding& f) { return f.launch_verdict && !f.is_of_later_step; });
  const bool has_launch = launch != findings.all.end();
  const Finding* root = root_cause(findings, has_launch ? End::kFailed : end);
  Reading reading;
  if (has_launch && (root == nullptr || !came_before(*root, *launch))) {
    reading = explain_launch(*launch, root, findings);
  } else if (has_launch) {
    reading = explain_earlier_command(*root);
  } else {
    reading = root != nullptr ? explain_failure(*root, findings) : explain_quiet(findings, end);
  }
  reading.has_later_launch = !reading.is_of_launch &&
                             std::ranges::count(findings.all, Role::kVerdict, &Finding::role) != 0;
  if (const Finding* later =
          first_of_later_step(findings, reading.is_of_launch ? &*launch : root)) {
    reading.later = describe_with_words(*later, findings);
    reading.verdict.notes.push_back(
        fmt::format("later, {} ({})", reading.later, place_of(*later, findings)));
  }
  if (std::ranges::all_of(findings.files, &LogFile::blank)) return reading;
  for (const LogFile& file : findings.files) {
    if (file.blank) add_once(reading.verdict.notes, file.name + " is empty");
  }
  return reading;
}

}  // namespace muster::verdict::log

#include "verdict/log/explain_failure.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"
#include "verdict/log/remarks.h"
#include "verdict/log/wording.h"

namespace muster::verdict::log {
namespace {

/// Puts the words in the headline, where they add to what the root cause says.
void add_words(Reading& reading, const Finding& root, const LastWords& words) {
  Verdict& verdict = reading.verdict;
  const bool is_said_already = !root.what.empty() && contains(verdict.summary, root.what) &&
                               !root.rule->of_system && words.line == root.first_line &&
                               words.text.size() <= root.quotes.front().text.size();
  if (words.text.empty() || is_said_already) return;
  if (reports_cause(root.role) && root.rule->of_system && root.role != Role::kEnding) return;
  if (root.role == Role::kEnding) {
    if (root.cause != Cause::kTimeLimit || words.alarm != Alarm::kError) return;
    verdict.summary += kAfterPrinting;
    verdict.advice = kAdviceOnStall;
  } else if (root.role == Role::kFallout || root.role == Role::kKilled) {
    if (words.alarm < Alarm::kFailure) return;
    verdict = {.cause = words.is_exception ? Cause::kAppCrash : Cause::kAppExit,
               .rank = words.rank,
               .summary = "the program stopped on an error"};
  } else if (words.alarm == Alarm::kNone && !reports_cause(root.role)) {
    if (root.role == Role::kCrash && root.status) return;
    verdict.summary += kAfterPrinting;
  } else if (is_generic(root.cause) && words.is_exception) {
    verdict.cause = Cause::kAppCrash;
  }
  verdict.last_words = words.text;
  reading.alarm = words.alarm;
  const bool is_fatal_signal = root.role == Role::kCrash && (root.status || root.rule->broad);
  if (is_generic(verdict.cause) && !is_fatal_signal &&
      (root.rule->advice.empty() || !is_generic(root.cause)))
    verdict.advice = advise_on(words);
}

/// Whether the words are those of an exception that only a lost peer brought on.
bool is_of_victim(const Testimony& testimony, const Findings& findings) {
  return std::ranges::any_of(findings.all, [&](const Finding& f) {
    return f.is_victim() && &findings.files[f.file] == testimony.file &&
           f.first_line <= testimony.words->line && testimony.words->line <= f.last_line + 1;
  });
}

void add_proof(Verdict& verdict, const Finding& root, const Testimony& testimony,
               const RanksAndHosts& guilty, const Findings& findings) {
  const bool has_words = !verdict.last_words.empty();
  if (has_words) add_quotes(verdict, testimony.quotes());
  add_quotes(verdict, root.quotes);
  if (testimony.words->alarm >= Alarm::kFailure) add_quotes(verdict, testimony.quotes());
  if (root.role == Role::kFallout || (root.role == Role::kKilled && has_words))
    account_for(verdict, root, root, guilty, findings);
  if (guilty.corroboration != nullptr) add_quotes(verdict, guilty.corroboration->quotes);
  // A cause that a rule knows may be only a part of what the program said.
  if (const LogFile& file = findings.files[root.file];
      file.ends_on_error && reports_cause(root.role) && root.role != Role::kEnding) {
    add_quotes(verdict, Testimony{&file.last_words, &file}.quotes());
  }
}

}  // namespace

Reading explain_failure(const Finding& root, const Findings& findings) {
  const RanksAndHosts guilty = culprits(root, findings);
  const Testimony testimony = testimony_for(&root, findings);
  Reading reading{{.cause = root.cause,
                   .blame = root.blame,
                   .summary = describe(root, guilty),
                   .advice = advise(root, guilty, findings.files[root.file])}};
  reading.finding = root.quotes.front().text;
  Verdict& verdict = reading.verdict;
  if (guilty.ranks.size() == 1) verdict.rank = *guilty.ranks.begin();
  if (guilty.hosts.size() == 1) verdict.host = *guilty.hosts.begin();
  if (guilty.hosts.size() > 1) verdict.hosts = {guilty.hosts.begin(), guilty.hosts.end()};
  if (root.role == Role::kKilled) verdict.summary += ", and the log does not say by whom";
  if (root.role == Role::kFallout)
    verdict.summary = "the job failed, but the log holds only the consequences";
  const bool are_victims_words = is_of_victim(testimony, findings);
  if (!are_victims_words) add_words(reading, root, *testimony.words);
  reading.has_lost_peer = std::ranges::any_of(findings.all, [](const Finding& f) {
    return f.role == Role::kLink ||
           (f.role == Role::kFallout && f.rule->excuses && !f.rule->mpiexec);
  });
  // A child's status alone shows no launcher, since a rank's DataLoader reports one too.
  reading.has_workers =
      !tasks_are_ranks(findings) && std::ranges::any_of(findings.all, [](const Finding& f) {
        return f.is_pinned || (f.rule->mpiexec && f.role == Role::kFallout);
      });
  reading.names_worker = reading.has_workers && verdict.rank && guilty.ranks.size() == 1 &&
                         (findings.victims.empty() ? !are_victims_words || root.role != Role::kExit
                                                   : !findings.victims.contains(*verdict.rank));
  if (reading.alarm == Alarm::kNone && !root.what.empty() && root.role != Role::kKilled &&
      (!root.rule->of_system || (root.role == Role::kAbort && !parse_integer<int>(root.what)))) {
    // The rule's own sentence holds what was said.
    reading.alarm = Alarm::kError;
  }

  add_proof(verdict, root, testimony, guilty, findings);
  if (!root.rule->note.empty()) verdict.notes.push_back(fill_in(root.rule->note, root, guilty));
  if (abridges_hosts(guilty)) {
    verdict.notes.push_back(
        fmt::format("the {} hosts are {}", verdict.hosts.size(), fold_hosts(verdict.hosts)));
  }
  note_step(verdict, findings.step);
  for (const Finding& other : findings.all) {
    if (&other != &root) account_for(verdict, other, root, guilty, findings);
  }
  return reading;
}

Reading explain_by_words(const Testimony& testimony) {
  const LastWords& words = *testimony.words;
  Verdict verdict{.cause = words.is_exception   ? Cause::kAppCrash
                           : words.is_mpi_abort ? Cause::kAppAbort
                                                : Cause::kAppExit,
                  .rank = words.rank,
                  .last_words = words.text,
                  .advice = advise_on(words)};
  verdict.summary = words.rank ? fmt::format("rank {}", *words.rank) : "the program";
  verdict.summary += words.alarm != Alarm::kNone ? " stopped on an error"
                     : words.text.empty()        ? " failed"
                                                 : fmt::format(" failed{}", kAfterPrinting);
  add_quotes(verdict, testimony.quotes());
  return {verdict, words.alarm};
}

}  // namespace muster::verdict::log

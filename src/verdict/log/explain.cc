#include "verdict/log/explain.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/host_list.h"
#include "verdict/log/culprit.h"
#include "verdict/log/root_cause.h"
#include "verdict/log/wording.h"

namespace muster::verdict::log {
namespace {

constexpr std::size_t kMaxEvidence = 6;
constexpr std::size_t kMaxListed = 8;          // Lines of fallout, and of notes.
constexpr std::uint64_t kComplaintReach = 40;  // Lines between a complaint and the death.
constexpr std::uint64_t kQuotedLastLines = 5;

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

std::string place_of(const Finding& finding, const Findings& findings) {
  const std::string file =
      findings.files.size() > 1 ? findings.files[finding.file].name + ":" : "line ";
  if (finding.count == 1) return fmt::format("{}{}", file, finding.first_line);
  return fmt::format("{}{} and {} more", file, finding.first_line, finding.count - 1);
}

void note_harmless(Verdict& verdict, const Finding& finding, const Findings& findings) {
  add_once(
      verdict.notes,
      fmt::format("{}: {} ({})", verdict.cause == Cause::kNone ? "survived" : "not the cause",
                  describe(finding, named_by(finding, findings)), place_of(finding, findings)));
}

/// "146557.1 is the job's second step", which puzzles those who started only one.
void note_step(Verdict& verdict, std::string_view step) {
  const auto [job, number_text] = cut(step, '.');
  const auto number = parse_integer<std::uint16_t>(number_text);
  if (!number || *number == 0) return;
  verdict.notes.push_back(fmt::format(
      "the step is {} and not {}.0 because Slurm numbers a job's steps from 0, and {} had been "
      "started before it: every srun makes one, also the srun that mpiexec runs to start its "
      "daemons",
      step, job, count_of(*number, "step")));
}

bool is_hint(Role role) { return role == Role::kWarning || role == Role::kSuspect; }

/// Sorts a finding other than the root into proof, fallout or a side note.
void account_for(Verdict& verdict, const Finding& other, const Finding& root,
                 const RanksAndHosts& guilty, const Findings& findings) {
  if (other.role == Role::kSuccess || other.role == Role::kNoise) return;
  const RanksAndHosts involved = named_by(other, findings);
  const bool same_process =
      reports_death(other.role) && !guilty.ranks.empty() && involved.ranks == guilty.ranks;
  if ((other.cause == root.cause && root.cause != Cause::kUnknown) || same_process) {
    return add_quotes(verdict, other.quotes);
  }
  const bool is_past = other.last_line <= findings.files[other.file].calm_until;
  if (is_hint(other.role) || (is_past && !shows_failure(other.role))) {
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

Verdict explain_failure(const Finding& root, const Findings& findings) {
  const RanksAndHosts guilty = culprits(root, findings);
  Verdict verdict{.cause = root.cause,
                  .blame = root.blame,
                  .summary = describe(root, guilty),
                  .advice = advise(root, guilty)};
  if (guilty.ranks.size() == 1) verdict.rank = *guilty.ranks.begin();
  if (guilty.hosts.size() == 1) verdict.host = *guilty.hosts.begin();
  if (guilty.hosts.size() > 1) verdict.hosts = {guilty.hosts.begin(), guilty.hosts.end()};
  add_quotes(verdict, root.quotes);
  if (root.role == Role::kVerdict) return verdict;

  if (root.role == Role::kKilled) verdict.summary += ", and the log does not say by whom";
  if (root.role == Role::kFallout) {
    verdict.summary = "the job failed, but the log holds only the consequences";
    account_for(verdict, root, root, guilty, findings);
  }
  if (guilty.corroboration != nullptr) add_quotes(verdict, guilty.corroboration->quotes);
  if (root.role == Role::kAbort || root.role == Role::kExit || root.cause == Cause::kUnknown) {
    for (const Evidence& complaint : findings.files[root.file].complaints) {
      if (complaint.line + kComplaintReach >= root.first_line) add_quotes(verdict, {complaint});
    }
  }
  if (!root.rule->note.empty()) verdict.notes.push_back(fill_in(root.rule->note, root, guilty));
  if (abridges_hosts(guilty)) {
    verdict.notes.push_back(
        fmt::format("the {} hosts are {}", verdict.hosts.size(), fold_hosts(verdict.hosts)));
  }
  note_step(verdict, findings.step);
  for (const Finding& other : findings.all) {
    if (&other != &root) account_for(verdict, other, root, guilty, findings);
  }
  return verdict;
}

/// No rule found a failure. That is good news unless the log is empty, or ends on an error.
Verdict explain_quiet(const Findings& findings) {
  Verdict verdict{.cause = Cause::kUnknown};
  if (std::ranges::all_of(findings.files, &LogFile::blank)) {
    verdict.summary =
        findings.files.size() == 1 ? findings.files[0].name + " is empty" : "the logs are empty";
    verdict.advice =
        "the job may not have started, may not have been able to write here, or may have been "
        "killed with its output still buffered: see its other log and its accounting record";
    return verdict;
  }
  const auto success = std::ranges::find(findings.all, Role::kSuccess, &Finding::role);
  for (const LogFile& file : findings.files) {
    if (success != findings.all.end() || file.complaints.empty()) continue;
    if (file.complaints.back().line + kQuotedLastLines <= file.lines) continue;
    verdict.summary = "the log ends on an error that no rule knows";
    verdict.advice =
        "read the lines quoted, and check the job's exit status in its accounting record";
    add_quotes(verdict, file.complaints);
    return verdict;
  }
  verdict.cause = Cause::kNone;
  if (success != findings.all.end()) {
    verdict.summary = "the job ran to its end";
    add_quotes(verdict, success->quotes);
  } else {
    verdict.summary = "the log shows no failure";
    verdict.advice = "if the job did fail, add its other log or its accounting record";
  }
  for (const Finding& finding : findings.all) {
    if (reports_cause(finding.role)) note_harmless(verdict, finding, findings);
  }
  return verdict;
}

}  // namespace

Verdict explain(const Findings& findings) {
  const Finding* root = root_cause(findings);
  Verdict verdict = root != nullptr ? explain_failure(*root, findings) : explain_quiet(findings);
  if (std::ranges::all_of(findings.files, &LogFile::blank)) return verdict;
  for (const LogFile& file : findings.files) {
    if (file.blank) add_once(verdict.notes, file.name + " is empty");
  }
  return verdict;
}

}  // namespace muster::verdict::log

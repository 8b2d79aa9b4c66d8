#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/host_list.h"
#include "verdict/judge.h"
#include "verdict/judge_rank.h"
#include "verdict/speaker.h"
#include "verdict/suspicion.h"

namespace muster::verdict {
namespace {

struct Suspect {
  const RankRecord* rank_record = nullptr;
  Suspicion suspicion = Suspicion::kNone;
};

/// A batch system signals the ranks too, and their deaths can be heard of before its signal to us.
bool may_be_interrupted(const RankRecord& rank_record) {
  const int signal = rank_record.report.status.value_or(ExitStatus{}).shell_code() - 128;
  return rank_record.after_interruption ||
         (is_request_to_end(signal) &&
          (signal != SIGKILL || rank_record.report.memory_kill.empty()));
}

Suspect prime_suspect(const RunRecord& record) {
  Suspect prime;
  for (const RankRecord& rank_record : record.rank_records) {
    if (record.interruption && may_be_interrupted(rank_record)) continue;
    const Suspicion suspicion = suspicion_of(
        rank_record.report, record.worlds_in_mpi.contains(rank_record.report.process.world),
        /*is_first=*/prime.rank_record == nullptr);
    if (degree_of(suspicion) > degree_of(prime.suspicion)) prime = {&rank_record, suspicion};
  }
  return prime;
}

/// The leader passes an interruption on to the ranks as a signal, before it stops those that
/// remain.
bool was_stopped_by_us(const RankRecord& rank_record) {
  const RankReport& report = rank_record.report;
  const int signal = report.status.value_or(ExitStatus{}).shell_code() - 128;
  return report.signalled_by_us || (rank_record.after_interruption && !report.abort_code &&
                                    is_request_to_end(signal) && report.memory_kill.empty());
}

/// What became of the ranks other than `culprit`, in one line.
Strings fold_fallout(const RunRecord& record, const RankRecord* culprit) {
  constexpr std::size_t kMaxKinds = 4;
  std::map<std::string, std::vector<ProcessId>> by_end;
  for (const RankRecord& rank_record : record.rank_records) {
    const RankReport& report = rank_record.report;
    if (&rank_record == culprit ||
        (!report.abort_code && report.status.value_or(ExitStatus{}).ok()))
      continue;
    const std::string end = was_stopped_by_us(rank_record) ? "stopped by Muster"
                            : report.abort_code            ? "aborted"
                            : report.status->signal != 0
                                ? "killed by " + signal_name(report.status->signal)
                                : report.status->text();
    by_end[by_end.size() < kMaxKinds || by_end.contains(end) ? end : "failed otherwise"].push_back(
        report.process);
  }
  Strings parts;
  for (const auto& [end, ranks] : by_end)
    parts.push_back(fmt::format("{} {}", name_ranks(ranks), end));
  return parts.empty() ? parts : Strings{join(parts, "; ")};
}

Judgement blame_host(const RunRecord& record) {
  const LostHost& first = record.lost_hosts.front();
  Verdict verdict{.cause = Cause::kNodeFailure,
                  .advice =
                      "run it again; with --restarts and a spare, Muster does that itself. "
                      "Tell the site's administrators which host failed"};
  for (const LostHost& lost : record.lost_hosts) verdict.hosts.push_back(lost.host);
  if (verdict.hosts.size() > 1) {
    verdict.summary = fmt::format("{} were lost: {}", fold_hosts(verdict.hosts), first.how);
  } else {
    verdict.host = first.host;
    const std::string ranks =
        first.ranks.empty() ? "" : ", which ran " + name_ranks(first.ranks) + ",";
    verdict.summary = fmt::format("{}{} was lost: {}", first.host, ranks, first.how);
  }
  return {verdict, kExitMachinesFailed};
}

/// A rank that has reported an error and not left keeps the others waiting.
Judgement judge_hang_with_words(const RunRecord& record, const ReadLog& read_log) {
  Judgement judgement{judge_hang(*record.hang), kExitOutOfTime};
  Verdict& verdict = judgement.verdict;
  // The error of any rank but the awaited one may be days old, since most ranks print little.
  judgement.hung_after_exception = has_raised(record, verdict.rank, read_log);
  const auto speech = find_complaint(record, read_log);
  if (!speech) return judgement;
  const Verdict& logged = speech->reading.verdict;
  verdict.summary += fmt::format("; {} had said", name_rank(speech->speaker));
  verdict.last_words = speech->reading.words_or_finding();
  if (logged.cause == Cause::kGpu && logged.blame == Blame::kMachine) {
    add_reading(verdict, speech->reading);
    verdict.rank = number(speech->speaker.rank);
    verdict.host = record.outputs.at(speech->speaker).host;
  }
  return judgement;
}

/// Whether the host that was lost, or is shutting down, explains this failure of a rank.
bool follows_from_host(const RunRecord& record, const Suspect& suspect, const ReadLog& read_log) {
  if (degree_of(suspect.suspicion) < degree_of(Suspicion::kLostHost)) return true;
  // A library that has lost a peer may crash as it is torn down.
  const RankReport& report = suspect.rank_record->report;
  const auto output = record.outputs.find(report.process);
  return is_crash_signal(fatal_signal(report)) && output != record.outputs.end() &&
         read_log(output->second.tails, End::kFailed).has_lost_peer;
}

/// After a signal, a job whose ranks all ended well has simply done as it was asked.
bool was_cut_short(const RunRecord& record) {
  if (!record.interruption) return false;
  const auto ended_well = [](const RankRecord& rank_record) {
    return rank_record.report.status && rank_record.report.status->ok() &&
           !rank_record.report.signalled_by_us && rank_record.report.mpi != MpiState::kInitialised;
  };
  return record.interruption->cause != Cause::kCancelled || record.rank_count == 0 ||
         record.rank_records.size() < record.rank_count ||
         !std::ranges::all_of(record.rank_records, ended_well);
}

}  // namespace

Judgement judge_run(const RunRecord& record, const ReadLog& read_log) {
  if (record.hang && record.lost_hosts.empty()) return judge_hang_with_words(record, read_log);

  Suspect prime = prime_suspect(record);
  const bool is_shutting_down = record.interruption && record.interruption->host;
  if (is_shutting_down && follows_from_host(record, prime, read_log)) prime = {};
  const bool blames_host = !record.lost_hosts.empty() && !record.interruption &&
                           follows_from_host(record, prime, read_log);
  Judgement judgement;
  if (blames_host) {
    judgement = blame_host(record);
  } else if (prime.rank_record != nullptr) {
    prime.rank_record = look_past_victim(record, *prime.rank_record, read_log);
    judgement = judge_rank(record, prime.rank_record, read_log);
    judgement.hung_after_exception =
        judgement.verdict.cause == Cause::kHang && has_raised(record, std::nullopt, read_log);
  } else if (was_cut_short(record)) {
    const auto& [cause, summary, advice, exit_code, host] = *record.interruption;
    judgement = {{.cause = cause, .host = host, .summary = summary, .advice = advice}, exit_code};
  } else {
    return {{.summary =
                 fmt::format("{} of {} ran to the end on {}", count_of(record.rank_count, "rank"),
                             record.program, count_of(record.host_count, "host"))}};
  }
  Verdict& verdict = judgement.verdict;
  verdict.fallout = fold_fallout(record, blames_host ? nullptr : prime.rank_record);
  if (!record.refused_spawn.empty()) verdict.evidence.push_back({record.refused_spawn});
  if (!blames_host && !record.lost_hosts.empty()) {
    Strings lost;
    for (const LostHost& one : record.lost_hosts) lost.push_back(one.host);
    verdict.notes.push_back(fmt::format("contact with {} was lost meanwhile", fold_hosts(lost)));
  }
  return judgement;
}

}  // namespace muster::verdict

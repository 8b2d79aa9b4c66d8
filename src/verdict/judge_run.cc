#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/host_list.h"
#include "verdict/judge.h"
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

/// What became of the ranks other than `culprit`, in one line.
Strings fold_fallout(const RunRecord& record, const RankRecord* culprit) {
  constexpr std::size_t kMaxKinds = 4;
  std::map<std::string, std::vector<ProcessId>> by_end;
  for (const RankRecord& rank_record : record.rank_records) {
    const RankReport& report = rank_record.report;
    if (&rank_record == culprit ||
        (!report.abort_code && report.status.value_or(ExitStatus{}).ok()))
      continue;
    const std::string end = report.signalled_by_us ? "stopped by Muster"
                            : report.abort_code    ? "aborted"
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

void describe_signal_death(const RankReport& report, const std::string& who, Verdict& verdict) {
  const int signal = fatal_signal(report);
  const Frame* place = program_frame(report.stack);
  verdict.summary = fmt::format("{} was killed by {}{}", who, describe_signal(signal),
                                place == nullptr ? "" : " in " + place->text());
  if (!report.memory_kill.empty()) {
    verdict.cause = Cause::kOutOfMemory;
    verdict.summary = who + " was killed by the kernel for lack of memory";
    verdict.evidence.push_back({report.memory_kill});
    verdict.advice = "ask for more memory, or put fewer ranks on each host with --per-host";
    if (report.was_within_memory) {
      verdict.summary += " on its host, though the job was within its own limit";
      verdict.blame = Blame::kMachine;
      verdict.advice = "run it again: something else had filled the host's memory";
    }
  } else if (signal == SIGILL) {
    verdict.cause = Cause::kIllegalInstruction;
    verdict.advice = "rebuild it for the oldest processor that it runs on, without -march=native";
  } else if (is_crash_signal(signal)) {
    verdict.cause = Cause::kAppCrash;
    verdict.advice = place != nullptr && !place->file.empty()
                         ? "look at that line; if it seems right, rebuild with -fsanitize=address"
                         : "rebuild with -g to see the file and line";
  } else if (signal == SIGXCPU || signal == SIGXFSZ) {
    verdict.cause = Cause::kResourceLimit;
    verdict.blame = Blame::kRequest;
    verdict.advice = fmt::format("raise ulimit {}", signal == SIGXCPU ? "-t" : "-f");
  } else if (is_request_to_end(signal)) {
    verdict.cause = Cause::kUnknown;
    verdict.evidence.push_back(
        {signal == SIGKILL ? "Muster did not send it, and the kernel counts no kill for memory"
                           : "Muster did not send it"});
    verdict.advice = "ask who or what kills processes on that host";
  } else {
    verdict.cause = Cause::kAppCrash;
    verdict.advice = "have the program handle that signal, or ignore it";
  }
}

Judgement blame_rank(const RunRecord& record, const RankRecord& rank_record) {
  const RankReport& report = rank_record.report;
  const std::string who = fmt::format("{} on {}", name_rank(report.process), rank_record.host);
  Verdict verdict{.rank = number(report.process.rank), .host = rank_record.host};
  int code = report.status.value_or(ExitStatus{}).shell_code();
  if (report.problem) {
    verdict.cause = report.problem->cause;
    verdict.summary = fmt::format("{} cannot run: {}", who, report.problem->text);
    verdict.advice = report.problem->advice;
    code = exit_code_for(verdict.cause);
  } else if (report.abort_code) {
    verdict.cause = Cause::kAppAbort;
    const bool by_library = suspicion_of(report, true, true) == Suspicion::kLibraryAbort;
    verdict.summary =
        by_library ? fmt::format("{} was aborted by an error in an MPI call", who)
                   : fmt::format("{} called MPI_Abort with code {}", who, *report.abort_code);
    verdict.advice = "read what that rank printed last";
    code = *report.abort_code & 0xFF;
  } else if (report.mpi == MpiState::kSingleton) {
    verdict = {.cause = Cause::kMpiMismatch,
               .summary = fmt::format("{} ran as a world of its own, and never joined the {} ranks",
                                      who, record.rank_count),
               .advice =
                   "see that no wrapper drops the PMI_*, PMIX_* or OMPI_MCA_schizo variables, "
                   "and that the MPI library supports PMI-1 or PMIx"};
  } else if (fatal_signal(report) != 0) {
    describe_signal_death(report, who, verdict);
  } else if (code != 0) {
    verdict.cause = Cause::kAppExit;
    verdict.summary = fmt::format("{} {}", who, report.status->text());
    verdict.advice = "read what that rank printed last";
  } else {
    const char* call = report.mpi == MpiState::kUnused ? "MPI_Init" : "MPI_Finalize";
    verdict.cause = Cause::kAppExit;
    verdict.summary = fmt::format("{} exited without calling {}", who, call);
    verdict.advice = fmt::format("every rank must call {}; look for an early return or exit", call);
  }
  verdict.stack = stack_lines(report.stack);
  return {verdict, code == 0 ? 1 : code};
}

/// An exit or an abort is often only how a rank passes on a failure of some other kind.
void look_deeper(const RankReport& report, const ReadLog& read_log, Judgement& judgement) {
  Verdict& verdict = judgement.verdict;
  const auto is_generic = [](Cause cause) {
    return cause == Cause::kAppExit || cause == Cause::kAppAbort || cause == Cause::kAppCrash;
  };
  if (!is_generic(verdict.cause)) return;
  const int signal = fatal_signal(report);
  if (report.shared_memory_full && signal != SIGSEGV && signal != SIGFPE) {
    verdict.cause = Cause::kSharedMemory;
    verdict.summary += ", with /dev/shm full";
    verdict.advice = "remove what dead jobs have left in /dev/shm there, or make it larger";
    judgement.exit_code = kExitMachinesFailed;
    return;
  }
  const std::string_view said = trim(report.stderr_tail);
  if (said.empty() || (signal != 0 && signal != SIGABRT)) return;

  const Verdict logged = read_log(said);
  // These are events that the leader sees for itself. A rank's text is no evidence of them.
  const bool is_hearsay = usual_blame(logged.cause) == Blame::kNobody ||
                          logged.cause == Cause::kUnknown || logged.cause == Cause::kTimeLimit ||
                          logged.cause == Cause::kNodeFailure || logged.cause == Cause::kHang ||
                          logged.cause == Cause::kLaunchConnect;
  if (is_hearsay || logged.evidence.empty()) {
    constexpr std::size_t kMaxQuoted = 200;
    const std::string_view last_line = trim(said.substr(said.rfind('\n') + 1));
    verdict.evidence.push_back({fmt::format("it last said: {}", last_line.substr(0, kMaxQuoted))});
    return;
  }
  verdict.evidence.push_back({"it said: " + logged.evidence.front().text});
  if (is_generic(logged.cause)) return;
  verdict.cause = logged.cause;
  verdict.blame = logged.blame;
  verdict.summary += ": " + logged.summary;
  verdict.advice = logged.advice;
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
  if (record.hang) return {judge_hang(*record.hang), kExitOutOfTime};

  const Suspect prime = prime_suspect(record);
  const bool blames_host = !record.lost_hosts.empty() &&
                           degree_of(prime.suspicion) < degree_of(Suspicion::kLostHost) &&
                           !record.interruption;
  Judgement judgement;
  if (blames_host) {
    judgement = blame_host(record);
  } else if (prime.rank_record != nullptr) {
    judgement = blame_rank(record, *prime.rank_record);
    look_deeper(prime.rank_record->report, read_log, judgement);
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

#include "verdict/judge_rank.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "verdict/frames.h"
#include "verdict/speaker.h"
#include "verdict/suspicion.h"

namespace muster::verdict {
namespace {

const char* advice_on_crash(const Stack& stack, std::string_view program) {
  const Frame* place = program_frame(stack);
  // Under Python, a compiled frame is the program's only if the user has built it.
  const bool is_in_package =
      std::ranges::any_of(stack, &Frame::is_python)
          ? place != nullptr && place->is_python
          : names_interpreter(program) || names_interpreter(join(stack_lines(stack), " "));
  if (is_in_package) return kAdviceUnderInterpreter;
  return place != nullptr && !place->file.empty()
             ? "look at that line; if it seems right, rebuild with -fsanitize=address"
             : "rebuild with -g to see the file and line";
}

void describe_signal_death(const RankReport& report, const std::string& who,
                           std::string_view program, Verdict& verdict) {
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
    verdict.advice = advice_on_crash(report.stack, program);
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
    verdict.advice = kAdviceOnSilence;
    code = *report.abort_code & 0xFF;
  } else if (report.mpi == MpiState::kSingleton) {
    verdict = {.cause = Cause::kMpiMismatch,
               .summary = fmt::format("{} ran as a world of its own, and never joined the {} ranks",
                                      who, record.rank_count),
               .advice =
                   "see that no wrapper drops the PMI_*, PMIX_* or OMPI_MCA_schizo variables, "
                   "and that the MPI library supports PMI-1, PMI-2 or PMIx"};
  } else if (fatal_signal(report) != 0) {
    describe_signal_death(report, who, base_name(record.program), verdict);
  } else if (code != 0) {
    verdict.cause = Cause::kAppExit;
    verdict.summary = fmt::format("{} {}", who, report.status->text());
    verdict.advice = kAdviceOnSilence;
  } else {
    const char* call = report.mpi == MpiState::kUnused ? "MPI_Init" : "MPI_Finalize";
    verdict.cause = Cause::kAppExit;
    verdict.summary = fmt::format("{} exited without calling {}", who, call);
    verdict.advice = fmt::format("every rank must call {}; look for an early return or exit", call);
  }
  verdict.stack = stack_lines(report.stack);
  return {verdict, code == 0 ? 1 : code};
}

/// Whether the failure is a full /dev/shm, which programs pass on in any way.
bool blame_shared_memory(const RankReport& report, Judgement& judgement) {
  const int signal = fatal_signal(report);
  if (!report.shared_memory_full || signal == SIGSEGV || signal == SIGFPE) return false;
  judgement.verdict.cause = Cause::kSharedMemory;
  judgement.verdict.summary += ", with /dev/shm full";
  judgement.verdict.advice = "remove what dead jobs have left in /dev/shm there, or make it larger";
  judgement.exit_code = kExitMachinesFailed;
  return true;
}

/// The headline has the words, so only the other lines of what was said are worth quoting.
void quote_speech(const Speech& speech, Verdict& verdict) {
  const std::vector<Evidence>& lines = speech.reading.verdict.evidence;
  if (!speech.reading.file.empty() && !speech.reading.may_be_anothers)
    verdict.evidence.push_back({"that is from " + speech.reading.file});
  if (!speech.passed_over.empty())
    verdict.evidence.push_back({"the rank that failed first last printed: " + speech.passed_over});
  for (const Evidence& line : lines) {
    const auto parts = words(line.text);
    const auto is_known = [&](std::string_view word) {
      return word.size() < 4 || contains(verdict.last_words, word);
    };
    if (!std::ranges::all_of(parts, is_known) && !line.text.starts_with("Traceback ("))
      verdict.evidence.push_back({fmt::format("{}: {}", line.file, line.text)});
  }
}

/// The user thinks of torchrun's workers as the ranks, and not of the torchruns.
void blame_worker(const Reading& reading, Verdict& verdict) {
  const Verdict& logged = reading.verdict;
  verdict.notes.push_back(fmt::format("that is a worker of the launcher that ran as task {} on {}",
                                      *verdict.rank, *verdict.host));
  verdict.rank = logged.rank;
  verdict.summary = logged.summary.starts_with("rank ")
                        ? logged.summary
                        : fmt::format("rank {} on {} failed", *logged.rank, *verdict.host);
  adopt_cause(verdict, logged);
  verdict.last_words = logged.last_words;
}

/// The rank that reports the timeout of a collective is one that waited, and not the one at fault.
void blame_hang(const Reading& reading, Verdict& verdict) {
  verdict = {
      .cause = Cause::kHang,
      .summary = fmt::format("a rank on {} waited for the others until its timeout", *verdict.host),
      .last_words = reading.finding,
      .advice = "run it with a shorter --hang-after, which names the rank that they wait for"};
}

}  // namespace

Judgement judge_rank(const RunRecord& record, const RankRecord*& culprit, const ReadLog& read_log) {
  Judgement judgement = blame_rank(record, *culprit);
  const RankReport& report = culprit->report;
  if (!is_generic(judgement.verdict.cause) || report.problem ||
      blame_shared_memory(report, judgement))
    return judgement;
  const int signal = report.abort_code ? 0 : fatal_signal(report);
  const bool chose_its_end = signal == 0 || signal == SIGABRT;
  const Speech speech =
      find_speech(record, report.process, chose_its_end ? End::kFailed : End::kUnknown, read_log);
  if (chose_its_end && leaves_room_for_files(speech.reading))
    judgement.may_have_written = report.process;
  // A crash, or a return without MPI_Finalize, is explained by itself unless an error came first.
  const bool needs_error = signal != 0 || (!report.abort_code && report.status->ok());
  if (needs_error && speech.reading.alarm < (chose_its_end ? Alarm::kFailure : Alarm::kError) &&
      !(chose_its_end && explains_itself(speech.reading))) {
    return judgement;
  }
  Verdict& verdict = judgement.verdict;
  if (!chose_its_end) {
    verdict.last_words = speech.reading.verdict.last_words;
    if (!verdict.last_words.empty()) verdict.summary += kAfterPrinting;
    return judgement;
  }
  // The exit code is that of the first failure, whatever anybody printed.
  const RankRecord* speaker = own_failure_of(record, speech.speaker);
  if (speaker != nullptr && blame_rank(record, *speaker).exit_code == judgement.exit_code) {
    culprit = speaker;
    verdict = blame_rank(record, *speaker).verdict;
  } else if (speech.speaker != report.process) {
    verdict.rank = number(speech.speaker.rank);
    verdict.host = record.outputs.at(speech.speaker).host;
    verdict.summary += fmt::format(", and {} on {} said", name_rank(speech.speaker), *verdict.host);
  }
  if (speech.reading.names_worker) {
    blame_worker(speech.reading, verdict);
  } else if (speech.reading.verdict.cause == Cause::kHang && record.rank_count > 1) {
    blame_hang(speech.reading, verdict);
  } else {
    add_reading(verdict, speech.reading);
  }
  if (!verdict.last_words.empty()) quote_speech(speech, verdict);
  return judgement;
}

}  // namespace muster::verdict

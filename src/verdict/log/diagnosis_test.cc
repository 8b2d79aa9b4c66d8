#include "verdict/log/diagnosis.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "verdict/log/rule.h"

namespace muster::verdict::log {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const std::string kSegv = "srun: error: n2: task 5: Segmentation fault\n";
const std::string kAbort = "application called MPI_Abort(MPI_COMM_WORLD, 1) - process 3\n";
const std::string kExit = "srun: error: n2: task 5: Exited with exit code 1\n";
const std::string kKilled = "srun: error: n2: task 5: Killed\n";
const std::string kTerminated = "srun: error: n1: tasks 0-3: Terminated\n";
const std::string kReset = "[n1:7] mca_btl_tcp_frag_recv: readv failed: Connection reset by peer\n";
const std::string kRetries = "[n1:7:0:7] ib_mlx5_log.c:139  Transport retry count exceeded\n";
const std::string kTimeLimit = "error: *** JOB 9 ON n1 CANCELLED AT 10:00 DUE TO TIME LIMIT ***\n";
const std::string kDiskFull = "write: No space left on device\n";
const std::string kMemlock = "libibverbs: Warning: RLIMIT_MEMLOCK is 32768 bytes.\n";
const std::string kTraceback = "Traceback (most recent call last):\n  File \"a.py\", line 1\n";

std::string calm(int lines) {
  std::string text;
  for (int i = 0; i < lines; ++i) text += fmt::format("step {}\n", i);
  return text;
}

/// "cause rank host".
std::string brief(const Verdict& verdict) {
  return fmt::format("{} {} {}", label(verdict.cause),
                     verdict.rank ? std::to_string(*verdict.rank) : "-",
                     verdict.host.value_or("-"));
}

Verdict diagnose_text(const std::string& log) {
  return read_tails(std::array{Tail{"log", log}}, End::kUnknown).verdict;
}

std::string brief(const std::string& log) { return brief(diagnose_text(log)); }

TEST(Cause, IsFoundWhateverTheOrderOfItsFallout) {
  Strings lines{kSegv, kTerminated, kReset};
  std::ranges::sort(lines);
  do {
    EXPECT_EQ(brief(join(lines, "")), "app-crash 5 n2");
  } while (std::ranges::next_permutation(lines).found);
}

TEST(Cause, IsUnknownWhereThereIsOnlyFallout) {
  EXPECT_EQ(brief(kReset + kTerminated), "unknown - -");
  EXPECT_THAT(diagnose_text(kReset).advice, HasSubstr("collect"));
  EXPECT_EQ(brief(kKilled + kTerminated), "unknown 5 n2");
  EXPECT_EQ(brief(kTraceback + "ConnectionResetError: Connection reset by peer\n"), "unknown - -");
}

TEST(Cause, ComesBeforeAnEndingAndNeverAfterIt) {
  EXPECT_EQ(brief(kSegv + kTimeLimit), "app-crash 5 n2");
  EXPECT_EQ(brief(kTimeLimit + kSegv + kAbort + kDiskFull), "time-limit - -");
  EXPECT_EQ(brief(kDiskFull + calm(1000) + kTimeLimit), "time-limit - -");
  EXPECT_EQ(brief(kAbort + "srun: error: Node failure on n7\n"), "node-failure - n7");
}

TEST(Cause, IsTheFaultThatAnAbortCarries) {
  EXPECT_EQ(brief(kAbort), "app-abort 3 -");
  EXPECT_EQ(brief(kDiskFull + kAbort), "disk-full 3 -");
  EXPECT_EQ(brief(kTraceback + "OSError: [Errno 116] Stale file handle\n" + kExit),
            "filesystem 5 n2");
  EXPECT_EQ(brief("shmget failed: No space left on device\n"), "shared-memory - -");
}

TEST(Cause, IsABrokenLinkOnlyIfNobodyDiedFirst) {
  EXPECT_EQ(brief(kRetries + kAbort), "fabric - -");
  EXPECT_EQ(brief(kAbort + kRetries), "app-abort 3 -");
  EXPECT_EQ(brief(kRetries + kSegv), "app-crash 5 n2");
}

TEST(Cause, IsWhatAnExceptionCarries) {
  const std::string thrown = "terminate called after throwing an instance of 'c10::Error'\n";
  EXPECT_EQ(brief(thrown + "  what():  bad index\n" + kRetries), "app-crash - -");
  EXPECT_EQ(brief(thrown + "  what():  Watchdog caught collective operation timeout\n"),
            "hang - -");
  EXPECT_EQ(brief(thrown + "  what():  Connection reset by peer\n"), "unknown - -");
}

TEST(Cause, IsNotAnAbortThatAnswersSigterm) {
  EXPECT_EQ(brief("[3]PETSC ERROR: Caught signal number 15 Terminate\n" + kAbort), "unknown - -");
  EXPECT_EQ(brief("[2]PETSC ERROR: Caught signal number 15 Terminate\n" + kAbort), "app-abort 3 -");
}

TEST(Cause, IsNotReadFromTheSourceLinesOfATraceback) {
  EXPECT_EQ(brief(kTraceback + "    raise Oops('CUDA error')\nKeyError: 1\n"), "app-crash - -");
}

TEST(Warning, IsWhatItsPrinterCallsOne) {
  EXPECT_EQ(brief(kDiskFull + calm(9)), "disk-full - -");
  EXPECT_EQ(brief("Warning: " + kDiskFull + calm(9)), "none - -");
  EXPECT_EQ(brief("Warning: " + kDiskFull + kAbort), "disk-full 3 -");
}

TEST(Cause, IsFollowedUpstream) {
  const std::string no_daemon = "ORTE was unable to reliably start one or more daemons.\n";
  EXPECT_EQ(brief(no_daemon), "launch-connect - -");
  EXPECT_EQ(brief(no_daemon + "orted: error while loading shared libraries: libimf.so: cannot\n"),
            "missing-library - -");
}

TEST(Warning, CountsOnlyIfItExplainsAFailure) {
  EXPECT_EQ(brief(kMemlock + calm(5)), "none - -");
  EXPECT_THAT(diagnose_text(kMemlock).notes, ElementsAre(StartsWith("a warning")));
  EXPECT_THAT(diagnose_text(kMemlock + calm(9)).notes, ElementsAre(StartsWith("survived")));
  EXPECT_EQ(brief(kMemlock + kSegv), "app-crash 5 n2");
  EXPECT_EQ(brief(kMemlock + "Fatal error in PMPI_Init: Other MPI error\n"), "resource-limit - -");
}

TEST(Complaint, IsNotAMeasureOfAccuracy) {
  EXPECT_EQ(brief("Max Error: 1e-9\n"), "none - -");
  EXPECT_EQ(brief("Mesh Error: no cells\n"), "app-exit - -");
}

TEST(Suspect, CountsOnlyIfTheJobEndsSoonAfter) {
  const std::string no_command = "job.sh: line 3: solver: command not found\n";
  EXPECT_EQ(brief(no_command), "missing-program - -");
  EXPECT_EQ(brief(no_command + calm(9)), "none - -");
  EXPECT_EQ(brief(no_command + kAbort), "app-abort 3 -");
}

TEST(Suspect, CountsAtTheFootOfALongTraceback) {
  EXPECT_EQ(brief(kTraceback + calm(30) + "RuntimeError: not enough memory\n"),
            "out-of-memory - -");
}

TEST(Suspect, ExplainsADaemonThatWasLostBeforeItStarted) {
  const std::string lost = "PRTE has lost communication with a remote daemon.\n";
  EXPECT_EQ(brief(lost), "node-failure - -");
  EXPECT_EQ(brief("user@n2: Permission denied (publickey).\n" + lost), "launch-connect - n2");
}

TEST(Culprit, IsNamedOnlyIfThereIsOne) {
  EXPECT_EQ(brief(kSegv + "srun: error: n3: task 9: Segmentation fault\n"), "app-crash - -");
  EXPECT_EQ(brief("srun: error: n1: tasks 0-7: Segmentation fault\n"), "app-crash - -");
  EXPECT_EQ(brief("srun: error: n2: tasks 4-7: Segmentation fault\n" + kTerminated),
            "app-crash - n2");
}

TEST(Culprit, OfASignalCanBeNamedByAnotherLine) {
  EXPECT_EQ(
      brief("rank 48 has terminated without calling MPI_Finalize()\nMPT: Received signal 7\n"),
      "app-crash 48 -");
  EXPECT_EQ(brief("Program received signal SIGBUS\n" + kAbort), "app-crash - -");
}

TEST(Culprit, CanBeNamedOnTheLineBefore) {
  EXPECT_EQ(brief("[cli_13]: aborting job:\nFatal error in MPI_Wait:\n"), "app-abort 13 -");
}

TEST(Culprit, IsARankOfTheWorld) {
  const std::string abort = "MPI_ABORT was invoked on rank 2 in communicator MPI COMMUNICATOR 3 ";
  EXPECT_EQ(brief(abort + "DUP FROM 0\n"), "app-abort 2 -");
  EXPECT_EQ(brief(abort + "SPLIT FROM 0\n"), "app-abort - -");
}

TEST(Culprit, IsNeverADaemon) {
  EXPECT_EQ(brief(kExit + "[mpiexec@n1] main (mpiexec.c:1): error waiting\n"), "app-exit - n2");
  EXPECT_EQ(brief("[n1:7] [[5,0],1] write: No space left on device\n"), "disk-full - n1");
  EXPECT_EQ(brief("[n1:7] [[5,1],1] write: No space left on device\n"), "disk-full 1 n1");
}

TEST(Culprit, IsFoundInAFloodOfLinesOfTheSameShape) {
  std::string log;
  for (int rank = 10'000; rank < 16'000; ++rank) {
    log += fmt::format("n1: rank {} died from signal {}\n", rank, rank == 15'000 ? 11 : 15);
  }
  EXPECT_EQ(brief(log), "app-crash 15000 n1");
}

TEST(Culprit, IsFoundAfterThousandsOfUnlikeLines) {
  std::string log;
  for (std::size_t i = 0; i < 3000; ++i) {
    log += fmt::format("srun: error: {}{}: task 1: Terminated\n", std::string(1 + i % 60U, 'a'),
                       std::string(i / 60U, 'z'));
  }
  EXPECT_EQ(brief(log + kSegv), "app-crash 5 n2");
}

TEST(Culprit, KeepsItsWholeNameWhereALongLineIsCut) {
  std::string log;
  while (log.size() < 400'000) log += "srun: error: node2201: task 1234: Bus error (core dumped) ";
  EXPECT_EQ(brief(log), "app-crash 1234 node2201");
}

TEST(Files, OfOneJobAreWeighedTogether) {
  Diagnosis diagnosis;
  diagnosis.add_file("job.err", kTerminated + kAbort);
  diagnosis.add_file("job.out", calm(2) + kDiskFull);
  const Verdict verdict = diagnosis.reading().verdict;
  EXPECT_EQ(brief(verdict), "disk-full 3 n1");
  EXPECT_EQ(verdict.evidence.at(0).file, "job.out");
  EXPECT_EQ(verdict.evidence.at(0).line, 3U);
}

TEST(Steps, TheFirstToFailGivesTheCause) {
  const std::string step_0 = kExit + "srun: Terminating StepId=9.0\n";
  const Verdict verdict = diagnose_text(step_0 + "srun: Terminating StepId=9.1\n" + kDiskFull);
  EXPECT_EQ(brief(verdict), "app-exit 5 n2");
  EXPECT_THAT(verdict.notes, Contains(StartsWith("later, a process could not write")));
  EXPECT_EQ(brief(kExit + calm(9) + kDiskFull), "app-exit 5 n2");
  EXPECT_EQ(brief(kAbort + "a.out: error while loading shared libraries: libm.so: no\n"),
            "app-abort 3 -");
  EXPECT_EQ(brief(kExit + kDiskFull), "disk-full 5 n2") << "nothing shows a second step";
}

TEST(Traceback, IsNoCrashIfProgressFollows) {
  const std::string traceback = kTraceback + "KeyError: 'dt'\n";
  EXPECT_EQ(brief(calm(3) + traceback), "app-crash - -");
  EXPECT_EQ(brief(calm(3) + traceback + calm(3)), "none - -");
  EXPECT_EQ(brief("Exception ignored in: <function f at 0x1>\n" + traceback), "none - -");
  EXPECT_EQ(brief(calm(3) + traceback + calm(3) + kTimeLimit), "time-limit - -");
  // The other ranks went on for a while.
  EXPECT_EQ(diagnose_text(calm(3) + traceback + calm(3) + kExit).last_words, "KeyError: 'dt'");
}

TEST(Blame, FallsOnTheMachineOnlyForWhatNoUserCanCause) {
  const auto blame = [](const std::string& log) { return blame_of(diagnose_text(log + kExit)); };
  EXPECT_EQ(blame("OSError: [Errno 116] Stale file handle\n"), Blame::kMachine);
  EXPECT_EQ(blame(kDiskFull), Blame::kUnknown);
  EXPECT_EQ(blame("mkdir: cannot create directory '/x': Read-only file system\n"), Blame::kUnknown);
  EXPECT_EQ(blame("open: Too many open files\n"), Blame::kRequest);
}

TEST(Advice, FitsTheEvidence) {
  const auto advice = [](const std::string& log) { return diagnose_text(log).advice; };
  EXPECT_THAT(advice(kSegv), AllOf(HasSubstr("-fsanitize"), Not(HasSubstr("stack trace"))));
  EXPECT_THAT(advice("#0  0x7f00 in solve at s.f90:3\n" + kSegv), HasSubstr("stack trace"));
  EXPECT_EQ(advice(" *** caught segfault ***\n" + kSegv), kAdviceUnderInterpreter);
  EXPECT_EQ(advice(kTraceback + "KeyError: 'dt'\n"), "it was raised at a.py:1");
  EXPECT_THAT(advice("KeyError: 'dt'\n"), HasSubstr("check the input"));
  EXPECT_EQ(advice(kExit), kAdviceOnSilence);
}

TEST(MustersOwnVerdict, GainsWhatTheLogSaysMore) {
  const std::string left =
      render({.cause = Cause::kAppExit, .summary = "rank 1 on n2 exited with status 1"});
  EXPECT_EQ(diagnose_text("ERROR: Lost atoms\n" + left).headline(),
            "rank 1 on n2 exited with status 1: ERROR: Lost atoms");
  EXPECT_EQ(brief(kDiskFull + left), "disk-full 1 n2");
  EXPECT_EQ(brief(kDiskFull + calm(9) + left), "app-exit 1 n2");
}

TEST(MustersOwnVerdict, YieldsToACrashBeforeTheLaunch) {
  const Verdict own{
      .cause = Cause::kAppExit, .summary = "rank 1 on n2 left", .last_words = "no mesh here"};
  const Verdict read = diagnose_text(kTraceback + "KeyError: 'dt'\n" + render(own));
  EXPECT_EQ(read.last_words, "KeyError: 'dt'");
  EXPECT_THAT(read.notes, Contains(HasSubstr("no mesh here")));
}

TEST(MustersOwnVerdict, OfAFaultReadsBackWhole) {
  const Verdict own{.cause = Cause::kGpu,
                    .blame = Blame::kMachine,
                    .summary = "rank 3 on n4 [sic] fell over",
                    .advice = "stand it up",
                    .stack = {"#0 f", "#1 main"}};
  const Verdict read = diagnose_text(kDiskFull + render(own) + kSegv);
  EXPECT_EQ(brief(read), "gpu 3 n4");
  EXPECT_EQ(read.blame, Blame::kMachine);
  EXPECT_EQ(std::tie(read.summary, read.advice, read.stack),
            std::tie(own.summary, own.advice, own.stack));
}

TEST(MustersOwnVerdict, GivesItsCulpritInEveryForm) {
  const auto read = [](Cause cause, const char* summary) {
    return brief(render({.cause = cause, .summary = summary}));
  };
  EXPECT_EQ(read(Cause::kAppExit, "rank 1 of spawned world 2 on n4 exited"), "app-exit 1 n4");
  EXPECT_EQ(read(Cause::kHang, "the others have waited 5s for rank 3 on n4, which is idle"),
            "hang 3 n4");
  EXPECT_EQ(read(Cause::kNodeFailure, "n4, which ran ranks 2-3, was lost: silent"),
            "node-failure - n4");
  EXPECT_EQ(read(Cause::kNodeFailure, "n[3-4] were lost: silent"), "node-failure - -");
  EXPECT_EQ(read(Cause::kLaunchConnect, "n4 (1 of 9 hosts) did not answer the roll call"),
            "launch-connect - n4");
  EXPECT_EQ(read(Cause::kMissingProgram, "a.out does not exist, on n4 (1 of 9 hosts)"),
            "missing-program - n4");
  EXPECT_EQ(read(Cause::kMissingProgram, "a.out does not exist, on n4,m5"), "missing-program - -");
}

TEST(MustersOwnVerdict, OfAGoodRunDoesNotHideALaterFailure) {
  const std::string good = render({.summary = "4 ranks of a.out ran to the end on 1 host"});
  EXPECT_EQ(brief(good), "none - -");
  EXPECT_EQ(brief(good + kTimeLimit), "time-limit - -");
}

TEST(AnyMixOfDamagedMessages, GetsAVerdictWhoseEvidenceIsInTheLog) {
  Strings examples;
  for (const Rule& rule : builtin_rules())
    std::ranges::copy(rule.examples, back_inserter(examples));
  EXPECT_TRUE(rc::check([&] {
    Strings lines = *rc::gen::container<Strings>(12, rc::gen::elementOf(examples));
    lines[0].insert(*rc::gen::inRange<std::size_t>(0, lines[0].size()), "99999999999 \xFF");
    const Verdict verdict = diagnose_text(join(lines, "\n"));
    RC_ASSERT(!verdict.summary.empty());
    RC_ASSERT(std::ranges::count(render(verdict), '\n') <= 30);
    for (const Evidence& item : verdict.evidence)
      RC_ASSERT(trim(lines.at(item.line - 1)) == item.text);
  }));
}

}  // namespace
}  // namespace muster::verdict::log

// The programs here are made up, so that nothing but the shape of their messages can be known.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "verdict/log/diagnosis.h"

namespace muster::verdict::log {
namespace {

Reading read_log(const std::string& log, End end = End::kFailed) {
  return read_tails(std::array{Tail{"log", log}}, end);
}

std::string words_in(const std::string& log) { return read_log(log).verdict.last_words; }

std::string steps(int first, int count) {
  std::string text;
  for (int i = first; i < first + count; ++i)
    text += fmt::format("cycle {} drift {}.5e-3\n", i, i * 7);
  return text;
}

TEST(LastWords, PassOverProgress) {
  EXPECT_EQ(words_in(steps(1, 5) + "ERROR: the weir has no crest\n" + steps(6, 3)),
            "ERROR: the weir has no crest");
  EXPECT_EQ(words_in(steps(1, 50)), "");
}

TEST(LastWords, AreNotAnErrorThatWorkHasFollowed) {
  for (const int count : {5, 200})
    EXPECT_EQ(words_in("ERROR: plugin skipped\n" + steps(1, count) + "time step below minimum\n"),
              "time step below minimum");
}

TEST(LastWords, AreNotSurvivedByAListOfFiles) {
  std::string log = "ValueError: bad mass\n";
  for (int i = 0; i < 9; ++i) log += fmt::format("copied out{}.dat\n", i);
  EXPECT_EQ(read_log(log, End::kUnknown).verdict.cause, Cause::kAppCrash);
}

TEST(LastWords, TakeNoUnrelatedLine) {
  EXPECT_EQ(words_in("ERROR: the weir has no crest\ncopying the results\n"),
            "ERROR: the weir has no crest");
}

TEST(LastWords, FollowAHeadingForwards) {
  EXPECT_EQ(words_in("reading the deck\n*** FATAL ERROR ***\nSource file: deck.cc (line 7)\n\n"
                     "The deck names two outlets of the same reservoir, north\nand south.\n\nFor "
                     "more information see x\n"),
            "The deck names two outlets of the same reservoir, north and south.");
}

TEST(LastWords, FollowAClosingLineBackwards) {
  EXPECT_EQ(words_in("the tide table has too few rows\n rows = 3\n wanted = 12\n\nABORTING\n"),
            "the tide table has too few rows; rows = 3; wanted = 12");
}

TEST(LastWords, LoseTheirBoxAndItsDrawing) {
  EXPECT_EQ(words_in("started\n ##########################\n #  [ABORT]               #\n"
                     " #  \\o/  the gauge is dry  #\n #   |    at every station #\n"
                     " ##########################\n"),
            "the gauge is dry at every station");
}

TEST(LastWords, AreTheFirstOfARunOfErrorsThatSaysSomething) {
  EXPECT_EQ(
      words_in("ERROR in step.f90 at line 7\nERROR: layer 4 lies below the sea bed at the mouth\n"
               "ERROR: could not advance the coupled model any further\n"),
      "ERROR: layer 4 lies below the sea bed at the mouth; could not advance the coupled model any "
      "further");
}

TEST(LastWords, AreThoseOfTheCommandThatAWrapperRan) {
  EXPECT_THAT(words_in("sift: unrecognized option '--fine'\nTry 'sift --help'.\n"
                       "Error: task sift exited with non-zero exit code 2\n"),
              testing::StartsWith("sift: unrecognized option '--fine'"));
}

TEST(LastWords, OfAChainOfExceptionsAreTheLast) {
  const auto traceback = [](const char* exception) {
    return fmt::format(
        "Traceback (most recent call last):\n  File \"a.py\", line 3, in f\n"
        "    check(depth > 0)\n{}\n",
        exception);
  };
  EXPECT_THAT(words_in(traceback("KeyError: 'x'") +
                       "\nDuring handling of the above exception, another "
                       "exception occurred:\n\n" +
                       traceback("reef.BadMask: the mask has no reef cells")),
              testing::StartsWith("reef.BadMask: the mask has no reef cells"));
  EXPECT_EQ(words_in(traceback("AssertionError")), "AssertionError from check(depth > 0)");
}

TEST(LastWords, ThatRaiseNoAlarmAreNotCalledAReason) {
  const Reading reading = read_log("reading the mesh\nsplitting the harbour\n");
  EXPECT_EQ(reading.alarm, Alarm::kNone);
  EXPECT_EQ(reading.verdict.headline(),
            "the program failed, after printing: splitting the harbour");
}

TEST(LastWords, AreNotFoundInAlarmingWordsThatMeanNothing) {
  for (const char* line :
       {"L2 error = 1.5e-9", "Residual standard error: 0.17 on 5 degrees", "0 errors, 2 warnings",
        "ITER      ENERGY      ERROR      TIME", "Early stopping: no gain for 5 epochs",
        "WARNING: cannot find a font, using the default", "solver --abort-on-error in.dat",
        "trapFpe: Floating point exception trapping enabled", "Error estimate: small",
        "no more work, exiting", "Error is below tolerance, stopping.", "STOP normal end",
        "12 reads failed the quality filter", "Failed: none", "CRITICAL TEMPERATURE = 2.269",
        "test invalid input is rejected ... ok", "cannot find a cache\nDone.",
        "Error: block\n Df Sum Sq Mean Sq"}) {
    EXPECT_EQ(read_log(std::string(line) + "\n", End::kUnknown).verdict.cause, Cause::kNone)
        << line;
  }
}

RC_GTEST_PROP(LastWords, AreTheSameHoweverManyRanksSayThemUnderWhateverLabel, ()) {
  const std::string label =
      *rc::gen::element<std::string>("", "{}: ", "[{}] ", "[rank{}]: ", "[1,{}]<stderr>:");
  const int ranks = *rc::gen::inRange(1, 9);
  std::string log = steps(1, *rc::gen::inRange(0, 9));
  // The ranks take turns, line by line.
  for (const char* line : {"--> FATAL ERROR:", "the quay wall crosses itself", ""}) {
    for (int rank = 0; rank < ranks; ++rank)
      log += fmt::format(fmt::runtime(label), rank) + line + "\n";
  }
  const Verdict verdict = read_log(log).verdict;
  RC_ASSERT(verdict.last_words == "the quay wall crosses itself");
  RC_ASSERT(verdict.rank.has_value() == (ranks == 1 && !label.empty()));
}

RC_GTEST_PROP(LastWords, AreOneShortLineWhateverTheLogHolds, ()) {
  const Strings pieces{"ERROR",
                       ":",
                       " ",
                       "\n",
                       "\n",
                       "\r",
                       "-----------",
                       "*",
                       "|",
                       "[3] ",
                       "failed",
                       "aborting",
                       "File \"a\", line 1",
                       "KeyError",
                       "Warning",
                       "cannot open",
                       "12",
                       "the mesh",
                       "\xFF",
                       "\xE2\x94\x82",
                       "muster: ",
                       " [app-exit]",
                       "Caused by",
                       "Error in f (line 1)",
                       std::string(700, 'x')};
  const std::string log = join(*rc::gen::container<Strings>(rc::gen::elementOf(pieces)), "");
  const Verdict verdict = read_log(log, *rc::gen::element(End::kFailed, End::kUnknown)).verdict;
  RC_ASSERT(verdict.last_words.size() <= 405U && !contains(verdict.last_words, "\n"));
}

}  // namespace
}  // namespace muster::verdict::log

#include "client/submission.h"

#include <gmock/gmock.h>

namespace muster::client {
namespace {

/// Nothing of this is true of the process that runs the test.
const Submitter kKim{
    .user = {4242, 4242, "kim", "/home/kim", "/bin/tcsh"},
    .gid = 77,
    .environment = {{"HOME", "/home/kim"}, {"COLOUR", "red"}},
    .directory = "/scratch/kim",
    .umask = 077,
    .host = "login9",
    .server = "head",
    .is_directory = [](const std::string& path) { return path == "/scratch/kim/logs"; }};

const Script kScript{"run.sh", "run.sh", "echo hello\n"};

TEST(Submission, TakesAllOfANativeJobFromItsSubmitter) {
  const protocol::Submit made =
      build_submission(kKim, {.spec = {.stdout_path = "logs", .mail_on = {.end = true}}}, kScript)
          .value();
  EXPECT_EQ(made.spec.workdir, "/scratch/kim");
  EXPECT_EQ(made.spec.stdout_path, "logs/muster-%j.out");
  EXPECT_EQ(made.spec.mail_to, "kim");
  EXPECT_EQ(made.payload.environment, kKim.environment);
  EXPECT_EQ(made.payload.umask, 077U);
}

TEST(Submission, FollowsEachDialectsOwnDefaults) {
  const protocol::Submit slurm =
      build_submission(kKim, {.spec = {.dialect = model::Dialect::kSlurm}}, kScript).value();
  EXPECT_EQ(slurm.spec.command, "/scratch/kim/run.sh");
  EXPECT_EQ(slurm.spec.stdout_path, "slurm-%j.out");
  EXPECT_EQ(value_of(slurm.payload.environment, "SLURM_SUBMIT_HOST"), "login9");

  const protocol::Submit pbs =
      build_submission(kKim, {.spec = {.dialect = model::Dialect::kPbs}}, kScript).value();
  EXPECT_EQ(pbs.spec.workdir, "/home/kim");
  EXPECT_EQ(pbs.spec.stderr_path, "/scratch/kim/%x.e%A");
  EXPECT_EQ(value_of(pbs.payload.environment, "PBS_O_WORKDIR"), "/scratch/kim");
  EXPECT_THAT(pbs.payload.script, testing::StartsWith("#!/bin/tcsh"));
}

}  // namespace
}  // namespace muster::client

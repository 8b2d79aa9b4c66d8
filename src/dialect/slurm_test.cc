#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "dialect/directives.h"
#include "dialect/slurm_options.h"
#include "dialect/slurm_values.h"

namespace muster::dialect::slurm {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Result<Request> read(std::string_view script, const Strings& words = {},
                     const Environment& variables = {}) {
  return read_batch_request(script, "job", words, {variables});
}

TEST(SlurmValues, MomentsFromNow) {
  const Instant now{1000h};
  EXPECT_EQ(parse_from_now("now", now), now);
  EXPECT_EQ(parse_from_now("now+30", now), now + 30s);
  EXPECT_EQ(parse_from_now("now+90minutes", now), now + 90min);
  EXPECT_EQ(parse_from_now("now-1day", now), Instant{976h});
  for (const char* bad : {"", "now+", "now2", "now+-2", "now+1year", "18:30"})
    EXPECT_FALSE(parse_from_now(bad, now)) << bad;
}

TEST(SlurmValues, Times) {
  EXPECT_EQ(parse_time("90"), 90min);
  EXPECT_EQ(parse_time("1:30"), 2min);
  EXPECT_EQ(parse_time("1-2"), 26h);
  EXPECT_EQ(parse_time("1-2:3"), 26h + 3min);
  EXPECT_EQ(parse_time("100:00:00"), 100h);
  EXPECT_EQ(parse_time("UNLIMITED"), 0min);
  for (const char* bad : {"", "1h", "1:2:3:4", "1-2:3:4:5", "1-"})
    EXPECT_FALSE(parse_time(bad)) << bad;
}

TEST(Sbatch, TheCommandLineOutranksVariablesWhichOutrankTheScript) {
  const model::JobSpec job = read("#SBATCH -p a -A a -J a --mem=1G\n", {"-Jc", "--mem-per-cpu=5"},
                                  {{"SBATCH_ACCOUNT", "b"}, {"SBATCH_JOB_NAME", "b"}})
                                 .value()
                                 .spec;
  EXPECT_EQ(job.queue + job.account + job.name, "abc");
  EXPECT_FALSE(job.first().per_node.memory_mib);
  EXPECT_EQ(job.first().memory_per_cpu_mib, 5U);
}

TEST(Sbatch, ADirectiveThatIsIgnoredGetsAWarningWithItsLine) {
  const Request request =
      read("#!/bin/sh\n #SBATCH -n2\n#SBATCH --cpu-freq=low\nls\n#SBATCH -n3\n").value();
  EXPECT_FALSE(request.spec.first().tasks);
  EXPECT_THAT(request.warnings, ElementsAre(HasSubstr("job:2: "), HasSubstr("job:5: "),
                                            HasSubstr("job:3: --cpu-freq")));
}

TEST(Sbatch, PbsLinesOverrideUnlessToldNotTo) {
  const char* script = "#SBATCH -J slurm\n#PBS -N pbs\n";
  EXPECT_EQ(read(script)->spec.name, "pbs");
  EXPECT_THAT(read(script)->warnings, ElementsAre(HasSubstr("for name")));
  EXPECT_EQ(read(script, {"--ignore-pbs"})->spec.name, "slurm");
}

TEST(Sbatch, GpusMayBeAskedForInAll) {
  const model::Component job =
      read("#SBATCH -N2 -Ga100:4 --cpus-per-gpu=3 --mem-per-gpu=1G --ntasks-per-gpu=1")
          ->spec.first();
  EXPECT_EQ(job.tasks, 4U);
  EXPECT_EQ(job.gpus, (model::GpuRequest{.type = "a100",
                                         .in_all = 4,
                                         .tasks_per_gpu = 1,
                                         .cpus_per_gpu = 3,
                                         .memory_per_gpu_mib = 1024}));
}

TEST(Sbatch, GenericResourcesHaveATypeACountBothOrNeither) {
  const auto asked = [](const std::string& gres) {
    const resource::Amounts amounts =
        read("#SBATCH --gres=" + gres)->spec.first().per_node.or_else({});
    return fmt::format("{} {}", amounts.gpus, resource::format_amounts(amounts.named));
  };
  EXPECT_EQ(asked("gpu"), "1 ");
  EXPECT_EQ(asked("gpu:2"), "2 ");
  EXPECT_EQ(asked("gpu:A100"), "1 gpu:a100:1");
  EXPECT_EQ(asked("gpu:1g.10gb:2,gpu:v100:1"), "3 gpu:1g.10gb:2,gpu:v100:1");
  EXPECT_EQ(asked("gres/fpga:3,scratch:2K"), "0 fpga:3,scratch:2048");
  EXPECT_EQ(asked("none"), "0 ");
}

TEST(Sbatch, EachComponentHasItsOwnShape) {
  const model::JobSpec job = read("#SBATCH -n2 -c4\n#SBATCH hetjob\n#SBATCH -N3 --mem=1G")->spec;
  ASSERT_EQ(job.components.size(), 2U);
  EXPECT_TRUE(job.components[0].cpus_per_task == 4U && !job.components[0].per_node.memory_mib);
  EXPECT_TRUE(job.components[1].nodes == 3U && !job.components[1].cpus_per_task);
}

TEST(Sbatch, OccasionsForMailAddUp) {
  const model::MailOn on = read("#SBATCH --mail-type=begin\n#SBATCH --mail-type=END")->spec.mail_on;
  EXPECT_TRUE(on.begin && on.end && !on.fail);
}

TEST(Interpreter, ADisplacedLineIsMovedAndNoLineIsRenumbered) {
  EXPECT_EQ(with_interpreter("\n #!/bin/csh\nls\n", "", "/bin/sh"),
            "#!/bin/csh\n #!/bin/csh\nls\n");
  EXPECT_EQ(with_interpreter("ls\n#!/bin/csh\n", "", "/bin/sh"), "#!/bin/sh\nls\n#!/bin/csh\n");
  EXPECT_EQ(with_interpreter("#!/bin/csh\nls\n", "/bin/ksh", ""), "#!/bin/ksh\nls\n");
}

RC_GTEST_PROP(Sbatch, AScriptAsPeopleSaveItMakesTheSameRequest, ()) {
  const auto pick = [](auto... choices) { return *rc::gen::element<std::string>(choices...); };
  const std::string end = pick("\n", "\r\n");
  const std::string saved =
      fmt::format("{}#!/bin/sh{}#SBATCH{}{}job-name={}{}#SBATCH {}t 10{}", pick("", "\uFEFF"), end,
                  pick(" ", "\t", "\u00A0"), pick("--", "\u2013", "\u2014", "-\u2013"),
                  pick("'a b'", "\u201Ca b\u201D", "a\\ b"), end, pick("-", "\u2013"),
                  pick("", " # it's short", end));
  const Request request = read(saved).value();
  RC_ASSERT(request.spec.name == "a b" && request.spec.time_limit == 10min &&
            request.warnings.empty());
}

RC_GTEST_PROP(Sbatch, AnyDirectivesGiveAValidRequestOrAReason, ()) {
  const auto piece = rc::gen::oneOf(
      rc::gen::element<std::string>(
          "\n#SBATCH ", "\n#PBS -l ", " -N", " -n", " -c", " -t", " -G", " -a", " -d", " -C", " -w",
          " -b", " --mem=", " --gres=gpu", " --gpus-per-task=", " --cpus-per-gpu=",
          " --ntasks-per-gpu=", " --signal=", " --export=", "\n#SBATCH hetjob\n#SBATCH", " -L",
          " -m", " --hint=", " -B", " --gpu-bind=", " --tmp=", " --ntasks-per-socket=", " -O", "?",
          "+", "*", "map_gpu:", "plane=", "now+", "nodes=", "0", "1", "7", "65535", "4294967295",
          "-", ":", ",", "%", "@", "'", "#", "\\", "(", "["),
      rc::gen::scale(0.05, rc::gen::arbitrary<std::string>()));
  for (int tries = 0; tries < 20; ++tries) {
    const auto pieces = *rc::gen::container<Strings>(*rc::gen::inRange(1U, 9U), piece);
    const auto request = read("#SBATCH" + join(pieces, ""));
    RC_ASSERT(
        (request ? model::validate(request->spec).has_value() : !request.error().cause.empty()));
  }
}

TEST(SlurmDirectives, AMistypedPrefixGetsAWarningAndADisabledOneDoesNot) {
  Strings warnings;
  const auto found = read_directives(
      model::Dialect::kSlurm,
      "#sbatch -N2\n#SBTACH -N2\n##SBATCH -N2\n#xSBATCH -N2\n# sbatch -N2 job\n#sbatch it\ntrue\n",
      "job", warnings);
  EXPECT_TRUE(found.value().empty());
  EXPECT_THAT(warnings, testing::ElementsAre(testing::StartsWith("job:1: "),
                                             testing::EndsWith("did you mean #SBATCH?")));
}

}  // namespace
}  // namespace muster::dialect::slurm

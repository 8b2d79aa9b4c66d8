#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "dialect/pbs_options.h"
#include "dialect/pbs_resources.h"

namespace muster::dialect::pbs {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Result<Request> read(std::string_view script, const Strings& words = {}) {
  const Environment none;
  return read_request(script, "job", words, {none});
}

TEST(PbsValues, TimesSizesAndIds) {
  EXPECT_EQ(parse_time("90"), 90s);
  EXPECT_EQ(parse_time("1:0:0:1"), 24h + 1s);
  EXPECT_EQ(parse_size("2000"), 1U);
  EXPECT_EQ(parse_size("2GB"), 2048U);
  EXPECT_EQ(parse_size("1mw"), 8U);
  EXPECT_FALSE(parse_size("1.5gb"));
  EXPECT_EQ(parse_job_id("7[3].a.example"), (model::JobName{JobId{7}, 3}));
  EXPECT_EQ(parse_job_id("7[].a"), model::JobName{JobId{7}});
}

TEST(Qsub, MemoryForTheWholeJobIsSharedOut) {
  EXPECT_EQ(read("#PBS -l mem=8gb\n#PBS -l nodes=4")->spec.first().per_node.memory_mib, 2048U);
  EXPECT_EQ(read("#PBS -l mem=8gb,procs=8")->spec.first().memory_per_cpu_mib, 1024U);
  EXPECT_EQ(read("#PBS -l select=4:mem=8gb")->spec.first().per_node.memory_mib, 8192U);
}

TEST(Qsub, AListMayGoOnAfterASpaceOrOnTheNextLine) {
  const model::JobSpec job =
      read("#PBS -l nodes=2, walltime=5,\\\n#PBS  pmem=1gb \\\n  -N=\"x\"\n").value().spec;
  EXPECT_TRUE(job.first().nodes == 2U && job.time_limit == 5s &&
              job.first().memory_per_cpu_mib == 1024U);
  EXPECT_EQ(job.name, "x");
}

TEST(Qsub, NamedAndUnequalNodes) {
  const Request request = read("#PBS -l nodes=n1:ppn=2+n7:ppn=4").value();
  const std::vector<model::Component>& parts = request.spec.components;
  ASSERT_EQ(parts.size(), 2U);
  EXPECT_TRUE(parts[0].only_nodes == Strings{"n1"} && parts[0].tasks_per_node == 2U);
  EXPECT_TRUE(parts[1].only_nodes == Strings{"n7"} && parts[1].tasks_per_node == 4U);
  EXPECT_THAT(request.warnings, testing::IsEmpty());
}

TEST(Qsub, DependenciesAndVariables) {
  const Request request =
      read("", {"-W", "depend=afterok:1.s:2.s,afteranyarray:3[].s", "-v", "A='1,2',B"}).value();
  EXPECT_EQ(request.spec.dependencies.size(), 3U);
  EXPECT_EQ(request.spec.dependencies.back().kind, model::Dependency::Kind::kEnded);
  const Environment passed = request.exports.applied_to({{"B", "b"}, {"C", "c"}});
  EXPECT_TRUE(passed.at("A") == "1,2" && passed.at("B") == "b" && !passed.contains("C"));
}

TEST(Qsub, StrayWordsAndMistypedResourcesAreNotDroppedInSilence) {
  EXPECT_THAT(read("#PBS -N my job")->warnings, ElementsAre(HasSubstr("job:1: 'job'")));
  EXPECT_THAT(read("\n#PBS -l waltime=1").error().text(),
              testing::AllOf(HasSubstr("job:2"), HasSubstr("walltime")));
}

RC_GTEST_PROP(Qsub, AnyDirectivesGiveAValidRequestOrAReason, ()) {
  const auto piece = rc::gen::oneOf(
      rc::gen::element<std::string>(
          "\n#PBS ", " -l ", " -a ", " -t ", " -W depend=", " -v ", " -p ",
          "nodes=", "select=", "ppn=", "ncpus=", "mpiprocs=", "ngpus=", "place=", "pack",
          "mem=", "procs=", "walltime=", "afterok", "0", "1", "12", "4294967295", "tb", "w", "+",
          ":", ",", ".", "[", "'", "\\"),
      rc::gen::scale(0.05, rc::gen::arbitrary<std::string>()));
  for (int tries = 0; tries < 20; ++tries) {
    const auto pieces = *rc::gen::container<Strings>(*rc::gen::inRange(1U, 9U), piece);
    const auto request = read("#PBS -l " + join(pieces, ""));
    RC_ASSERT(
        (request ? model::validate(request->spec).has_value() : !request.error().cause.empty()));
  }
}

}  // namespace
}  // namespace muster::dialect::pbs

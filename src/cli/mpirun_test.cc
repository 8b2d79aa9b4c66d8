#include "cli/mpirun.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::cli {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

Result<Translation> translate(std::string_view line) {
  return translate_mpirun(shell_words(line).value(), {});
}

TEST(Mpirun, HydrasVariablesInBothForms) {
  const model::Launch launch =
      translate("-genv A 1 -genv B=2 -n 1 x -n : -env C 3 -np 2 y").value().launch;
  EXPECT_THAT(launch.variables, ElementsAre(Pair("A", "1"), Pair("B", "2")));
  EXPECT_THAT(launch.programs.at(0).arguments, ElementsAre("x", "-n"));
  EXPECT_THAT(launch.programs.at(0).variables, testing::IsEmpty());
  EXPECT_THAT(launch.programs.at(1).variables, ElementsAre(Pair("C", "3")));
}

TEST(Mpirun, OpenMpisMappingImpliesBinding) {
  const model::Launch launch = translate("--map-by ppr:2:socket:PE=4 x").value().launch;
  EXPECT_EQ(launch.binding.across, resource::Level::kSocket);
  EXPECT_EQ(launch.binding.ranks_each, 2U);
  EXPECT_EQ(launch.cpus_per_rank, 4U);
  EXPECT_EQ(launch.binding.to, resource::Level::kCore);
}

TEST(Mpirun, EachProgramMayHaveItsOwnHosts) {
  const model::Launch launch = translate("-host a -n 1 x : -host b,c -n 4 y").value().launch;
  Strings host_of_rank;
  for (const model::Host& host : launch.where.hosts) host_of_rank.push_back(host.name);
  EXPECT_THAT(host_of_rank, ElementsAre("a", "b", "b", "c", "c"));
}

TEST(Mpirun, NoFlagIsDroppedInSilence) {
  EXPECT_THAT(translate("-iface ib0 x").value().warnings, ElementsAre(HasSubstr("-iface")));
  EXPECT_THAT(translate("--frob x").error().text(), HasSubstr("--frob"));
  EXPECT_THAT(translate("--map-by l3cache:FOO x").error().text(), HasSubstr("--map-by"));
}

RC_GTEST_PROP(Mpirun, AnyWordsGiveALaunchOrAReason, ()) {
  const auto word = rc::gen::element<std::string>(
      "-n", "-genv", "--mca", "--map-by", "--bind-to", "-host", "-x", ":", "--", "-", "", "2",
      "a=", "ppr:", "ppr:1:", "core:", "a,b", "-n=", "--mca=x", "-pernode=1", "--cpu-bind",
      "list:", "mask:", "--depth", "--cpu-set", "--stdin", "-usize", "user:", "0-3");
  const auto result = translate_mpirun(*rc::gen::container<Strings>(word), {});
  RC_ASSERT((result ? !result->launch.programs.empty() : !result.error().cause.empty()));
}

}  // namespace
}  // namespace muster::cli

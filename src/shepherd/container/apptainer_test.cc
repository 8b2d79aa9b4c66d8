#include "shepherd/container/apptainer.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::shepherd::container {
namespace {

using testing::Contains;
using testing::Not;

Call wired(std::string_view line, Environment more = {}, const Runtime& runtime = {}) {
  more.insert({{"LD_PRELOAD", "/m/libmuster-watch.so"}, {"PMI_FD", "21"}, {"EDITOR", "ed"}});
  return wire_in(runtime, {*shell_words(line), more});
}

bool passes_pmi(const Call& call) { return call.environment.contains("APPTAINERENV_PMI_FD"); }

TEST(Apptainer, ACleanEnvironmentGetsOnlyWhatARankNeeds) {
  for (const char* line : {"apptainer exec -e a.sif p", "apptainer -c file run -B /x -ce a.sif",
                           "apptainer exec --env A=1 --containall a.sif p"}) {
    EXPECT_TRUE(passes_pmi(wired(line))) << line;
    EXPECT_FALSE(wired(line).environment.contains("APPTAINERENV_EDITOR"));
  }
  EXPECT_TRUE(passes_pmi(wired("apptainer exec a.sif p", {{"SINGULARITY_CLEANENV", "true"}})));
  EXPECT_FALSE(passes_pmi(wired("apptainer exec -B/e a.sif grep -e x")));
}

TEST(Apptainer, ThreadsAreLimitedInACleanEnvironmentOnlyForPyTorch) {
  const auto passes = [](const Environment& more, const std::string& name) {
    return wired("apptainer exec -e a.sif p", more).environment.contains("APPTAINERENV_" + name);
  };
  const Environment plain{{"OMP_NUM_THREADS", "1"}, {"ROLE_ARN", "a"}};
  const Environment torch{{"OMP_NUM_THREADS", "1"}, {"TORCHELASTIC_RUN_ID", "a"}};
  EXPECT_FALSE(passes(plain, "OMP_NUM_THREADS"));
  EXPECT_FALSE(passes(plain, "ROLE_ARN"));
  EXPECT_TRUE(passes(torch, "OMP_NUM_THREADS"));
}

TEST(Apptainer, SingularityHasItsOwnNames) {
  const Call call = wired("singularity exec -e a.sif p", {}, {.is_singularity = true});
  EXPECT_EQ(value_of(call.environment, "SINGULARITYENV_PMI_FD"), "21");
  EXPECT_FALSE(passes_pmi(call));
}

TEST(Apptainer, TheUsersOwnSettingsAreKept) {
  const Call call = wired(
      "apptainer exec -e a.sif p",
      {{"APPTAINERENV_LD_PRELOAD", "/x.so"}, {"UCX_TLS", "rc"}, {"SINGULARITYENV_PMI_FD", "5"}});
  EXPECT_EQ(value_of(call.environment, "APPTAINERENV_LD_PRELOAD"),
            "/x.so:/.muster/libmuster-watch.so");
  EXPECT_EQ(value_of(call.environment, "APPTAINERENV_UCX_TLS"), "rc");
  EXPECT_FALSE(passes_pmi(call));
}

TEST(Apptainer, NothingIsPreloadedWhereItCannotBeMounted) {
  for (const char* line : {"apptainer exec instance://a p", "apptainer exec -w folder p",
                           "apptainer build a.sif a.def"}) {
    const Call call = wired(line);
    EXPECT_EQ(call.arguments, *shell_words(line));
    EXPECT_FALSE(call.environment.contains("APPTAINERENV_LD_PRELOAD"));
  }
}

TEST(Apptainer, RanksKeepTheFastestCopiesWhereTheyShareNamespaces) {
  const Runtime setuid{.is_privileged = true};
  EXPECT_FALSE(wired("apptainer exec a.sif p", {}, setuid).environment.contains("UCX_TLS"));
  EXPECT_TRUE(wired("apptainer exec -u a.sif p", {}, setuid).environment.contains("UCX_TLS"));
}

TEST(Apptainer, OnlyARankWithGpusGetsTheirDriver) {
  const auto call_with = [](const char* gpus) {
    return call_for({.has_nvidia = true}, {"p"}, "/w",
                    {{"MUSTER_CONTAINER", "/a.sif"}, {"CUDA_VISIBLE_DEVICES", gpus}});
  };
  EXPECT_THAT(call_with("2").arguments, Contains("--nv"));
  EXPECT_EQ(value_of(call_with("2").environment, "APPTAINERENV_CUDA_VISIBLE_DEVICES"), "2");
  EXPECT_THAT(call_with("").arguments, Not(Contains("--nv")));
}

RC_GTEST_PROP(Apptainer, AnyCallKeepsItsWordsAndIsAmendedOnlyOnce, ()) {
  Strings line = *rc::gen::container<Strings>(rc::gen::element<std::string>(
      "exec", "run", "-c", "-B", "-", "--", "--env", "-eC", "--pid=false", "", "instance://"));
  line.insert(line.begin(), "apptainer");
  const Call call = wire_in({}, {line, {{"LD_PRELOAD", "a.so /m/libmuster-watch.so"}}});
  RC_ASSERT(value_of(call.environment, "LD_PRELOAD") == "a.so");
  Strings own = call.arguments;
  std::erase_if(own, [](const auto& word) { return word == "--bind" || word.starts_with("/m/"); });
  RC_ASSERT(own == line);
  RC_ASSERT(wire_in({}, call).arguments == call.arguments);
}

}  // namespace
}  // namespace muster::shepherd::container

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <csignal>

#include "model/spec_text.h"

namespace muster::model {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(JobSpec, ReadsArrays) {
  JobSpec job;
  ASSERT_TRUE(parse_array("30,0-12:4,4%3", job));
  EXPECT_THAT(job.array, ElementsAre(0, 4, 8, 12, 30));
  EXPECT_EQ(job.array_limit, 3U);
  EXPECT_TRUE(parse_array("4294967295", job));
  for (const char* text : {"", "3-1", "1-", "1-5:0", "1%0", "1%", "a", "0-4294967295"}) {
    EXPECT_FALSE(parse_array(text, job)) << text;
  }
}

TEST(JobSpec, ReadsMemory) {
  EXPECT_EQ(parse_memory_mib("2000"), 2000U);
  EXPECT_EQ(parse_memory_mib("1.5G"), 1536U);
  EXPECT_EQ(parse_memory_mib("2 TiB"), 2U << 20);
  EXPECT_EQ(parse_memory_mib("1kb"), 1U);
  for (const char* text : {"", "G", "-1G", "1X", "1Gx", "nan", "inf", "1e3"}) {
    EXPECT_FALSE(parse_memory_mib(text)) << text;
  }
}

TEST(JobSpec, ReadsDependenciesAndSignals) {
  using enum Dependency::Kind;
  EXPECT_THAT(*parse_dependencies("7,afterany:8:9_2"),
              ElementsAre(Dependency{kSucceeded, {JobId{7}}}, Dependency{kEnded, {JobId{8}}},
                          Dependency{kEnded, {JobId{9}, 2}}));
  for (const char* text : {"", "ok", "ok:", "soon:3", "0", "3_"})
    EXPECT_FALSE(parse_dependencies(text)) << text;
  EXPECT_EQ(parse_signal("usr1"), SIGUSR1);
  EXPECT_EQ(parse_signal("9"), SIGKILL);
  EXPECT_EQ(parse_warning("all:SIGUSR2@5m")->before, 5min);
  EXPECT_FALSE(parse_signal("0"));
}

TEST(JobSpec, ExpandsOutputPatternsOnce) {
  const OutputFields fields{JobId{12}, {JobId{9}, 3}, "a/%j", "ada", "n1"};
  EXPECT_EQ(expand_output("%x.%A_%3a.%j.%u.%N.%%.%q.%", "/w", fields),
            "/w/a_%j.9_003.12.ada.n1.%.%q.%");
  EXPECT_EQ(expand_output("/logs/%j", "/w", fields), "/logs/12");
}

TEST(JobSpec, MendsScriptsFromWindowsOnly) {
  EXPECT_EQ(as_runnable_script("\xEF\xBB\xBF#!/bin/sh\r\necho \xE2\x80\x93\r\n"),
            "#!/bin/sh\necho \xE2\x80\x93\n");
  EXPECT_EQ(as_runnable_script("#!/bin/sh\nprintf 'a\r\n'"), "#!/bin/sh\nprintf 'a\r\n'");
}

TEST(JobSpec, RefusesContradictionsAndDangerousAddresses) {
  EXPECT_THAT(validate(JobSpec{.components = {{.nodes = 4, .tasks = 2}}}).error().cause,
              HasSubstr("cannot fill"));
  EXPECT_FALSE(validate(JobSpec{.components = {{.nodes = 2, .tasks = 9, .tasks_per_node = 4}}}));
  EXPECT_FALSE(
      validate(JobSpec{.components = {{.per_node = {.memory_mib = 1}, .memory_per_cpu_mib = 1}}}));
  EXPECT_TRUE(validate(JobSpec{.mail_to = "ada, o'neil+x@example.org"}));
  for (const char* to : {"-oQ/tmp", "/etc/passwd", "|sh", "a@b\nBcc: c@d", "a,\nb", "a,"}) {
    EXPECT_FALSE(validate(JobSpec{.mail_to = to})) << to;
  }
}

RC_GTEST_PROP(JobSpec, WhateverParsesIsValid, ()) {
  const auto text =
      *rc::gen::container<std::string>(rc::gen::elementOf(std::string("0123-,:%_@.Gok ")));
  JobSpec job;
  static_cast<void>(parse_array(text.substr(0, 9), job));
  if (const auto found = parse_dependencies(text)) job.dependencies = *found;
  if (const auto found = parse_warning(text)) job.warning = *found;
  static_cast<void>(parse_memory_mib(text));
  RC_ASSERT(validate(job).has_value());
  RC_ASSERT(expand_output(text, "/w", {}).starts_with("/w/"));
}

}  // namespace
}  // namespace muster::model

#include "controller/config.h"

#include <gmock/gmock.h>

namespace muster::controller {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Result<Config> parse(const std::string& more) {
  return parse_config("controller = 'head'\n[[nodes]]\nnames = 'n[1-2]'\n" + more, "m.toml", "/d");
}

TEST(Config, IsReadAsWindowsSavesIt) {
  const auto config = parse(
      "memory = \xE2\x80\x9C"
      "2G\xE2\x80\x9D\r\n[[nodes]]\r\nnames = ['g1']\r\ngpus = 4\r\n"
      "[jobs]\r\nprolog = 'p'\r\n[failures]\r\nrequeue_after = 'never'");
  ASSERT_TRUE(config) << config.error().text();
  EXPECT_THAT(config->agent_hosts(), ElementsAre("n1", "n2", "g1"));
  EXPECT_EQ(config->nodes[1].memory_mib, 2048U);
  EXPECT_EQ(config->nodes[2].gpus, 4U);
  EXPECT_EQ(config->rules.prolog, "/d/p");
  EXPECT_EQ(config->requeue_after, std::nullopt);
  EXPECT_EQ(config->policy.queues.at(0).name, "main");
}

TEST(Config, GivesTheLineOfEachFault) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"cpu = 4", "m.toml:4: there is no setting 'cpu' here; did you mean 'cpus'?"},
      {"cpus = '4'", "m.toml:4: cpus: this must be a whole number"},
      {"cpus = ", "m.toml:4"},
      {"[[nodes]]\nnames = 'n2'", "m.toml:4: n2 is listed twice"},
      {"[[nodes]]\nnames = '../x'", "m.toml:5"},
      {"[[queue]]\nname = 'q'\nnodes = 'n3'", "m.toml:4: n3 is not among"},
      {"[[queue]]\nname = 'q'\ndefault_time = '2h'\nmax_time = '1h'", "longer than max_time"},
      {"[queue]\nname = 'q'", "[[double brackets]]"},
      {"[failures]\nlost_after = 30", "m.toml:5: lost_after: this must be a length of time"},
  };
  for (const auto& [text, expected] : cases) {
    const auto config = parse(text);
    ASSERT_FALSE(config) << text;
    EXPECT_THAT(config.error().text(), HasSubstr(expected));
  }
}

}  // namespace
}  // namespace muster::controller

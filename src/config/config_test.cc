#include "config/config.h"

#include <gmock/gmock.h>

namespace muster::config {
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
  EXPECT_EQ(config->nodes[1].declared.memory_mib, 2048U);
  EXPECT_EQ(config->nodes[2].declared.gpus, 4U);
  EXPECT_EQ(config->keeper.prolog, "/d/p");
  EXPECT_EQ(config->requeue_after, std::nullopt);
  EXPECT_EQ(config->policy.queues.at(0).name, "main");
}

TEST(Config, ReadsDatesInTheSitesZone) {
  const auto config = parse_config(
      "controller = 'h'\ntime_zone = 'Europe/Berlin'\n[[nodes]]\nnames = 'n1'\n"
      "[[maintenance]]\nfrom = '2031-03-30 01:00'\nuntil = 2031-03-30T04:00:00",
      "m.toml", "/d");
  ASSERT_TRUE(config) << config.error().text();
  EXPECT_EQ(format_utc(config->maintenance.at(0).from), "2031-03-30T00:00:00.000Z");
  EXPECT_EQ(format_utc(config->maintenance.at(0).until), "2031-03-30T02:00:00.000Z");
}

TEST(Config, GivesTheLineOfEachFault) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"cpu = 4", "m.toml:4: there is no setting 'cpu' here; did you mean 'cpus'?"},
      {"cpus = '4'", "m.toml:4: cpus: this must be a whole number"},
      {"cpus = ", "m.toml:4"},
      {"[[nodes]]\nnames = 'n2'", "m.toml:4: n2 is listed twice"},
      {"[[nodes]]\nnames = '../x'", "m.toml:5"},
      {"[[queue]]\nname = 'q'\nnodes = 'n3'", "m.toml:6: nodes: n3 is not among"},
      {"[[queue]]\nname = 'q'\ndefault_time = '2h'\nmax_time = '1h'", "longer than max_time"},
      {"[queue]\nname = 'q'", "[[double brackets]]"},
      {"[failures]\nlost_after = 30", "m.toml:5: lost_after: this must be a length of time"},
      {"[[group]]\nname = 'g'\nshare = 0", "m.toml:6: share: this must be a number"},
      {"[[group]]\nname = 'g'\n[[group]]\nname = 'g'", "m.toml:6: there are two groups"},
      {"[[limit]]\nper = 'user'", "m.toml:4: this limits nothing"},
      {"[[limit]]\njobs = 1\nqueues = 'mian'", "m.toml:6: queues: mian is not among"},
      {"[[limit]]\nper = 'group'\njobs = 1", "m.toml:4: this is a limit for each group"},
      {"[[group]]\nname = 'g'\nparent = 'g'",
       "m.toml:6: parent: g is not among the [[group]] above"},
      {"[[group]]\nname = 'g'\ndefault_qos = 'x'", "m.toml:6: default_qos: x is not among"},
      {"[[group]]\nname = 'g'\ndefault_qos = 'x'\n[[qos]]\nname = 'x'\ngroups = 'other'",
       "m.toml:6: default_qos: the group g may not use"},
      {"[[qos]]\nname = 'x'\nper_job.jobs = 1", "m.toml:6: per_job: a limit for each job cannot"},
      {"[[limit]]\ntime = '1h'", "m.toml:4: time can be limited only for each job"},
      {"[[limit]]\nresources.fpga = 1", "m.toml:5: no node has the resource 'fpga'"},
      {"[[group]]\nname = 'g'\n[[budget]]\ngroup = 'g'",
       "m.toml:6: a budget needs group and hours"},
      {"[[group]]\nname = 'g'\n[[budget]]\ngroup = 'g'\nhours = 1\nperiod = 'once'",
       "m.toml:6: a budget that is given once"},
      {"[billing]\ngpu = -1", "m.toml:5: gpu: this must be a number"},
      {"[jobs]\nsubmit_filter_limit = '1m'", "m.toml:5: submit_filter_limit: this must be at most"},
      {"[[queue]]\nname = 'q'\nurgent = true\nbackground = true", "m.toml:4: a queue cannot be"},
      {"[[period]]\nname = 'p'\ndays = 'mon-fry'", "m.toml:6: days: 'mon-fry' is not a day"},
      {"[[period]]\nname = 'p'\nfrom = '25:00'", "m.toml:6: from: this must be a time of day"},
      {"[[period]]\nname = 'night'\ndays = 'sun'\nfrom = '22:00'\nuntil = '09:00'\nmax_time = "
       "'6h'\n"
       "[[period]]\nname = 'day'\ndays = 'mon'\nfrom = 08:00:00\nmax_time = '1h'",
       "m.toml:10: the periods night and day overlap"},
      {"[[queue]]\nname = 'q'\ndefault_time = '2h'\n[[period]]\nname = 'p'\nmax_time = '1h'",
       "m.toml:7: with this, no job could ever"},
      {"[[switch]]\nnodes = 'n[1-2]'\n[[switch]]\nnodes = 'n2'", "m.toml:6: n2 is under two"},
      {"[[maintenance]]\nfrom = '2031-02-30'", "m.toml:5: from: this must be a date"},
      {"[[maintenance]]\nfrom = 2031-02-03\nuntil = '2031-02-02 10:00'",
       "m.toml:4: this maintenance ends"},
      {"[power]\noff_after = '1h'", "m.toml:4: power: nodes are to be switched off"},
      {"bmc = 'ipmi'", "m.toml:2: these nodes would all have the one BMC"},
  };
  for (const auto& [text, expected] : cases) {
    const auto config = parse(text);
    ASSERT_FALSE(config) << text;
    EXPECT_THAT(config.error().text(), HasSubstr(expected));
  }
}

}  // namespace
}  // namespace muster::config

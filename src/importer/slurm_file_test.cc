#include "importer/slurm_file.h"

#include <gmock/gmock.h>

#include <map>

namespace muster::importer {
namespace {

using ::testing::HasSubstr;

class SlurmFileTest : public ::testing::Test {
 protected:
  SlurmConf parse(std::string text) {
    files_["/etc/slurm.conf"] = std::move(text);
    const auto read = [&](const std::string& path) -> Result<std::string> {
      if (!files_.contains(path)) return not_found("there is no " + path);
      return files_.at(path);
    };
    return read_slurm_conf("/etc/slurm.conf", read, audit_);
  }

  std::string fault() const { return audit_.fault().value_or(Error{}).text(); }

  std::map<std::string, std::string> files_;
  Audit audit_;
};

TEST_F(SlurmFileTest, ReadsSlurmsGrammar) {
  const SlurmConf conf = parse(
      "\xEF\xBB\xBF  killwait = 5 MailProg=a\\#b # comment\r\n"
      "DownNodes=n1 \\  # The reason is on the next line.\r\n"
      "  Reason=\"bad  fan\"\r\n"
      "KILLWAIT=6\r\n");
  EXPECT_EQ(fault(), "");
  EXPECT_EQ(conf.cluster.text("KillWait"), "6");
  EXPECT_EQ(conf.cluster.find("KillWait")->place, "/etc/slurm.conf:4");
  EXPECT_EQ(conf.cluster.text("MailProg"), "a#b");
  EXPECT_EQ(conf.down_nodes.at(0).text("Reason"), "bad  fan");
}

TEST_F(SlurmFileTest, DefaultsAddUpAndHoldOnlyForLaterLines) {
  const SlurmConf conf = parse(
      "NodeName=a\nNodeName=DEFAULT CPUs=4 RealMemory=9\nNodeName=b CPUs=2\n"
      "nodename=default RealMemory=7\nNodeName=c\n");
  Strings found;
  for (const Record& node : conf.nodes)
    found.push_back(node.head().value + node.text("CPUs") + "/" + node.text("RealMemory"));
  EXPECT_EQ(found, (Strings{"a/", "b2/9", "c4/7"}));
}

TEST_F(SlurmFileTest, IncludesAreRelativeToTheTopFile) {
  files_ = {{"/etc/d/big.conf", "include more.conf\n"}, {"/etc/more.conf", "\nNodeName=n1\n"}};
  const SlurmConf conf = parse("ClusterName=Big\nInclude d/%c.conf\n");
  EXPECT_EQ(conf.nodes.at(0).head().place, "/etc/more.conf:2");
}

TEST_F(SlurmFileTest, RefusesACircleOfIncludes) {
  parse("\nInclude slurm.conf\n");
  EXPECT_THAT(fault(), HasSubstr("/etc/slurm.conf:2: /etc/slurm.conf includes itself"));
}

TEST_F(SlurmFileTest, RefusesAMissingInclude) {
  parse("Include nodes.conf\n");
  EXPECT_THAT(fault(), HasSubstr("/etc/slurm.conf:1: there is no /etc/nodes.conf"));
}

TEST_F(SlurmFileTest, RefusesAStrayWord) {
  parse("KillWait=5\nNodeName=a CPUs\n");
  EXPECT_THAT(fault(), HasSubstr("/etc/slurm.conf:2: 'CPUs' is not KEY=VALUE"));
}

}  // namespace
}  // namespace muster::importer

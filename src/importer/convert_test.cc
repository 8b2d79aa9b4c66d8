#include "importer/convert.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <random>

#include "config/config.h"

namespace muster::importer {
namespace {

using ::testing::HasSubstr;
using Files = std::map<std::string, std::string>;

const std::string kBase =
    "SlurmctldHost=head\nNodeName=n[1-4] CPUs=8\nPartitionName=main Nodes=ALL Default=YES\n";

Result<Conversion> convert_files(const Files& files) {
  const auto given = [&](const char* name) { return files.contains(name) ? name : ""; };
  return convert({"slurm.conf", given("dump"), given("qos"), {}, "here"},
                 [&](const std::string& path) -> Result<std::string> {
                   if (!files.contains(path)) return not_found("there is no " + path);
                   return files.at(path);
                 });
}

struct Imported : Conversion {
  explicit Imported(const Files& files)
      : Conversion(convert_files(files).map_error(raise).value()) {
    config = config::parse_config(toml, "muster.toml", "/x").map_error(raise).value();
  }

  static Error raise(const Error& error) { throw std::runtime_error(error.text()); }

  std::optional<Fate> fate_of(std::string_view subject) const {
    const auto found = std::ranges::find(notes, subject, &Note::subject);
    return found == notes.end() ? std::nullopt : std::optional(found->fate);
  }

  const schedule::QueuePolicy& queue(std::string_view name) const {
    return *config.policy.queue(name);
  }

  /// The lowest of the limits on running jobs that apply.
  std::uint64_t most_jobs(const schedule::JobClass& job) const {
    std::uint64_t most = UINT64_MAX;
    for (const schedule::Limit& limit : config.policy.limits) {
      if (limit.jobs && !config.policy.subjects(limit, job).empty())
        most = std::min(most, *limit.jobs);
    }
    return most;
  }

  /// Whether the controller would take the job.
  bool admits(const std::string& user, const std::string& account, const std::string& queue_name,
              const std::string& qos = "normal") const {
    const schedule::Policy& policy = config.policy;
    const schedule::UserInfo info{UserId{1000}, user};
    const schedule::JobClass job{info, policy.group_for(info, account), queue_name, qos};
    const schedule::QueuePolicy& in = queue(queue_name);
    const auto is_let_in = [&](const std::string& group) {
      return schedule::is_listed(group, in.groups);
    };
    return (account.empty() || job.group == account) &&
           (in.users.empty() || is_among(info, in.users)) &&
           std::ranges::any_of(policy.lineage(job.group), is_let_in) &&
           (policy.qualities.empty() ||
            (policy.qos(qos) != nullptr && policy.may_use(*policy.qos(qos), job))) &&
           most_jobs(job) != 0;
  }

  config::Config config;
};

Imported imported(const std::string& more) { return Imported({{"slurm.conf", kBase + more}}); }

TEST(Convert, CountsCpusAsSlurmDoes) {
  for (const auto& [line, cpus] : std::map<std::string, std::uint64_t>{
           {"", 1},
           {"Procs=6", 6},
           {"Sockets=2 CoresPerSocket=4 ThreadsPerCore=2", 16},
           {"CPUs=8 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2", 8},
           {"CPUs=7 Sockets=2 CoresPerSocket=4", 8},
           {"Boards=2 SocketsPerBoard=2 CoresPerSocket=3", 12},
           {"CPUs=24 CoresPerSocket=6", 24},
           {"CoresPerSocket=8 ThreadsPerCore=2 CoreSpecCount=1", 14},
           {"CPUs=8 CpuSpecList=0,6-7", 5}})
    EXPECT_EQ(imported("NodeName=x " + line).config.nodes.back().declared.cpus, cpus) << line;
}

TEST(Convert, TakesTheTypesAndOrderOfGpusFromGresConf) {
  const Imported got(
      {{"slurm.conf",
        kBase +
            "NodeName=g[1-2] Gres=gpu:3(S:0,1),fpga:2,mps:100 RealMemory=9000 MemSpecLimit=1000"},
       {"gres.conf",
        "NodeName=g1 Name=gpu Type=V100 File=/dev/nvidia2\n"
        "NodeName=g1 Name=gpu Type=a100 File=/dev/nvidia[0-1]\n"
        "NodeName=g2 Name=gpu Type=t4 File=/dev/nvidia[1-3]\n"}});
  const config::NodeConfig& first = got.config.nodes.at(4);
  EXPECT_EQ(first.gpu_types, (Strings{"a100", "a100", "v100"}));
  EXPECT_EQ(first.declared.named, (resource::NamedAmounts{{"fpga", 2}}));
  EXPECT_EQ(first.declared.memory_mib, 8000U);
  EXPECT_EQ(got.config.nodes.at(5).gpu_types, Strings(3, "t4"));
  EXPECT_THAT(got.notes.at(0).advice, HasSubstr("a GPU that Slurm kept back"));
}

TEST(Convert, MakesQueuesOfPartitions) {
  const Imported got = imported(
      "NodeName=big Feature=fat State=DRAIN Reason=\"new DIMM\"\nNodeName=later State=FUTURE\n"
      "NodeSet=fat Feature=fat Nodes=n1\nDefMemPerNode=2048\n"
      "PartitionName=DEFAULT MaxTime=2-12 Shared=EXCLUSIVE\n"
      "PartitionName=p Nodes=fat,n2,later DefaultTime=90 MaxNodes=2 PriorityTier=50 Default=YES "
      "\\\n"
      " AllowGroups=chem State=DOWN TRESBillingWeights=\"Mem=0.25G,GRES/gpu=4\"\n");
  const schedule::QueuePolicy& queue = got.config.policy.queues.at(0);
  EXPECT_EQ(queue.name, "p");
  EXPECT_EQ(queue.nodes, (Strings{"big", "n1", "n2"}));
  EXPECT_EQ(std::pair(queue.default_time, queue.max_time),
            std::pair(std::optional<Duration>(90min), std::optional<Duration>(60h)));
  EXPECT_EQ(queue.users, (Strings{"root", "@chem"}));
  EXPECT_EQ(queue.default_memory_per_node_mib, 2048U);
  EXPECT_TRUE(queue.is_exclusive);
  EXPECT_GT(queue.priority, got.queue("main").priority);
  EXPECT_EQ(queue.billing.rate_of({.cpus = 5, .memory_mib = 8192, .gpus = 1}), 6);
  EXPECT_EQ(got.config.policy.limits.at(0).nodes, 2U);
  EXPECT_EQ(got.marks.stopped_queues, Strings{"p"});
  EXPECT_EQ(got.marks.drained.at("big"), "new DIMM");
}

TEST(Convert, ClosesAQueueWhoseRestrictionItCannotState) {
  for (const std::string rule : {"AllowAccounts=a", "DenyAccounts=a", "AllowQos=a", "DenyQos=a",
                                 "AllocNodes=a", "ReqResv=YES"}) {
    const Imported got = imported("PartitionName=p Nodes=n1 AllowGroups=staff " + rule);
    EXPECT_EQ(got.queue("p").users, Strings{"root"}) << rule;
    EXPECT_EQ(got.fate_of(rule), Fate::kClosed) << rule;
  }
  EXPECT_TRUE(
      imported("PartitionName=p Nodes=n1 AllowAccounts=ALL AllocNodes=all").admits("kim", "", "p"));
  EXPECT_FALSE(imported("AccountingStorageEnforce=safe").admits("kim", "", "main"));
}

TEST(Convert, SaysWhatItLeavesMoreOpen) {
  for (const std::string setting :
       {"PrivateData=jobs", "JobSubmitPlugins=lua", "MaxMemPerCPU=9", "Epilog=/x", "Novelty=1"})
    EXPECT_EQ(imported(setting).fate_of(setting), Fate::kOpener) << setting;
  EXPECT_EQ(imported("MaxMemPerCPU=0").fate_of("MaxMemPerCPU=0"), Fate::kUnneeded);
  EXPECT_EQ(imported("Epilog=/x").config.keeper.epilog, "");
  EXPECT_EQ(imported("AccountingStoragePass=secret").fate_of("AccountingStoragePass=..."),
            Fate::kUnneeded);
}

TEST(Convert, APartitionThatAllOthersPreemptIsInTheBackground) {
  const Imported got = imported(
      "PreemptType=preempt/partition_prio PreemptMode=REQUEUE "
      "AccountingStorageEnforce=associations\n"
      "PartitionName=idle Nodes=ALL PriorityTier=0 GraceTime=120\nPartitionName=top Nodes=n1 "
      "PriorityTier=9\n");
  EXPECT_TRUE(got.queue("idle").is_background);
  EXPECT_EQ(got.queue("idle").checkpoint_time, 2min);
  EXPECT_FALSE(got.queue("main").is_background);
  EXPECT_FALSE(got.admits("kim", "", "idle"));
}

TEST(Convert, CarriesSuspensionAndLimitsOnLicences) {
  const Imported got(
      {{"slurm.conf", kBase + "PreemptType=preempt/partition_prio PreemptMode=SUSPEND,GANG\n"
                              "Licenses=matlab:4 AccountingStorageEnforce=limits\n"
                              "PartitionName=idle Nodes=ALL PriorityTier=0\n"},
       {"qos", "Name|MaxTRESPU\nnormal|license/matlab=2\n"}});
  EXPECT_THAT(got.toml, HasSubstr("preempt = \"suspend\"\n"));
  EXPECT_THAT(got.toml, HasSubstr("per_user.licences.matlab = 2\n"));
}

TEST(Convert, SaysWhereOwnersCanNoLongerPreemptAndLeavesGuestsTimeToEnd) {
  const std::string preempts = "PreemptType=preempt/partition_prio PreemptMode=REQUEUE\n";
  EXPECT_EQ(imported(preempts + "PartitionName=own Nodes=n1 PriorityTier=9")
                .fate_of("PartitionName=main"),
            Fate::kOpener);
  EXPECT_EQ(imported(preempts + "PartitionName=idle Nodes=n1 PriorityTier=0")
                .queue("idle")
                .checkpoint_time,
            30s);
}

TEST(Convert, PartitionsWithOneQosShareItsLimits) {
  const Imported got({{"slurm.conf", kBase + "AccountingStorageEnforce=limits\n"
                                             "PartitionName=DEFAULT Nodes=ALL QOS=part\n"
                                             "PartitionName=a\nPartitionName=b\n"},
                      {"qos", "Name|GrpTRES|MaxTRESPU\npart|cpu=20|cpu=6\n"}});
  EXPECT_THAT(got.toml, HasSubstr("per = \"user\"\nqueues = [\"a\", \"b\"]\ncpus = 6\n"));
  EXPECT_THAT(got.toml, HasSubstr("per = \"cluster\"\nqueues = [\"a\", \"b\"]\ncpus = 20\n"));
}

TEST(Convert, ChoosesTheDefaultMemoryAsSlurmDoes) {
  const Imported got = imported(
      "DefMemPerNode=900\nPartitionName=zero Nodes=n1 DefMemPerNode=0\n"
      "PartitionName=cpu Nodes=n1 DefMemPerCPU=50\n"
      "PartitionName=both Nodes=n1 DefMemPerNode=700 DefMemPerCPU=60\n");
  EXPECT_EQ(got.queue("zero").default_memory_per_node_mib, 900U);
  EXPECT_EQ(got.queue("cpu").default_memory_per_cpu_mib, 50U);
  EXPECT_EQ(got.queue("both").default_memory_per_node_mib, 700U);
  EXPECT_EQ(got.fate_of("DefMemPerCPU=60"), Fate::kChanged);
  EXPECT_EQ(got.fate_of("no SelectType"), Fate::kChanged);
  const std::string counted = "SelectTypeParameters=CR_Core_Memory";
  EXPECT_EQ(imported(counted).fate_of(counted), Fate::kChanged);
  EXPECT_EQ(imported(counted + " DefMemPerCPU=9").fate_of(counted), Fate::kUnneeded);
}

TEST(Convert, RefusesAContradictionWithItsLine) {
  for (const char* line : {"NodeName=n4", "PartitionName=main Nodes=n1", "PartitionName=p Nodes=n9",
                           "NodeName=x CPUs=many", "PartitionName=p Nodes=n1 MaxTime=soon",
                           "NodeName=x Gres=gpu:a:b:1"})
    EXPECT_EQ(convert_files({{"slurm.conf", kBase + line}}).error().place, "slurm.conf:4") << line;
}

const Files kWithAccounts{
    {"slurm.conf",
     kBase + "AccountingStorageEnforce=limits,qos PriorityWeightQOS=9 PriorityDecayHalfLife=0\n"
             "PriorityUsageResetPeriod=QUARTERLY TopologyPlugin=topology/tree Licenses=a:2,b\n"
             "NodeName=g CPUs=4 Gres=gpu:a100:2,fpga:1\n"
             "PartitionName=own Nodes=n1 AllowAccounts=sci DenyQos=high QOS=part\n"},
    {"topology.conf",
     "SwitchName=a Nodes=n[1-2],login\nSwitchName=b Nodes=n[2-4]\nSwitchName=top Switches=a,b\n"},
    {"gres.conf", "Name=gpu Type=a100 File=/dev/nvidia[0-1] Cores=0-3\n"},
    {"dump",
     "Cluster - 'c':Fairshare=1:MaxJobs=2:QOS='normal'\nParent - 'root'\n"
     "Account - 'sci':Description='it's a/b: "
     "c':Fairshare=3:GrpTRESMins=cpu=600:GrpTRES=gres/gpu:a100=1,mem=3G:GrpJobs=50\n"
     "Account - 'art':Fairshare=0\nAccount - 'empty'\nParent - 'sci'\nAccount - "
     "'chem':MaxJobs=4:QOS='+high'\n"
     "Parent - 'art'\nUser - 'j.lee':DefaultAccount='chem'\nParent - 'chem'\n"
     "User - 'kim':DefaultAccount='chem':Fairshare=5:MaxJobs=9\nUser - "
     "'j.lee':DefaultAccount='chem':QOS='-high'\n"},
    {"qos",
     "Name|Priority|UsageFactor|MaxWall|MaxTRESPU\nnormal|0|1.000000||\nhigh|500|2.000000|04:00:00|"
     "\npart|0|1||cpu=6\n"}};

TEST(Convert, CarriesAccountsAndTheirLimits) {
  const Imported got(kWithAccounts);
  const schedule::Policy& policy = got.config.policy;
  const schedule::UserInfo kim{UserId{1}, "kim"};
  const schedule::UserInfo lee{UserId{2}, "j.lee"};
  EXPECT_EQ(policy.lineage("chem"), (Strings{"chem", "sci", "root"}));
  EXPECT_EQ(policy.group("sci")->share, 3);
  EXPECT_EQ(policy.group("chem")->share_of(kim), 5);
  EXPECT_EQ(policy.group_for(lee, ""), "chem");
  EXPECT_EQ(got.most_jobs({kim, "chem", "main", "normal"}), 9U);
  EXPECT_EQ(got.most_jobs({lee, "chem", "main", "normal"}), 4U);
  EXPECT_EQ(got.most_jobs({lee, "art", "main", "normal"}), 2U);
  EXPECT_EQ(std::pair(policy.budgets.at(0).hours, policy.budgets.at(0).months), std::pair(10.0, 3));
  EXPECT_EQ(std::pair(policy.qos("high")->priority, policy.qos("high")->usage_factor),
            std::pair(1, 2.0));
  EXPECT_THAT(got.toml, HasSubstr("total.memory = \"3G\"\ntotal.resources.\"gpu:a100\" = 1\n"));
  EXPECT_THAT(got.toml, HasSubstr("per_user.cpus = 6\n"));
  EXPECT_NE(got.config.nodes.at(1).at, got.config.nodes.at(2).at);
  EXPECT_TRUE(got.admits("kim", "", "own"));
  EXPECT_TRUE(got.admits("kim", "", "main", "high"));
  EXPECT_FALSE(got.admits("kim", "", "own", "high"));
  EXPECT_FALSE(got.admits("j.lee", "art", "own"));
  EXPECT_FALSE(got.admits("kim", "empty", "main"));
  EXPECT_FALSE(got.admits("stranger", "", "main"));
}

/// A random tree of associations, with what Slurm lets each do.
struct RandomDump {
  using Job = std::tuple<std::string, std::string, std::string, std::string>;

  explicit RandomDump(std::uint32_t seed) : random(seed) {
    std::vector<std::set<std::string>> of_account{{"normal"}};
    for (std::size_t i = 1; i <= 4; ++i) {
      const std::size_t parent = random() % i;
      text += fmt::format("Parent - {}\nAccount - a{}",
                          parent == 0 ? "root" : fmt::format("a{}", parent), i);
      of_account.push_back(changed(of_account[parent]));
      text += fmt::format("Parent - a{}\n", i);
      for (const char* user : {"u", "v", "w"}) {
        if (random() % 3 != 0) continue;
        const bool is_for_one = random() % 4 == 0;
        text += fmt::format("User - {}{}", user, is_for_one ? ":Partition='p'" : "");
        for (const std::string& qos : changed(of_account[i])) {
          allowed.emplace(user, fmt::format("a{}", i), "p", qos);
          if (!is_for_one) allowed.emplace(user, fmt::format("a{}", i), "main", qos);
        }
      }
    }
  }

  std::set<std::string> changed(std::set<std::string> qualities) {
    const auto choice = random() % 6;
    text +=
        std::array{":QOS='+high'\n", ":QOS='-high'\n", ":QOS='high'\n", "\n", "\n", "\n"}[choice];
    if (choice == 2) qualities.clear();
    if (choice == 0 || choice == 2) qualities.insert("high");
    if (choice == 1) qualities.erase("high");
    return qualities;
  }

  std::minstd_rand random;
  std::string text = "Cluster - c:QOS='normal'\n";
  std::set<Job> allowed;
};

RC_GTEST_PROP(Convert, AdmitsNoJobThatSlurmRefusedAndSaysWhereItAdmitsFewer, (std::uint32_t seed)) {
  const RandomDump dump(seed);
  const Imported got(
      {{"slurm.conf", kBase + "AccountingStorageEnforce=qos\nPartitionName=p Nodes=ALL"},
       {"dump", dump.text}});
  for (const std::string user : {"u", "v", "w"}) {
    const bool is_warned = std::ranges::any_of(got.notes, [&](const Note& note) {
      return note.subject == "User=" + user && contains(note.advice, "account above");
    });
    for (const char* account : {"a1", "a2", "a3", "a4"}) {
      for (const auto& [queue, qos] :
           {std::pair{"main", "normal"}, {"main", "high"}, {"p", "normal"}, {"p", "high"}}) {
        const bool was_allowed = dump.allowed.contains({user, account, queue, qos});
        RC_LOG() << user << account << queue << qos << "\n" << dump.text;
        RC_ASSERT(got.admits(user, account, queue, qos) == was_allowed ||
                  (was_allowed && is_warned));
      }
    }
  }
}

TEST(Convert, DamagedFilesAreRefusedOrGiveAValidConfiguration) {
  const Strings telling{"=", " ", "\n", ",", ":",        "'", "\"",   "\\", "#",
                        "|", "[", "-",  "0", "99999999", "(", "\xFF", ""};
  std::minstd_rand random(1);
  for (int i = 0; i < 300; ++i) {
    Files files = kWithAccounts;
    for (int edits = 0; edits < 2; ++edits) {
      std::string& text =
          std::next(files.begin(), static_cast<int>(random() % files.size()))->second;
      text.replace(random() % text.size(), random() % 4, telling[random() % telling.size()]);
    }
    const auto conversion = convert_files(files);
    if (!conversion) continue;
    const auto config = config::parse_config(conversion->toml, "muster.toml", "/x");
    ASSERT_TRUE(config) << config.error().text() << "\n" << conversion->toml;
  }
}

}  // namespace
}  // namespace muster::importer

// Slurm's settings that have no counterpart in muster.toml, from its releases 14 to 26.
#include "importer/setting_table.h"

#include <algorithm>
#include <array>

namespace muster::importer {
namespace {

struct Advice {
  Scope scope;
  std::string_view keys;  ///< One that ends in '*' stands for all that begin so.
  Fate fate;
  std::string_view text;
  std::string_view idle_values{};  ///< With these, the setting did nothing in Slurm.
};

using enum Scope;
using enum Fate;

constexpr std::string_view kUseFilter =
    "Muster has no such rule. A submit filter can enforce it: see submit-filter.md.";
constexpr std::string_view kUsePower =
    "Nodes stay on. To switch idle ones off, set [power] off_after, with bmc in [[nodes]] or a "
    "command of your own: see bookings.md.";
constexpr std::string_view kUseBackground =
    "Only the jobs of a queue with background = true are preempted: see scheduling.md.";
constexpr std::string_view kUseBudget =
    "Muster limits hours only for a whole group, with a [[budget]]: see accounts.md. For one job, "
    "limit its size and its time.";
constexpr std::string_view kNoWeights =
    "Muster orders jobs by level, then fair share, then age, and has no weights: see "
    "scheduling.md. Try the order on your history with muster simulate.";
constexpr std::string_view kNoOverTime =
    "A job is stopped at its time limit. Its owner can extend it with muster change.";
constexpr std::string_view kUseBinding =
    "Jobs get whole cores, near their GPUs. A step chooses its own binding with --cpu-bind.";
constexpr std::string_view kNoAccrual =
    "A job ages only from when the limits let it go, so there is no separate limit on that.";

/// The first row that has the key counts.
constexpr auto kTable = std::to_array<Advice>({
    // Who may do and see what.
    {kCluster, "PrivateData", kOpener,
     "Every user can list all jobs, usage and nodes. Only scripts, environments and output are "
     "private: see security.md."},
    {kCluster, "JobSubmitPlugins CliFilter*", kOpener,
     "The plug-in does not run, so nothing enforces its rules. Write them as a submit filter: see "
     "submit-filter.md."},
    {kCluster, "MaxMemPerCPU MaxMemPerNode MaxArraySize MaxTasksPerNode VSizeFactor", kOpener,
     kUseFilter, "0"},
    {kCluster, "MCS*", kOpener,
     "Jobs of different groups may share a node. Give each group a queue on its own nodes, or set "
     "exclusive = true in the queues."},
    {kCluster, "UsePAM", kOpener,
     "PAM is not asked when a job starts, though limits.conf applies. List who may submit in each "
     "queue's users.",
     "0 no"},
    {kCluster, "PrologFlags X11Parameters", kChanged,
     "Every job has a cgroup, and its prolog runs on all its nodes at the start. If sshd uses "
     "pam_slurm_adopt, put pam_muster.so in its place: see node.md. For X11, use ssh -X."},

    // The site's own programs.
    {kCluster, "PrologSlurmctld", kOpener,
     "Nothing runs on the controller when a job starts. If this could refuse a job, make it a "
     "submit filter. Otherwise move it into [jobs] prolog."},
    {kCluster, "EpilogSlurmctld ResvProlog ResvEpilog PrEp*", kChanged,
     "It does not run. Move its work into [jobs] prolog or epilog, or follow muster events.",
     "prep/script script"},
    {kCluster, "TaskProlog TaskEpilog SrunProlog SrunEpilog", kChanged,
     "It does not run. Set variables in /etc/profile.d, and move other work into [jobs] prolog or "
     "epilog."},
    {kCluster, "PlugStackConfig", kOpener,
     "SPANK plug-ins do not run, and their options are unknown. Use a prolog or a submit filter."},
    {kCluster, "HealthCheckInterval HealthCheckNodeState HealthCheckTimeout", kUnneeded,
     "A [[check]] has its own every and limit: see health.md."},
    {kCluster, "UnkillableStepProgram", kChanged,
     "Muster drains the node and raises an alert. To run a program then, set [alerts] command."},
    {kCluster, "SlurmctldPrimaryOnProg SlurmctldPrimaryOffProg SlurmctldAddr", kChanged,
     "Agents try both controllers by name, so no address has to move. muster events has each "
     "take-over."},
    {kCluster, "MailProg MailDomain", kChanged,
     "Mail goes through /usr/sbin/sendmail. Set [mail] sendmail for another program that takes -t.",
     "/bin/mail /usr/bin/mail"},
    {kCluster, "SuspendProgram ResumeProgram ResumeFailProgram PowerAction", kChanged, kUsePower},
    {kCluster, "Suspend* Resume*", kChanged, kUsePower, "-1"},
    {kCluster, "RebootProgram", kChanged,
     "muster reboot needs bmc in [[nodes]], or [power] command: see cluster.md."},
    {kCluster, "NodeFeaturesPlugins", kChanged,
     "A node's features are fixed. List them in [[nodes]] features."},
    {kCluster, "BurstBuffer*", kChanged,
     "There are no burst buffers. Stage data in the job, or in another that it depends on."},
    {kCluster, "Scron*", kChanged, "There is no scrontab. Have cron call sbatch."},
    {kCluster, "FederationParameters AccountingStorageExternalHost", kChanged,
     "Each cluster stands alone, with its own accounts."},

    // Scheduling.
    {kCluster, "PriorityWeight* PriorityFavorSmall PrioritySiteFactor* PriorityFlags", kChanged,
     kNoWeights, "0 no"},
    {kCluster, "PriorityMaxAge PriorityCalcPeriod PriorityParameters FairShareDampeningFactor",
     kUnneeded, "Priorities are worked out afresh at each pass: see scheduling.md."},
    {kCluster, "PriorityUsageResetPeriod", kChanged,
     "Usage for fair share is never reset, and only fades. A [[budget]] is renewed each period."},
    {kCluster, "PriorityDecayHalfLife", kUnneeded, "Fair share is off."},
    {kCluster, "Preempt*", kChanged, kUseBackground, "off 0"},
    {kCluster, "SchedulerTimeSlice", kChanged, "Jobs do not take turns on a CPU.", "30"},
    {kCluster, "SchedulerParameters SchedulerPort SchedulerAuth SchedulerRootFilter", kUnneeded,
     "The scheduler needs no tuning, and backfills over the whole queue."},
    {kCluster, "DependencyParameters EnforcePartLimits", kUnneeded,
     "A job that could never run is refused when it is submitted."},
    {kCluster, "SelectTypeParameters", kUnneeded,
     "CPUs, memory and GPUs are always counted. A job that asks for no memory holds none, unless "
     "[jobs] default_memory_per_cpu is set."},
    {kCluster, "OverTimeLimit ResvOverRun", kChanged, kNoOverTime, "0"},
    {kCluster, "RequeueExit RequeueExitHold", kChanged,
     "No exit code requeues a job. A script can call scontrol requeue on itself."},
    {kCluster, "MaxBatchRequeue", kUnneeded, "A job is held after three starts that fail."},
    {kCluster, "JobFileAppend", kChanged,
     "Output files are emptied first, unless the job was requeued or gives --open-mode=append.",
     "0"},
    {kCluster, "KillOnBadExit WaitTime InactiveLimit", kUnneeded,
     "A step follows the options of its srun, and an allocation ends with its salloc."},
    {kCluster, "Propagate*", kChanged,
     "A job's resource limits are as node.md describes. A job chooses with --propagate.", "0"},
    {kCluster, "SallocDefaultCommand InteractiveStepOptions", kChanged,
     "salloc starts a shell where it is run. For one on the node, use muster shell."},
    {kCluster, "CpuFreq* GpuFreqDef Power*", kChanged,
     "Muster does not set frequencies for jobs. Set them in [jobs] prolog."},
    {kCluster, "TrackWCKey", kChanged, "There are no WCKeys. Use accounts, or --comment.", "0 no"},
    {kCluster, "TmpFS", kChanged, "Each job's TMPDIR is in /tmp. Mount the local disk there.",
     "/tmp"},
    {kCluster, "MaxJobId MaxStepCount MaxNodeCount MinJobAge", kUnneeded,
     "Ids do not wrap round, and ended jobs are kept on disk."},

    // Slurm's own machinery.
    {kCluster, "ClusterName", kUnneeded, "The cluster goes by the name of its controller."},
    {kCluster, "ControlAddr BackupAddr", kChanged,
     "Agents reach the controller by its name. If they need this address, put it in /etc/hosts."},
    {kCluster, "SrunPortRange", kChanged,
     "Steps use any TCP port, so open them all between the cluster's hosts."},
    {kCluster, "SlurmctldPort SlurmdPort", kUnneeded,
     "Muster uses port 7433, so both can run at once."},
    {kCluster, "SlurmdTimeout SlurmctldTimeout ReturnToService", kUnneeded,
     "A silent node is down after [failures] lost_after, and returns once its checks pass."},
    {kCluster, "Auth* Cred* Crypto* JobCredential* Cert* TLS* Hash* CacheGroups GroupUpdate*",
     kUnneeded, "Each host has a key, and users are known from the kernel. There is no munge."},
    {kCluster, "Accounting* DefaultStorage* JobComp* MaxDBDMsgs StateSaveLocation", kUnneeded,
     "The controller keeps the queue and all history in one file: see database.md."},
    {kCluster, "JobAcct* AcctGather* ExtSensors*", kUnneeded,
     "Every job's CPU, memory, I/O and GPUs are measured, though not its energy: see usage.md."},
    {kCluster, "Metrics* Slurmrestd* Serializer* DataParser* HttpParser* UrlParser*", kUnneeded,
     "muster web serves the API and the metrics: see web.md."},
    {kCluster, "Proctrack* TaskPlugin* CoreSpecPlugin AllowSpecResourcesUsage", kUnneeded,
     "Each job is held to its own CPUs, memory and GPUs by a cgroup: see node.md."},
    {kCluster, "Mpi* Launch* Switch* Bcast* Sbcast* DefRuntimePlugin", kUnneeded,
     "srun serves PMI and PMIx to any program that asks."},
    {kCluster, "Checkpoint* JobCheckpointDir", kUnneeded,
     "A program saves its own work, at a warning signal: see scheduling.md."},
    {kCluster, "GresTypes FastSchedule LicenseParameters Topology*", kUnneeded,
     "[[nodes]], [[switch]] and licences say all that Muster needs."},
    {kCluster, "SlurmUser SlurmGroup SlurmdUser", kUnneeded,
     "The daemons run as root. Root on the controller's host or on admin_hosts administers."},
    {kCluster,
     "Slurmctld* Slurmd* Slurmstepd* SlurmSched* DebugFlags LogTimeFormat PluginDir ReconfigFlags",
     kUnneeded, "The daemons need no such setting, and log to stderr, which systemd keeps."},
    {kCluster,
     "BatchStartTimeout CommunicationParameters CompleteWait EioTimeout EpilogMsgTime "
     "GetEnvTimeout KeepAliveTime MessageTimeout MsgAggregationParams RoutePlugin TCPTimeout "
     "TreeWidth MemLimitEnforce",
     kUnneeded, "The protocol needs no tuning."},

    {kNode, "NodeAddr BcastAddr Port", kUnneeded,
     "A node connects to the controller, and tells it its addresses."},
    {kNode, "Weight", kChanged,
     "Nodes have no weights. To keep small jobs off special nodes, give those a queue of their "
     "own.",
     "1"},
    {kNode, "CpuBind RestrictedCoresPerGPU", kChanged, kUseBinding, "0"},
    {kNode, "SuspendTime", kChanged, kUsePower},
    {kNode, "Topology", kChanged, "List the node in a [[switch]]: see scheduling.md."},
    {kNode, "TRESWeights Parameters GresConf Reason", kUnneeded, "Muster has no use for it."},

    {kPartition, "MaxMemPerCPU MaxMemPerNode MaxCPUsPerNode MaxCPUsPerSocket", kOpener, kUseFilter,
     "0"},
    {kPartition, "MinNodes", kOpener, kUseFilter, "0 1"},
    {kPartition, "Hidden", kOpener,
     "Everybody can see the queue. Its users and groups still decide who may use it.", "no 0"},
    {kPartition, "ExclusiveTopo", kOpener, "Other jobs may run under the same switch.", "no 0"},
    {kPartition, "Alternate", kChanged,
     "A closed queue refuses jobs. Users can name several queues, as in -p a,b."},
    {kPartition, "PreemptMode GraceTime", kChanged, kUseBackground, "off 0"},
    {kPartition, "PriorityJobFactor", kChanged, kNoWeights, "0 1"},
    {kPartition, "DefCpuPerGPU DefMemPerGPU JobDefaults", kChanged,
     "A job gets no CPUs or memory with its GPUs unless it asks. A submit filter can add them: see "
     "submit-filter.md.",
     "0"},
    {kPartition, "LLN SelectTypeParameters Topology", kChanged,
     "Every queue packs its jobs in the same way: see scheduling.md.", "no 0"},
    {kPartition, "CpuBind", kChanged, kUseBinding},
    {kPartition, "OverTimeLimit", kChanged, kNoOverTime, "0"},
    {kPartition, "Suspend* Resume* PowerDownOnIdle", kChanged, kUsePower, "no -1"},
    {kCluster, "DefCpuPerGPU DefMemPerGPU", kChanged,
     "A job gets no CPUs or memory with its GPUs unless it asks. A submit filter can add them: see "
     "submit-filter.md.",
     "0"},

    {kGres, "AutoDetect Cores CPUs Link Links Flags", kUnneeded,
     "Each agent finds its GPUs, and the CPUs near them."},
    {kSwitch, "Switches BlockSizes", kChanged,
     "Muster knows only the switches that nodes are plugged into, and no level above them."},
    {kSwitch, "LinkSpeed", kUnneeded, "Placement goes only by the number of switches."},

    {kAssociation,
     "GrpTRESMins GrpCPUMins GrpTRESRunMins GrpCPURunMins GrpWall MaxTRESMins* MaxCPUMins* "
     "MaxTRESRunMins*",
     kOpener, kUseBudget},
    {kAssociation, "MaxTRESPerNode", kOpener, kUseFilter},
    {kAssociation, "GrpJobsAccrue MaxJobsAccrue MinPrioThresh", kUnneeded, kNoAccrual},
    {kAssociation, "AdminLevel Coordinator", kClosed,
     "This user has no special rights. Only root administers Muster, so use sudo."},
    {kAssociation, "Priority", kChanged, kNoWeights, "0"},
    {kAssociation, "WCKeys DefaultWCKey", kChanged,
     "There are no WCKeys. Use accounts, or --comment."},
    {kAssociation, "Description Organization Comment Classification", kUnneeded,
     "A group has only a name. Keep the rest in a comment."},

    {kQos, "GrpTRESMins GrpTRESRunMins GrpWall MaxTRESMins* MaxTRESRunMins* MaxCPUMins*", kOpener,
     kUseBudget},
    {kQos, "MaxTRESPerNode MinTRES* UsageThres* LimitFactor", kOpener, kUseFilter},
    {kQos, "Preempt PreemptMode PreemptExemptTime GraceTime", kChanged, kUseBackground,
     "0 00:00:00 cluster off"},
    {kQos, "Flags", kChanged,
     "A QOS has no flags. A job that alone breaks a limit is refused, and no QOS lifts a queue's "
     "limit.",
     "denyonlimit"},
    {kQos, "GrpJobsAccrue MaxJobsAccrue* MinPrioThres*", kUnneeded, kNoAccrual},
    {kQos, "Description Descr ID", kUnneeded, "A QOS has only a name. Keep the rest in a comment."},
});

bool is_among(std::string_view word, std::string_view patterns) {
  const std::string all = lower_case(patterns);
  return std::ranges::any_of(words(all), [&](std::string_view one) {
    return one.ends_with('*') ? word.starts_with(one.substr(0, one.size() - 1)) : word == one;
  });
}

}  // namespace

std::pair<Fate, std::string> advice_on(const Setting& setting) {
  const std::string key = lower_case(setting.key);
  const std::string value = lower_case(setting.value);
  const auto* const row = std::ranges::find_if(kTable, [&](const Advice& one) {
    return one.scope == setting.scope && is_among(key, one.keys);
  });
  if (row == kTable.end()) {
    return {
        kOpener,
        "Muster does not know this setting here. If it restricts anything, nothing enforces that."};
  }
  // With OverTimeLimit, it is UNLIMITED that does something.
  const bool is_idle = value.empty() || value == "none" || value.ends_with("/none") ||
                       is_among(value, row->idle_values) ||
                       (row->text != kNoOverTime && is_among(value, "unlimited infinite"));
  if (is_idle && row->fate != kUnneeded) return {kUnneeded, "With this value it had no effect."};
  return {row->fate, std::string(row->text)};
}

}  // namespace muster::importer

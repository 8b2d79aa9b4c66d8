#include "slurm/descriptions.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"
#include "client/listing.h"
#include "command/session.h"
#include "resource/gpus.h"
#include "slurm/spelling.h"

namespace muster::slurm {
namespace {

using fmt::format;

std::string limit_text(std::optional<Duration> limit, std::string_view if_none = "UNLIMITED") {
  return limit ? long_duration(*limit) : std::string(if_none);
}

std::string moment(std::optional<Instant> instant) { return moment_text(instant, "Unknown"); }

std::string array_pairs(const Listed& listed) {
  const model::Job& job = listed.view->job;
  if (!job.name.index) return "";
  const auto limit = job.spec().array_limit;
  return format("ArrayJobId={} ArrayTaskId={} {}", number(job.name.id), listed.index(),
                limit ? format("ArrayTaskThrottle={} ", *limit) : "");
}

std::string hardware_text(const resource::Amounts& resources) {
  return format("cpu={},mem={},billing={}{}", resources.cpus, memory_text(resources.memory_mib),
                resources.cpus, resources.gpus == 0 ? "" : format(",gres/gpu={}", resources.gpus));
}

}  // namespace

Strings describe_job(const Listed& listed, Instant now) {
  const model::Job& job = listed.view->job;
  const model::JobSpec& asked = job.spec();
  const Size size = size_of(job);
  const ExitStatus status = job.attempt().status.value_or(ExitStatus{});
  const std::uint32_t cpus_per_task = asked.first().cpus_per_task.value_or(1);
  const std::optional<Instant> start = start_of(job, now);
  std::optional<Instant> end = end_of(job);
  if (!end && start && job.time_limit()) end = *start + *job.time_limit();
  Strings lines{
      format("JobId={} {}JobName={}", number(listed.raw_id()), array_pairs(listed), asked.name),
      format("UserId={}({}) GroupId={}({}) MCS_label=N/A", client::name_of(job.user),
             number(job.user), group_of(job.user).name, group_of(job.user).id),
      format("Priority={} Nice={} Account={} QOS={}", priority_of(*listed.view), asked.nice,
             or_else(account_of(*listed.view)), qos_of(asked)),
      format("JobState={} Reason={} Dependency={}", state_of(job).name, reason_of(*listed.view),
             dependencies_text(job)),
      format("Requeue={:d} Restarts={} BatchFlag={:d} Reboot=0 ExitCode={}:{}", asked.requeue,
             job.restarts, is_batch(job), status.code, status.signal),
      format("RunTime={} TimeLimit={} TimeMin={}", long_duration(elapsed(job.attempt(), now)),
             limit_text(job.time_limit()),
             asked.least_time ? long_duration(*asked.least_time) : "N/A"),
      format("SubmitTime={} EligibleTime={}", moment(job.submitted), moment(eligible_from(job))),
      format("StartTime={} EndTime={} Deadline={}", moment(start), moment(end),
             moment_text(asked.deadline, "N/A")),
      format("Partition={} AllocNode:Sid={}:0", partitions_text(job), asked.submit_host),
      format("ReqNodeList={} ExcNodeList={}", or_else(named_nodes_text(asked.first())),
             or_else(fold_hosts(asked.first().excluded_nodes))),
      "NodeList=" + fold_hosts(nodes_of(job.attempt()))};
  if (!job.attempt().allocation.empty())
    lines.push_back("BatchHost=" + job.attempt().allocation.front().node);
  lines.insert(
      lines.end(),
      {format("NumNodes={} NumCPUs={} NumTasks={} CPUs/Task={} ReqB:S:C:T=0:0:*:*", size.nodes,
              size.cpus, size.tasks, cpus_per_task),
       "TRES=" + resources_text(size),
       format("Socks/Node=* NtasksPerN:B:S:C={}:0:*:* CoreSpec=*",
              asked.first().tasks_per_node.value_or(0)),
       format("MinCPUsNode={} MinMemory{}={} MinTmpDiskNode={}",
              std::max<std::uint64_t>(
                  std::uint64_t{cpus_per_task} * asked.first().tasks_per_node.value_or(1),
                  asked.first().per_node.cpus.value_or(0)),
              asked.first().memory_per_cpu_mib ? "CPU" : "Node",
              memory_text(asked.first().memory_per_cpu_mib.value_or(
                  asked.first().per_node.memory_mib.value_or(0))),
              memory_text(asked.first().per_node.tmp_mib.value_or(0))),
       format("Features={} DelayBoot=00:00:00", or_else(join(asked.first().features, "&"))),
       format("OverSubscribe={} Contiguous=0 Licenses={} Network=(null)",
              asked.first().exclusive              ? "NO"
              : asked.first().excludes_other_users ? "USER"
                                                   : "OK",
              or_else(resource::format_amounts(asked.licences))),
       "Command=" + or_else(asked.command), "WorkDir=" + asked.workdir});
  if (!asked.comment.empty()) lines.push_back(format("Comment={} ", asked.comment));
  if (is_batch(job)) {
    const Strings files = client::output_files_of(job);
    lines.insert(lines.end(),
                 {"StdErr=" + files.back(), "StdIn=" + or_else(asked.stdin_path, "/dev/null"),
                  "StdOut=" + files.front()});
  }
  const model::GpuRequest& gpus = asked.first().gpus;
  const auto add_gres = [&](std::string_view key, const resource::Amounts& amounts) {
    if (const std::string text = gres_text(amounts, "gres:"); !text.empty())
      lines.push_back(format("{}={}", key, text));
  };
  add_gres("TresPerJob", resource::gpu_amounts(gpus.type, gpus.in_all.value_or(0)));
  add_gres("TresPerNode", asked.first().per_node.or_else({}));
  add_gres("TresPerTask", resource::gpu_amounts(gpus.type, gpus.per_task.value_or(0)));
  return lines;
}

Strings describe_step(const Listed& listed, const model::Step* step) {
  const model::Job& job = listed.view->job;
  const model::NodeAllocation& first = job.attempt().allocation.front();
  const model::Step script{.name = "batch",
                           .nodes = first.node,
                           .node_count = 1,
                           .tasks = 1,
                           .resources = first.resources,
                           .started = *job.attempt().started};
  const model::Step& shown = step != nullptr ? *step : script;
  return {format("StepId={}.{} UserId={} StartTime={} TimeLimit=UNLIMITED", listed.id(),
                 step != nullptr ? std::to_string(step->number) : "batch", number(job.user),
                 moment(shown.started)),
          format("State=RUNNING Partition={} NodeList={}", job.spec().queue, shown.nodes),
          format("Nodes={} CPUs={} Tasks={} Name={} Network=(null)", shown.node_count,
                 shown.resources.cpus, shown.tasks, shown.name),
          format("TRES=cpu={},{}mem={},node={}", shown.resources.cpus,
                 shown.resources.gpus == 0 ? "" : format("gres/gpu={},", shown.resources.gpus),
                 memory_text(shown.resources.memory_mib), shown.node_count),
          "ResvPorts=(null)"};
}

Strings describe_node(const protocol::NodeView& node) {
  const std::string features = or_else(join(node.features, ","));
  Strings lines{
      format("NodeName={} CoresPerSocket={}", node.name, geometry_of(node).cores_per_socket),
      format("CPUAlloc={0} CPUEfctv={1} CPUTot={1} CPULoad={2}", node.used.cpus, node.total.cpus,
             load_text(node)),
      "AvailableFeatures=" + features,
      "ActiveFeatures=" + features,
      "Gres=" + or_else(gres_text(node.total)),
      format("NodeAddr={0} NodeHostName={0}{1}", node.name,
             node.version.empty() ? "" : " Version=" + node.version),
      format("RealMemory={} AllocMem={} FreeMem={} Sockets={} Boards=1", node.total.memory_mib,
             node.used.memory_mib, free_memory_text(node), geometry_of(node).sockets),
      format("State={} ThreadsPerCore={} TmpDisk={} Weight=1 Owner=N/A MCS_label=N/A",
             state_of(node).flags, geometry_of(node).threads_per_core, node.total.tmp_mib),
      format("Partitions={} ", join(node.queues, ",")),
      "CfgTRES=" + hardware_text(node.total),
      "AllocTRES=" + (node.used.cpus == 0 ? "" : hardware_text(node.used))};
  if (!node.reason.empty()) lines.push_back("Reason=" + node.reason);
  return lines;
}

Strings describe_partition(const protocol::QueueView& queue, bool is_default,
                           const std::vector<protocol::NodeView>& nodes) {
  Strings names;
  Size size;
  for (const protocol::NodeView& node : nodes) {
    if (std::ranges::count(node.queues, queue.name) == 0) continue;
    names.push_back(node.name);
    size.cpus += node.total.cpus;
    size.memory_mib += node.total.memory_mib;
    size.gpus += node.total.gpus;
  }
  size.nodes = names.size();

  return {"PartitionName=" + queue.name,
          "AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL",
          format("AllocNodes=ALL Default={} QoS=N/A", is_default ? "YES" : "NO"),
          format("DefaultTime={} DisableRootJobs=NO ExclusiveUser=NO GraceTime=0 Hidden=NO",
                 limit_text(queue.default_time, "NONE")),
          format("MaxNodes=UNLIMITED MaxTime={} MinNodes=0 LLN=NO MaxCPUsPerNode=UNLIMITED",
                 limit_text(queue.max_time)),
          "Nodes=" + fold_hosts(names),
          format("PriorityJobFactor=1 PriorityTier={} RootOnly=NO ReqResv=NO OverSubscribe=NO",
                 queue.priority + 1),
          format("OverTimeLimit=NONE PreemptMode={}", preempt_mode_of(queue)),
          format("State={} TotalCPUs={} TotalNodes={} SelectTypeParameters=NONE",
                 partition_state_of(queue), size.cpus, size.nodes),
          "JobDefaults=(null)",
          "DefMemPerNode=UNLIMITED MaxMemPerNode=UNLIMITED",
          "TRES=" + resources_text(size)};
}

Strings describe_allocation(const model::Attempt& attempt) {
  Strings lines;
  for (const model::NodeAllocation& part : attempt.allocation) {
    lines.push_back(format("  Nodes={} CPUs={} Mem={} GRES={}", part.node, part.resources.cpus,
                           part.resources.memory_mib, gres_text(part.resources)));
  }
  return lines;
}

Strings describe_configuration(const Connection& connection) {
  Strings lines;
  const auto add = [&](std::string_view key, const auto& value) {
    lines.push_back(format("{:<23} = {}", key, value));
  };
  add("AccountingStorageEnforce", "none");
  add("AccountingStorageType", "accounting_storage/slurmdbd");  // How tools learn that sacct works.
  add("ClusterName", connection.name);
  add("MaxArraySize", model::kMaxArraySize);
  add("MaxJobCount", connection.description.max_jobs);
  add("MaxTasksPerNode", model::kMaxOvercommittedTasks);
  add("MinJobAge", format("{} sec", client::kListedAfterEnd / 1s));
  add("MpiDefault", "pmix");
  add("MUSTER_VERSION", MUSTER_VERSION);
  add("NEXT_JOB_ID", number(connection.description.last_id) + 1);
  // Slurm has one mode for the cluster, where here each queue has its own.
  const protocol::QueueView* lent = nullptr;
  for (const protocol::QueueView& queue : connection.description.queues) {
    if (queue.is_background && (lent == nullptr || queue.suspends)) lent = &queue;
  }
  add("PreemptMode", lent != nullptr ? preempt_mode_of(*lent) : "OFF");
  add("PreemptType", lent != nullptr ? "preempt/partition_prio" : "preempt/none");
  add("PriorityType", "priority/basic");
  add("ProctrackType", "proctrack/cgroup");
  add("PropagateResourceLimitsExcept", "CORE");
  add("SchedulerType", "sched/backfill");
  add("SelectType", "select/cons_tres");
  add("SelectTypeParameters", "CR_CPU_MEMORY");
  add("SLURM_VERSION", "22.05.8");
  add("SlurmctldHost[0]", connection.description.controller);
  return lines;
}

Strings describe_reservation(const model::Booking& booking, Instant now) {
  return {fmt::format("ReservationName={} StartTime={} EndTime={} Duration={}", booking.name,
                      moment_text(booking.from, ""), moment_text(booking.until, ""),
                      long_duration(booking.until - booking.from)),
          fmt::format("Nodes={} NodeCnt={} Flags={}", fold_hosts(booking.nodes),
                      booking.nodes.size(), booking.owner ? "MAGNETIC" : "MAINT"),
          fmt::format("Users={} Groups={} State={}",
                      booking.owner ? client::name_of(*booking.owner) : "(null)",
                      or_else(booking.group), booking.from <= now ? "ACTIVE" : "INACTIVE")};
}

}  // namespace muster::slurm

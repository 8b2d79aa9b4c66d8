#include "cli/slurm/sacct_fields.h"

#include <algorithm>
#include <cmath>
#include <csignal>

#include "base/host_list.h"
#include "cli/cluster/session.h"
#include "cli/slurm/spelling.h"

namespace muster::cli::slurm {
namespace {

using A = const Account&;
using store::JobState;

/// Whether it was ended from outside, and not by its own doing.
bool was_stopped(const store::JobRecord& job) {
  const std::string_view code = state_of(job).code;
  return code == "CA" || code == "TO" || code == "NF";
}

/// For what a step's row leaves blank.
std::string of_job(A row, const auto& value) { return row.step ? "" : fmt::format("{}", value); }

/// Muster measures a job as a whole, and shows that where tools look for it.
bool has_usage(A row) { return row.is_script && row.step->ended; }

std::string with_step(A row, const std::string& id) {
  return row.step ? id + "." + row.step_name() : id;
}

std::string state_text(A row) {
  const store::JobRecord& job = row.job();
  if (row.step) {
    const ExitStatus status = row.step->status;
    if (!row.step->ended) return "RUNNING";
    if (row.is_script && state_of(job).code == "OOM") return "OUT_OF_MEMORY";
    if (status.signal != 0 || (row.is_script && was_stopped(job))) return "CANCELLED";
    return status.ok() ? "COMPLETED" : "FAILED";
  }
  if (job.state == JobState::kRunning) return "RUNNING";
  if (job.state != JobState::kCancelled) return std::string(state_of(job).name);
  return fmt::format("CANCELLED by {}",
                     contains(job.finding.summary, "administrator") ? 0 : number(job.user));
}

std::string exit_text(A row) {
  const ExitStatus status = row.step                 ? row.step->status
                            : was_stopped(row.job()) ? ExitStatus{}
                                                     : row.job().status.value_or(ExitStatus{});
  return fmt::format("{}:{}", status.code, status.signal);
}

int highest_step_code(const store::JobRecord& job) {
  int highest = 0;
  for (const store::Step& step : job.steps) highest = std::max(highest, step.status.code);
  return highest;
}

Duration elapsed_in(A row) {
  const Duration exact = row.step ? row.step->ended.value_or(row.now) - row.step->started
                                  : elapsed(row.job(), row.now);
  return std::chrono::floor<std::chrono::seconds>(std::max(exact, 0ms));
}

Size size_in(A row) {
  return row.step ? Size{row.step->node_count, row.step->tasks, row.step->cpus}
                  : size_of(row.job());
}

Duration offered_cpu_time(A row) {
  return elapsed_in(row) * static_cast<std::int64_t>(size_in(row).cpus);
}

bool has_nodes(A row) { return !row.job().seats.empty(); }

std::optional<Instant> start_in(A row) {
  if (row.step) return row.step->started;
  return row.job().started ? row.job().started : row.job().ended;
}

std::optional<Instant> end_in(A row) {
  if (row.step) return row.step->ended;
  return is_over(row.job().state) ? row.job().ended : std::nullopt;
}

Duration waited(A row) {
  const Instant from = eligible_from(row.job()).value_or(row.now);
  return std::max(start_in(row).value_or(row.now) - from, 0ms);
}

std::string used_cpu_text(A row) {
  const Duration used = !row.step || has_usage(row) ? row.job().usage.cpu_time : 0ms;
  if (used == 0ms || used >= 1h) return long_duration(used);
  return fmt::format("{}.{:03}", long_duration(used).substr(3), used.count() % 1000);
}

/// `amount` is in `unit`.
std::string size_text(std::uint64_t amount, char unit, Units units) {
  constexpr std::string_view kUnits = "KMGTP";
  if (units.chosen) {
    const double steps =
        static_cast<double>(kUnits.find(unit)) - static_cast<double>(kUnits.find(*units.chosen));
    const double value = static_cast<double>(amount) * std::pow(1024, steps);
    return fmt::format("{:.{}f}{}", value, value == std::floor(value) ? 0 : 2, *units.chosen);
  }
  return unit == 'M' && units.converts ? memory_text(amount) : fmt::format("{}{}", amount, unit);
}

std::string peak_memory_text(A row) {
  return has_usage(row) ? size_text(row.job().usage.peak_memory_bytes / kKiB, 'K', row.units) : "";
}

std::string asked_memory_text(A row) {
  Size size = size_of(row.job());
  if (size.memory_mib == 0) {
    for (const store::Seat& seat : row.job().seats) size.memory_mib += seat.resources.memory_mib;
  }
  return of_job(row, size_text(size.memory_mib, 'M', row.units));
}

std::string limit_text(A row, bool in_minutes) {
  const auto limit = row.job().request.time_limit;
  if (!limit) return of_job(row, "UNLIMITED");
  return in_minutes ? of_job(row, *limit / 1min) : of_job(row, long_duration(*limit));
}

Headings unrecorded() {
  return {{"AdminComment", "", 15},
          {"AssocID", "", 7},
          {"AveCPUFreq"},
          {"AveDiskRead", "", 14},
          {"AveDiskWrite", "", 14},
          {"AvePages"},
          {"AveVMSize"},
          {"BlockID", "", 16},
          {"ConsumedEnergy", "", 14},
          {"ConsumedEnergyRaw", "", 17},
          {"Container", "", 19},
          {"DBIndex"},
          {"Flags", "", 19},
          {"Layout", "", 9},
          {"MaxDiskRead", "", 12},
          {"MaxDiskReadNode", "", 15},
          {"MaxDiskReadTask", "", 15},
          {"MaxDiskWrite", "", 12},
          {"MaxDiskWriteNode", "", 16},
          {"MaxDiskWriteTask", "", 16},
          {"MaxPages", "", 8},
          {"MaxPagesNode", "", 12},
          {"MaxPagesTask", "", 14},
          {"MaxRSSNode"},
          {"MaxRSSTask"},
          {"MaxVMSize"},
          {"MaxVMSizeNode", "", 14},
          {"MaxVMSizeTask", "", 14},
          {"McsLabel", "", 12},
          {"MinCPU"},
          {"MinCPUNode"},
          {"MinCPUTask"},
          {"QOSRAW", "", 6},
          {"ReqCPUFreq"},
          {"ReqCPUFreqGov", "", 13},
          {"ReqCPUFreqMax", "", 13},
          {"ReqCPUFreqMin", "", 13},
          {"ReservationId", "", 8},
          {"ResvCPU"},
          {"ResvCPURAW"},
          {"SubmitLine", "", 20},
          {"TRESUsageInAve", "", 14},
          {"TRESUsageInMax", "", 14},
          {"TRESUsageInMaxNode", "", 18},
          {"TRESUsageInMaxTask", "", 18},
          {"TRESUsageInMin", "", 14},
          {"TRESUsageInMinNode", "", 18},
          {"TRESUsageInMinTask", "", 18},
          {"TRESUsageOutAve", "", 15},
          {"TRESUsageOutMax", "", 15},
          {"TRESUsageOutMaxNode", "", 19},
          {"TRESUsageOutMaxTask", "", 19},
          {"TRESUsageOutMin", "", 15},
          {"TRESUsageOutMinNode", "", 19},
          {"TRESUsageOutMinTask", "", 19},
          {"TRESUsageOutTot", "", 15},
          {"WCKey"},
          {"WCKeyID"}};
}

}  // namespace

std::vector<Account> accounts_of(const Account& job) {
  const store::JobRecord& record = job.job();
  std::vector<Account> rows{job};
  if (!record.started || record.seats.empty() || record.state == JobState::kPending) return rows;
  const std::optional<Instant> ended = end_in(job);
  if (is_batch(record)) {
    Account& script = rows.emplace_back(job);
    script.is_script = true;
    script.step = {.name = "batch",
                   .nodes = record.seats.front().node,
                   .node_count = 1,
                   .tasks = 1,
                   .cpus = record.seats.front().resources.cpus,
                   .started = *record.started,
                   .ended = ended,
                   .status = record.status.value_or(ExitStatus{})};
  }
  for (store::Step step : record.steps) {
    if (ended && !step.ended) {
      step.ended = ended;
      step.status = {.signal = SIGTERM};
    }
    rows.emplace_back(job).step = std::move(step);
  }
  return rows;
}

const Fields<Account>& account_fields() {
  static const Fields<Account> kFields(
      {
          {{"Account"}, [](A a) { return account_of(a.job()); }},
          {{"Reservation", "", 20}, [](A a) { return a.job().request.booking; }},
          {{"AllocCPUS"}, [](A a) { return size_in(a).cpus; }},
          {{"AllocNodes"}, [](A a) { return has_nodes(a) ? size_in(a).nodes : 0; }},
          {{"AllocTRES"}, [](A a) { return has_nodes(a) ? resources_text(size_in(a), true) : ""; }},
          {{"AveCPU"},
           [](A a) { return has_usage(a) ? long_duration(a.job().usage.cpu_time) : ""; }},
          {{"AveRSS"}, [](A a) { return peak_memory_text(a); }},
          {{"Cluster"}, [](A a) { return a.cluster; }},
          {{"Comment", "", 14}, [](A a) { return of_job(a, a.job().request.comment); }},
          {{"Constraints", "", 19},
           [](A a) { return of_job(a, join(a.job().request.features, "&")); }},
          {{"CPUTime"}, [](A a) { return long_duration(offered_cpu_time(a)); }},
          {{"CPUTimeRAW"}, [](A a) { return offered_cpu_time(a) / 1s; }},
          {{"DerivedExitCode", "", 15},
           [](A a) { return of_job(a, fmt::format("{}:0", highest_step_code(a.job()))); }},
          {{"Elapsed"}, [](A a) { return long_duration(elapsed_in(a)); }},
          {{"ElapsedRaw"}, [](A a) { return elapsed_in(a) / 1s; }},
          {{"Eligible", "", 19},
           [](A a) {
             return moment_text(a.step ? start_in(a) : eligible_from(a.job()), "Unknown");
           }},
          {{"End", "", 19}, [](A a) { return moment_text(end_in(a), "Unknown"); }},
          {{"ExitCode", "", 8}, [](A a) { return exit_text(a); }},
          {{"GID", "", 6}, [](A a) { return of_job(a, group_of(a.job().user).id); }},
          {{"Group", "", 9}, [](A a) { return of_job(a, group_of(a.job().user).name); }},
          {{"JobID", "", -12}, [](A a) { return with_step(a, a.listed->id()); }},
          {{"JobIDRaw", "", -12},
           [](A a) { return with_step(a, std::to_string(number(a.listed->raw_id()))); }},
          {{"JobName"}, [](A a) { return a.step ? a.step->name : a.job().request.name; }},
          {{"MaxRSS"}, [](A a) { return peak_memory_text(a); }},
          {{"NCPUS"}, [](A a) { return size_in(a).cpus; }},
          {{"NNodes", "", 8}, [](A a) { return size_in(a).nodes; }},
          {{"NodeList", "", 15},
           [](A a) {
             return a.step ? a.step->nodes
                           : or_else(fold_hosts(nodes_of(a.job())), "None assigned");
           }},
          {{"NTasks", "", 8}, [](A a) { return a.step ? std::to_string(a.step->tasks) : ""; }},
          {{"Partition"}, [](A a) { return of_job(a, a.job().request.queue); }},
          {{"Priority"}, [](A a) { return of_job(a, priority_of(*a.listed->view)); }},
          {{"QOS"}, [](A a) { return of_job(a, or_else(a.job().request.qos, "normal")); }},
          {{"Reason", "", 22},
           [](A a) {
             return of_job(
                 a, a.job().state == JobState::kPending ? reason_of(*a.listed->view) : "None");
           }},
          {{"ReqCPUS", "", 8}, [](A a) { return size_in(a).cpus; }},
          {{"ReqMem"}, [](A a) { return asked_memory_text(a); }},
          {{"ReqNodes", "", 8}, [](A a) { return size_in(a).nodes; }},
          {{"ReqTRES"}, [](A a) { return of_job(a, resources_text(size_in(a), true)); }},
          {{"Reserved", "planned"}, [](A a) { return of_job(a, long_duration(waited(a))); }},
          {{"Restarts", "", 8}, [](A a) { return of_job(a, a.job().restarts); }},
          {{"Start", "", 19}, [](A a) { return moment_text(start_in(a), "Unknown"); }},
          {{"State"}, [](A a) { return state_text(a); }},
          {{"StdErr", "", 20}, [](A a) { return of_job(a, output_files_of(a.job()).back()); }},
          {{"StdOut", "", 20}, [](A a) { return of_job(a, output_files_of(a.job()).front()); }},
          {{"Submit", "", 19},
           [](A a) { return moment_text(a.step ? a.step->started : a.job().submitted, ""); }},
          {{"Suspended"}, "00:00:00"},
          {{"SystemComment", "", 15}, [](A a) { return of_job(a, a.listed->view->reason); }},
          {{"SystemCPU"}, "00:00:00"},
          {{"Timelimit"}, [](A a) { return limit_text(a, /*in_minutes=*/false); }},
          {{"TimelimitRaw"}, [](A a) { return limit_text(a, /*in_minutes=*/true); }},
          {{"TotalCPU"}, [](A a) { return used_cpu_text(a); }},
          {{"TRESUsageInTot", "", 14},
           [](A a) {
             if (!has_usage(a)) return std::string();
             return fmt::format("cpu={},mem={}", long_duration(a.job().usage.cpu_time),
                                peak_memory_text(a));
           }},
          {{"UID", "", 6}, [](A a) { return of_job(a, number(a.job().user)); }},
          {{"User", "", 9}, [](A a) { return of_job(a, name_of(a.job().user)); }},
          {{"UserCPU"}, [](A a) { return used_cpu_text(a); }},
          {{"WorkDir", "", 20}, [](A a) { return of_job(a, a.job().request.workdir); }},
      },
      unrecorded());
  return kFields;
}

}  // namespace muster::cli::slurm

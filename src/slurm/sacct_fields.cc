#include "slurm/sacct_fields.h"

#include <algorithm>
#include <cmath>
#include <csignal>

#include "base/host_list.h"
#include "command/session.h"
#include "slurm/spelling.h"

namespace muster::slurm {
namespace {

using A = const SacctRow&;
using model::JobState;

State state_in(A row) {
  return row.earlier != nullptr ? state_of_requeued(*row.earlier) : state_of(row.job());
}

/// Whether it was ended from outside, and not by its own doing.
bool was_stopped(A row) {
  const std::string_view code = state_in(row).code;
  return row.earlier != nullptr || code == "CA" || code == "TO" || code == "NF";
}

/// For what a step's row leaves blank.
std::string of_job(A row, const auto& value) { return row.step ? "" : fmt::format("{}", value); }

/// The script's row has what no listed step has used, and the peak of the job's fullest node.
model::StepUsage usage_of_script(const model::Attempt& attempt) {
  model::Usage of_steps;
  for (const model::Step& step : attempt.steps) of_steps += step.usage.total;
  model::StepUsage usage;
  if (is_measured(attempt))
    usage.add(0, attempt.allocation.front().node, excess(attempt.usage, of_steps));
  return usage;
}

/// As in Slurm, a job's own row has only its CPU times.
bool has_usage(A row) { return row.step && row.step->usage.ranks != 0; }

std::string with_step(A row, const std::string& id) {
  return row.step ? id + "." + row.step_name() : id;
}

std::string exit_text(A row) {
  const ExitStatus status = status_in(row);
  return fmt::format("{}:{}", status.code, status.signal);
}

Duration offered_cpu_time(A row) {
  return elapsed_in(row) * static_cast<std::int64_t>(size_in(row).cpus);
}

bool has_nodes(A row) { return !row.attempt().allocation.empty(); }

Duration waited(A row) {
  const Instant from = eligible_from(row.job()).value_or(row.now);
  return std::max(start_in(row).value_or(row.now) - from, 0ms);
}

std::string cpu_text(Duration used) {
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

using Extremes = model::StepUsage::Extremes;

std::string if_measured(A row, const auto& value) {
  return has_usage(row) ? fmt::format("{}", value) : "";
}

std::string if_disk_measured(A row, const auto& value) {
  return has_disk_usage(row) ? fmt::format("{}", value) : "";
}

const model::Extreme& extreme(A row, model::Extreme Extremes::*which) {
  static const model::Extreme kNone;
  return row.step ? row.step->usage.extremes.*which : kNone;
}

std::uint32_t ranks_in(A row) { return has_usage(row) ? row.step->usage.ranks : 1; }

std::string memory_used_text(A row, std::uint64_t bytes) {
  return if_measured(row, size_text(bytes / kKiB, 'K', row.units));
}

std::string disk_text(A row, std::uint64_t bytes) {
  const char unit = row.units.chosen.value_or('M');
  const auto power = static_cast<double>(std::string_view("KMGTP").find(unit) + 1);
  return if_disk_measured(
      row, fmt::format("{:.2f}{}", static_cast<double>(bytes) / std::pow(1024, power), unit));
}

std::string used_resources_text(A row) {
  const model::Usage& used = usage_in(row);
  return if_measured(row,
                     fmt::format("cpu={},{}mem={}", long_duration(used.cpu_time),
                                 if_disk_measured(row, fmt::format("fs/disk={},", used.read_bytes)),
                                 memory_used_text(row, used.peak_memory_bytes)));
}

std::string asked_memory_text(A row) {
  Size size = size_of(row.job().spec(), row.attempt());
  if (size.memory_mib == 0) {
    for (const model::NodeAllocation& part : row.attempt().allocation)
      size.memory_mib += part.resources.memory_mib;
  }
  return of_job(row, size_text(size.memory_mib, 'M', row.units));
}

std::string limit_text(A row, bool in_minutes) {
  const auto limit = row.job().time_limit();
  if (!limit) return of_job(row, "UNLIMITED");
  return in_minutes ? of_job(row, *limit / 1min) : of_job(row, long_duration(*limit));
}

Headings unrecorded() {
  return {{"AdminComment", "", 15},
          {"AssocID", "", 7},
          {"AveCPUFreq"},
          {"AvePages"},
          {"AveVMSize"},
          {"BlockID", "", 16},
          {"ConsumedEnergy", "", 14},
          {"ConsumedEnergyRaw", "", 17},
          {"Container", "", 19},
          {"DBIndex"},
          {"Flags", "", 19},
          {"Layout", "", 9},
          {"MaxPages", "", 8},
          {"MaxPagesNode", "", 12},
          {"MaxPagesTask", "", 14},
          {"MaxVMSize"},
          {"MaxVMSizeNode", "", 14},
          {"MaxVMSizeTask", "", 14},
          {"McsLabel", "", 12},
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

void add_rows(const SacctRow& whole, std::vector<SacctRow>& rows) {
  const model::Attempt& attempt = whole.attempt();
  rows.push_back(whole);
  if (!attempt.started || attempt.allocation.empty()) return;
  const std::optional<Instant> ended = end_in(whole);
  if (is_batch(whole.job())) {
    SacctRow& script = rows.emplace_back(whole);
    script.is_script = true;
    script.step = {.name = "batch",
                   .nodes = attempt.allocation.front().node,
                   .node_count = 1,
                   .tasks = 1,
                   .resources = attempt.allocation.front().resources,
                   .started = *attempt.started,
                   .ended = ended,
                   .status = attempt.status.value_or(ExitStatus{}),
                   .usage = usage_of_script(attempt)};
  }
  for (model::Step step : attempt.steps) {
    if (ended && !step.ended) {
      step.ended = ended;
      step.status = {.signal = SIGTERM};
    }
    rows.emplace_back(whole).step = std::move(step);
  }
}

}  // namespace

std::string state_text(const SacctRow& row) {
  const model::Job& job = row.job();
  if (row.step) {
    const ExitStatus status = row.step->status;
    if (!row.step->ended) return "RUNNING";
    if (row.is_script && state_in(row).code == "OOM") return "OUT_OF_MEMORY";
    if (status.signal != 0 || (row.is_script && was_stopped(row))) return "CANCELLED";
    return status.ok() ? "COMPLETED" : "FAILED";
  }
  if (row.earlier != nullptr) return std::string(state_in(row).name);
  if (as_shown(job.state) == JobState::kRunning) return "RUNNING";
  if (job.state != JobState::kCancelled) return std::string(state_of(job).name);
  return fmt::format("CANCELLED by {}", contains(observed_verdict(job).summary, "administrator")
                                            ? 0
                                            : number(job.user));
}

ExitStatus status_in(const SacctRow& row) {
  if (row.step) return row.step->status;
  return was_stopped(row) ? ExitStatus{} : row.attempt().status.value_or(ExitStatus{});
}

int highest_step_code(const model::Attempt& attempt) {
  int highest = 0;
  for (const model::Step& step : attempt.steps) highest = std::max(highest, step.status.code);
  return highest;
}

Duration elapsed_in(const SacctRow& row) {
  const Duration exact = row.step ? row.step->ended.value_or(row.now) - row.step->started
                                  : elapsed(row.attempt(), row.now);
  return std::chrono::floor<std::chrono::seconds>(std::max(exact, 0ms));
}

Size size_in(const SacctRow& row) {
  return row.step ? Size{row.step->node_count, row.step->tasks, row.step->resources.cpus}
                  : size_of(row.job().spec(), row.attempt());
}

std::optional<Instant> start_in(const SacctRow& row) {
  if (row.step) return row.step->started;
  return row.attempt().started ? row.attempt().started : row.job().ended;
}

std::optional<Instant> end_in(const SacctRow& row) {
  if (row.step) return row.step->ended;
  if (row.earlier == nullptr && !is_over(row.job().state)) return std::nullopt;
  return row.attempt().ended ? row.attempt().ended : row.job().ended;
}

const model::Usage& usage_in(const SacctRow& row) {
  return row.step ? row.step->usage.total : row.attempt().usage;
}

bool has_disk_usage(const SacctRow& row) {
  // Release 0.1 and imported history have none of these counts, and nothing else marks their jobs.
  const model::Usage& used = row.attempt().usage;
  const bool is_counted =
      used.system_time != 0ms || used.read_bytes != 0 || used.written_bytes != 0;
  return has_usage(row) && (!row.is_script || is_counted);
}

Duration user_time(const model::Usage& used) {
  return used.cpu_time - std::min(used.system_time, used.cpu_time);
}

Duration suspended_in(const SacctRow& row) {
  const model::Attempt& attempt = row.attempt();
  return row.step && !row.is_script ? 0ms : attempt.pacing.given(attempt.ended.value_or(row.now));
}

std::vector<SacctRow> sacct_rows_of(const SacctRow& job) {
  std::vector<SacctRow> rows;
  for (const model::Attempt& attempt : job.job().attempts) {
    SacctRow earlier = job;
    earlier.earlier = &attempt;
    if (attempt.was_requeued) add_rows(earlier, rows);
  }
  add_rows(job, rows);
  return rows;
}

const Fields<SacctRow>& sacct_fields() {
  static const Fields<SacctRow> kFields(
      {
          {{"Account"}, [](A a) { return account_of(*a.listed->view); }},
          {{"Reservation", "", 20}, [](A a) { return a.job().spec().booking; }},
          {{"AllocCPUS"}, [](A a) { return size_in(a).cpus; }},
          {{"AllocNodes"}, [](A a) { return has_nodes(a) ? size_in(a).nodes : 0; }},
          {{"AllocTRES"}, [](A a) { return has_nodes(a) ? resources_text(size_in(a), true) : ""; }},
          {{"AveCPU"},
           [](A a) { return if_measured(a, long_duration(usage_in(a).cpu_time / ranks_in(a))); }},
          {{"AveDiskRead", "", 14},
           [](A a) { return disk_text(a, usage_in(a).read_bytes / ranks_in(a)); }},
          {{"AveDiskWrite", "", 14},
           [](A a) { return disk_text(a, usage_in(a).written_bytes / ranks_in(a)); }},
          {{"AveRSS"},
           [](A a) { return memory_used_text(a, usage_in(a).peak_memory_bytes / ranks_in(a)); }},
          {{"Cluster"}, [](A a) { return a.cluster; }},
          {{"Comment", "", 14}, [](A a) { return of_job(a, a.job().spec().comment); }},
          {{"Constraints", "", 19},
           [](A a) { return of_job(a, join(a.job().spec().first().features, "&")); }},
          {{"CPUTime"}, [](A a) { return long_duration(offered_cpu_time(a)); }},
          {{"CPUTimeRAW"}, [](A a) { return offered_cpu_time(a) / 1s; }},
          {{"DerivedExitCode", "", 15},
           [](A a) { return of_job(a, fmt::format("{}:0", highest_step_code(a.attempt()))); }},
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
          {{"JobName"}, [](A a) { return a.step ? a.step->name : a.job().spec().name; }},
          {{"MaxDiskRead", "", 12},
           [](A a) { return disk_text(a, extreme(a, &Extremes::most_read).value); }},
          {{"MaxDiskReadNode", "", 15},
           [](A a) { return if_disk_measured(a, extreme(a, &Extremes::most_read).node); }},
          {{"MaxDiskReadTask", "", 15},
           [](A a) { return if_disk_measured(a, extreme(a, &Extremes::most_read).rank); }},
          {{"MaxDiskWrite", "", 12},
           [](A a) { return disk_text(a, extreme(a, &Extremes::most_written).value); }},
          {{"MaxDiskWriteNode", "", 16},
           [](A a) { return if_disk_measured(a, extreme(a, &Extremes::most_written).node); }},
          {{"MaxDiskWriteTask", "", 16},
           [](A a) { return if_disk_measured(a, extreme(a, &Extremes::most_written).rank); }},
          {{"MaxRSS"},
           [](A a) { return memory_used_text(a, extreme(a, &Extremes::most_memory).value); }},
          {{"MaxRSSNode"}, [](A a) { return extreme(a, &Extremes::most_memory).node; }},
          {{"MaxRSSTask"},
           [](A a) { return if_measured(a, extreme(a, &Extremes::most_memory).rank); }},
          {{"MinCPU"},
           [](A a) {
             return if_measured(a, long_duration(Duration(extreme(a, &Extremes::least_cpu).value)));
           }},
          {{"MinCPUNode"}, [](A a) { return extreme(a, &Extremes::least_cpu).node; }},
          {{"MinCPUTask"},
           [](A a) { return if_measured(a, extreme(a, &Extremes::least_cpu).rank); }},
          {{"NCPUS"}, [](A a) { return size_in(a).cpus; }},
          {{"NNodes", "", 8}, [](A a) { return size_in(a).nodes; }},
          {{"NodeList", "", 15},
           [](A a) {
             return a.step ? a.step->nodes
                           : or_else(fold_hosts(nodes_of(a.attempt())), "None assigned");
           }},
          {{"NTasks", "", 8}, [](A a) { return a.step ? std::to_string(a.step->tasks) : ""; }},
          {{"Partition"}, [](A a) { return of_job(a, a.job().spec().queue); }},
          {{"Priority"}, [](A a) { return of_job(a, priority_of(*a.listed->view)); }},
          {{"QOS"}, [](A a) { return of_job(a, qos_of(a.job().spec())); }},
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
          {{"StdErr", "", 20},
           [](A a) { return of_job(a, client::output_files_of(a.job()).back()); }},
          {{"StdOut", "", 20},
           [](A a) { return of_job(a, client::output_files_of(a.job()).front()); }},
          {{"Submit", "", 19},
           [](A a) { return moment_text(a.step ? a.step->started : a.job().submitted, ""); }},
          {{"Suspended"}, [](A a) { return long_duration(suspended_in(a)); }},
          {{"SystemComment", "", 15}, [](A a) { return of_job(a, a.listed->view->reason); }},
          {{"SystemCPU"}, [](A a) { return cpu_text(usage_in(a).system_time); }},
          {{"Timelimit"}, [](A a) { return limit_text(a, /*in_minutes=*/false); }},
          {{"TimelimitRaw"}, [](A a) { return limit_text(a, /*in_minutes=*/true); }},
          {{"TotalCPU"}, [](A a) { return cpu_text(usage_in(a).cpu_time); }},
          {{"TRESUsageInTot", "", 14}, [](A a) { return used_resources_text(a); }},
          {{"UID", "", 6}, [](A a) { return of_job(a, number(a.job().user)); }},
          {{"User", "", 9}, [](A a) { return of_job(a, client::name_of(a.job().user)); }},
          {{"UserCPU"}, [](A a) { return cpu_text(user_time(usage_in(a))); }},
          {{"WorkDir", "", 20}, [](A a) { return of_job(a, a.job().spec().workdir); }},
      },
      unrecorded());
  return kFields;
}

}  // namespace muster::slurm

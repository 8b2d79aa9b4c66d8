#include <algorithm>
#include <map>

#include "base/host_list.h"
#include "model/spec_text.h"
#include "slurm/commands.h"
#include "slurm/layout.h"
#include "slurm/selection.h"
#include "slurm/spelling.h"
#include "slurm/steps/tasks.h"

namespace muster::slurm {
namespace {

using enum Measure;

constexpr std::string_view kUsualFormat =
    "JobID,MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,MaxRSS,MaxRSSNode,MaxRSSTask,AveRSS,"
    "MaxPages,MaxPagesNode,MaxPagesTask,AvePages,MinCPU,MinCPUNode,MinCPUTask,AveCPU,NTasks,"
    "AveCPUFreq,ReqCPUFreqMin,ReqCPUFreqMax,ReqCPUFreqGov,ConsumedEnergy,MaxDiskRead,"
    "MaxDiskReadNode,MaxDiskReadTask,AveDiskRead,MaxDiskWrite,MaxDiskWriteNode,MaxDiskWriteTask,"
    "AveDiskWrite,TRESUsageInAve,TRESUsageInMax,TRESUsageInTot";

struct Line {
  std::string id;
  std::vector<Task> tasks;  ///< Never empty.

  /// The least for CPU time, and the most for all else.
  const Task& extreme(Measure measure) const {
    const auto used = [&](const Task& task) { return task.used.at(number(measure)); };
    return measure == kCpu ? *std::ranges::min_element(tasks, {}, used)
                           : *std::ranges::max_element(tasks, {}, used);
  }
  std::uint64_t total(Measure measure) const {
    std::uint64_t sum = 0;
    for (const Task& task : tasks) sum += task.used.at(number(measure));
    return sum;
  }
};
using L = const Line&;

std::string amount_text(Measure measure, std::uint64_t amount) {
  if (measure == kCpu) return long_duration(Duration(amount));
  if (measure == kVirtual || measure == kPeakResident) return fmt::format("{}K", amount / kKiB);
  return std::to_string(amount);
}

std::string extreme(L line, Measure measure) {
  return amount_text(measure, line.extreme(measure).used.at(number(measure)));
}
std::string mean(L line, Measure measure) {
  return amount_text(measure, line.total(measure) / line.tasks.size());
}
std::string total(L line, Measure measure) { return amount_text(measure, line.total(measure)); }

std::string resources(L line, std::string (*text)(L, Measure)) {
  return fmt::format("cpu={},energy=0,fs/disk={},mem={},pages={},vmem={}", text(line, kCpu),
                     text(line, kRead), text(line, kPeakResident), text(line, kPageFaults),
                     text(line, kVirtual));
}

std::string node_list(L line) {
  Strings nodes;
  for (const Task& task : line.tasks) nodes.push_back(task.node);
  return fold_hosts(nodes);
}

std::string pid_list(L line) {
  Strings pids;
  for (const Task& task : line.tasks) pids.push_back(join(task.pids, ","));
  return join(pids, ",");
}

const Fields<Line>& fields() {
  static const Fields<Line> kFields{
      {{"JobID", "", -12}, [](L l) { return l.id; }},
      {{"MaxVMSize"}, [](L l) { return extreme(l, kVirtual); }},
      {{"MaxVMSizeNode", "", 14}, [](L l) { return l.extreme(kVirtual).node; }},
      {{"MaxVMSizeTask", "", 14}, [](L l) { return l.extreme(kVirtual).rank; }},
      {{"AveVMSize"}, [](L l) { return mean(l, kVirtual); }},
      {{"MaxRSS"}, [](L l) { return extreme(l, kPeakResident); }},
      {{"MaxRSSNode"}, [](L l) { return l.extreme(kPeakResident).node; }},
      {{"MaxRSSTask"}, [](L l) { return l.extreme(kPeakResident).rank; }},
      {{"AveRSS"}, [](L l) { return mean(l, kPeakResident); }},
      {{"MaxPages", "", 8}, [](L l) { return extreme(l, kPageFaults); }},
      {{"MaxPagesNode", "", 12}, [](L l) { return l.extreme(kPageFaults).node; }},
      {{"MaxPagesTask", "", 14}, [](L l) { return l.extreme(kPageFaults).rank; }},
      {{"AvePages"}, [](L l) { return mean(l, kPageFaults); }},
      {{"MinCPU"}, [](L l) { return extreme(l, kCpu); }},
      {{"MinCPUNode"}, [](L l) { return l.extreme(kCpu).node; }},
      {{"MinCPUTask"}, [](L l) { return l.extreme(kCpu).rank; }},
      {{"AveCPU"}, [](L l) { return mean(l, kCpu); }},
      {{"NTasks", "", 8}, [](L l) { return l.tasks.size(); }},
      {{"AveCPUFreq"}, "0"},
      {{"ReqCPUFreqMin", "", 13}, "Unknown"},
      {{"ReqCPUFreqMax", "", 13}, "Unknown"},
      {{"ReqCPUFreqGov", "", 13}, "Unknown"},
      {{"ConsumedEnergy", "", 14}, "0"},
      {{"MaxDiskRead", "", 12}, [](L l) { return extreme(l, kRead); }},
      {{"MaxDiskReadNode", "", 15}, [](L l) { return l.extreme(kRead).node; }},
      {{"MaxDiskReadTask", "", 15}, [](L l) { return l.extreme(kRead).rank; }},
      {{"AveDiskRead", "", 12}, [](L l) { return mean(l, kRead); }},
      {{"MaxDiskWrite", "", 12}, [](L l) { return extreme(l, kWritten); }},
      {{"MaxDiskWriteNode", "", 16}, [](L l) { return l.extreme(kWritten).node; }},
      {{"MaxDiskWriteTask", "", 16}, [](L l) { return l.extreme(kWritten).rank; }},
      {{"AveDiskWrite", "", 12}, [](L l) { return mean(l, kWritten); }},
      {{"TRESUsageInAve", "", 14}, [](L l) { return resources(l, mean); }},
      {{"TRESUsageInMax", "", 14}, [](L l) { return resources(l, extreme); }},
      {{"TRESUsageInTot", "", 14}, [](L l) { return resources(l, total); }},
      {{"Nodelist", "", 20}, [](L l) { return node_list(l); }},
      {{"Pids", "", 20}, [](L l) { return pid_list(l); }},
  };
  return kFields;
}

/// With no step named, Slurm shows the lowest numbered one that runs.
Result<void> add_lines(Connection& connection, const JobPattern& pattern, bool all_steps,
                       std::vector<Line>& lines) {
  const auto views = connection.jobs(pattern);
  if (!views) return fail(views.error());
  if (views->empty())
    return fail({.cause = fmt::format("couldn't get steps for job {}", number(pattern.id))});
  const std::size_t before = lines.size();
  for (const protocol::JobView& view : *views) {
    if (as_shown(view.job.state) != model::JobState::kRunning) continue;
    auto tasks = measure_tasks(connection.cluster, view.job);
    if (!tasks) return fail(tasks.error());
    std::map<std::optional<std::uint32_t>, Line> steps;
    for (Task& task : *tasks) {
      if (!pattern.step.empty() && pattern.step != task.step) continue;
      Line& line = steps[parse_integer<std::uint32_t>(task.step)];
      line.id = format_job_name(view.job.name) + "." + task.step;
      line.tasks.push_back(std::move(task));
    }
    if (!all_steps && steps.size() > 1) steps.erase(std::nullopt);
    for (auto& [step, line] : steps) {
      lines.push_back(std::move(line));
      if (!all_steps) break;
    }
  }
  if (lines.size() != before) return {};
  return fail({.cause = fmt::format("No steps running for job {}", number(pattern.id))});
}

}  // namespace

int sstat(const Strings& arguments) {
  using dialect::collect, dialect::set_flag;
  const command::Shim shim("sstat", "[OPTIONS] -j JOB[.STEP],...");
  Selection selection;
  ReportFormat report;
  Strings format;
  bool all_steps = false;
  bool lists_pids = false;
  bool lists_fields = false;
  dialect::Flags flags{{"j jobs=", selection.add_jobs()},
                       {"o format fields=", collect(format)},
                       {"a allsteps", set_flag(all_steps)},
                       {"i pidformat", set_flag(lists_pids)},
                       {"e helpformat", set_flag(lists_fields)},
                       {"noconvert", nullptr, "sizes of memory are always in K"}};
  report.add_flags(flags);
  const auto read = shim.read(flags, arguments).and_then([&](const Strings& operands) {
    return selection.add_jobs()(join(operands, ","));
  });
  if (!read) return shim.fail(read.error());
  if (lists_fields) {
    print_titles(fields().headings());
    return 0;
  }
  if (selection.jobs.empty()) return shim.fail({.cause = "You didn't give me any jobs to stat."});
  if (format.empty())
    static_cast<void>(collect(format)(lists_pids ? "JobID,Nodelist,Pids" : kUsualFormat));
  const auto layout = parse_report_format(format, fields().headings());
  if (!layout) return shim.fail(layout.error());
  auto connection = Connection::open(shim, {});
  if (!connection) return shim.fail(connection.error());

  std::vector<Line> lines;
  for (const JobPattern& pattern : selection.jobs) {
    if (const auto added = add_lines(*connection, pattern, all_steps, lines); !added)
      shim.fail(added.error());
  }
  report.print(*layout, fields().headings(), fields().texts(lines, layout->columns));
  return connection->cluster.was_unanswered() ? 1 : 0;
}

}  // namespace muster::slurm

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <set>

#include "base/host_list.h"
#include "launch/site/enclosing_job.h"
#include "os/command.h"
#include "os/files.h"
#include "os/process_table.h"

namespace muster::launch {
namespace {

using verdict::Cause;

/// None of the controller's answers is essential, so we do not wait long for a busy one.
constexpr Duration kQueryLimit = 3s;

/// "4(x2),2" is 4, 4, 2. Empty if it is malformed.
std::vector<std::uint32_t> expand_counts(std::string_view list) {
  std::vector<std::uint32_t> counts;
  for (const std::string_view item : split(list, ',')) {
    const auto [count_text, rest] = cut(item, '(');
    const auto count = parse_integer<std::uint32_t>(count_text);
    const auto times =
        rest.empty() ? 1 : parse_integer<std::size_t>(cut(rest.substr(1), ')').first);
    if (!count || !times || counts.size() + *times > kMaxHosts) return {};
    counts.insert(counts.end(), *times, *count);
  }
  return counts;
}

/// From the first job's lines such as "Nodes=n[1-2] CPU_IDs=0-7 Mem=0 GRES=gpu:a100:2(IDX:0,3)".
std::map<std::string, std::uint32_t> gpus_by_node(std::string_view record) {
  std::map<std::string, std::uint32_t> gpus;
  for (const std::string_view line : split(record.substr(0, record.find("\nJobId=")), '\n')) {
    const auto fields = words(line);
    if (fields.empty() || !fields.front().starts_with("Nodes=") ||
        !fields.back().starts_with("GRES="))
      continue;
    std::uint32_t count = 0;
    for (const std::string_view item : split(cut(fields.back(), '=').second, ',')) {
      const std::string_view amount = cut(item, '(').first;
      if (amount.starts_with("gpu:"))
        count += parse_integer<std::uint32_t>(amount.substr(amount.rfind(':') + 1)).value_or(0);
    }
    for (const std::string& node :
         expand_hosts(cut(fields.front(), '=').second).value_or(Strings{}))
      gpus[node] = count;
  }
  return gpus;
}

bool has_no_kill(std::string_view options) {
  return std::ranges::any_of(words(options), [](auto w) { return w == "--no-kill" || w == "-k"; });
}

class SlurmJob final : public EnclosingJob {
 public:
  explicit SlurmJob(Environment environment)
      : environment_(std::move(environment)), id_(variable("SLURM_JOB_ID", "SLURM_JOBID")) {}

  std::string name() const override { return "Slurm job " + id_; }

  Result<Allocation> allocation() const override {
    Allocation found{
        .cpus_per_task =
            parse_count(variable("SLURM_CPUS_PER_TASK"), 1, model::kMaxSlotsPerHost).value_or(1)};
    for (const std::string& suffix : component_suffixes()) {
      if (const auto added = add_component(suffix, found); !added) return fail(added.error());
    }
    if (!found.tasks.empty()) return found;
    return fail({name() + " no longer has any of these nodes", "SLURM_JOB_NODELIST",
                 "name hosts with --hosts, or unset the SLURM_ variables"});
  }

  std::unique_ptr<Bootstrap> bootstrap() const override {
    if (!os::find_program("srun", search_path_of(environment_))) return nullptr;
    std::map<std::string, Strings> options;
    const Strings suffixes = component_suffixes();
    for (std::size_t group = 0; group < suffixes.size(); ++group) {
      const std::string& suffix = suffixes[group];
      // A step inherits these counts, which fit neither one task nor some of the nodes.
      const bool states_gpus =
          environment_.contains("SLURM_GPUS" + suffix) ||
          environment_.contains("SLURM_GPUS_PER_TASK" + suffix) ||
          environment_.contains("SLURM_GPUS_PER_SOCKET" + suffix) ||
          environment_.contains("SLURM_GPUS_PER_NODE" + suffix) ||
          environment_.contains("SLURM_NTASKS_PER_GPU" + suffix) ||
          contains(value_of(environment_, "SLURM_TRES_PER_TASK" + suffix), "gpu");
      auto gpus =
          gpus_by_node(states_gpus ? ask({"scontrol", "-d", "show", "job", id_of(suffix)}) : "");
      for (const std::string& node : nodes_of(suffix).value_or(Strings{})) {
        Strings own;
        if (!suffix.empty()) own.push_back(fmt::format("--het-group={}", group));
        if (gpus[node] != 0) own.push_back(fmt::format("--gres=gpu:{}", gpus[node]));
        options.emplace(node, own);
      }
    }
    return srun(environment_, std::move(options));
  }

  std::optional<std::string> fragility() const override {
    // Slurm does not report the setting, so we look in each place where it can have been made.
    if (environment_.contains("SBATCH_NO_KILL") || environment_.contains("SALLOC_NO_KILL"))
      return std::nullopt;
    std::string submitted = salloc_command();
    if (submitted.empty()) submitted = submit_line();
    // Without the command line we cannot know, and a warning that may be false is worse than none.
    if (submitted.empty() || has_no_kill(submitted) || script_has_no_kill()) return std::nullopt;
    return name() +
           " was submitted without --no-kill, so Slurm will end it if any of its nodes fails; add "
           "'#SBATCH --no-kill'";
  }

  std::optional<Cause> reason_for_end() const override {
    const std::string state = field("%T");
    if (state == "PREEMPTED") return Cause::kPreempted;
    if (state == "NODE_FAIL") return Cause::kNodeFailure;
    // While its processes are being ended a job is only COMPLETING, whatever the reason.
    const std::string record = ask({"scontrol", "-o", "show", "job", id_});
    if (state == "TIMEOUT" || contains(record, " Reason=TimeLimit ")) return Cause::kTimeLimit;
    if (contains(record, " PreemptTime=2")) return Cause::kPreempted;
    const auto end = parse_integer<std::time_t>(variable("SLURM_JOB_END_TIME"));
    if (state.empty() && end && std::time(nullptr) >= *end) return Cause::kTimeLimit;
    return state.empty() || state == "RUNNING" ? std::nullopt : std::optional(Cause::kCancelled);
  }

  Result<void> requeue_without(const Strings& bad_hosts, std::uint32_t limit) const override {
    const auto done = parse_integer<std::uint32_t>(variable("SLURM_RESTART_COUNT")).value_or(0);
    if (done >= limit) {
      return fail(
          {.cause = fmt::format("it has been requeued {} already", count_of(done, "time"))});
    }
    Strings excluded = expand_hosts(field("%x")).value_or(Strings{});
    std::erase(excluded, "(null)");
    excluded.insert(excluded.end(), bad_hosts.begin(), bad_hosts.end());
    // Only a pending job can be changed, and requeueing it has us killed within milliseconds. So
    // one scontrol, which ignores SIGTERM, does both.
    const auto commands = os::make_memory_file(
        fmt::format("requeue {0}\nupdate JobId={0} ExcNodeList={1}\n", id_, fold_hosts(excluded)));
    if (!commands) return fail(commands.error());
    const auto result =
        os::run_command({.arguments = {"/bin/sh", "-c", "trap '' TERM; exec scontrol"},
                         .environment = environment_,
                         .fds = {{STDIN_FILENO, commands->get()}}},
                        1min);
    if (!result) return fail(result.error());
    if (trim(result->errors).empty()) return {};
    return fail({.cause = "scontrol says: " + std::string(cut(trim(result->errors), '\n').first)});
  }

 private:
  std::string variable(const std::string& name, const std::string& older_name = "") const {
    return std::string(value_of(environment_, environment_.contains(name) ? name : older_name));
  }

  /// What ends the names of each component's variables. An ordinary job has one, which is empty.
  Strings component_suffixes() const {
    constexpr std::uint32_t kMostComponents = 128;
    Strings suffixes;
    for (std::uint32_t i = 0;
         i < parse_count(variable("SLURM_HET_SIZE"), 2, kMostComponents).value_or(0); ++i)
      suffixes.push_back(fmt::format("_HET_GROUP_{}", i));
    return suffixes.empty() ? Strings{""} : suffixes;
  }

  std::string id_of(const std::string& suffix) const {
    return variable("SLURM_JOB_ID" + suffix, "SLURM_JOBID");
  }

  Result<Strings> nodes_of(const std::string& suffix) const {
    auto names = expand_hosts(variable("SLURM_JOB_NODELIST" + suffix, "SLURM_NODELIST"));
    if (!names) names.error().place = "SLURM_JOB_NODELIST" + suffix;
    return names;
  }

  Result<void> add_component(const std::string& suffix, Allocation& found) const {
    const auto names = nodes_of(suffix);
    if (!names) return fail(names.error());
    const auto tasks = expand_counts(variable("SLURM_TASKS_PER_NODE" + suffix));
    const auto cpus = expand_counts(variable("SLURM_JOB_CPUS_PER_NODE" + suffix));
    // A job that has outlived a node still has it in its environment.
    const Strings now = names->size() > 1
                            ? expand_hosts(field("%N", id_of(suffix))).value_or(Strings{})
                            : Strings{};
    const std::set<std::string> still_ours(now.begin(), now.end());
    for (std::size_t i = 0; i < names->size(); ++i) {
      if (!now.empty() && !still_ours.contains((*names)[i])) continue;
      const std::uint32_t given = cpus.size() == names->size() ? cpus[i] : 0;
      const std::uint32_t asked =
          tasks.size() == names->size() ? tasks[i] * found.cpus_per_task : given;
      found.tasks.push_back({(*names)[i], asked});
      found.cpus.push_back({(*names)[i], std::max(asked, given)});
    }
    return {};
  }

  /// The controller has it from Slurm 25.05 on, and the accounting database from 21.08.
  std::string submit_line() const {
    constexpr std::string_view kKey = " SubmitLine=";
    const std::string record = ask({"scontrol", "show", "job", id_});
    const std::size_t at = record.find(kKey);
    if (at == std::string::npos) return ask({"sacct", "-j", id_, "-XnPo", "SubmitLine"});
    return std::string(cut(std::string_view(record).substr(at + kKey.size()), '\n').first);
  }

  /// Empty on any failure.
  std::string ask(Strings command) const {
    Environment environment = environment_;
    std::erase_if(environment,
                  [](const auto& entry) { return entry.first.starts_with("SQUEUE_"); });
    const auto result = os::run_command(
        {.arguments = std::move(command), .environment = std::move(environment)}, kQueryLimit);
    return result && result->status.ok() ? std::string(trim(result->output)) : "";
  }

  std::string field(const char* format) const { return field(format, id_); }

  std::string field(const char* format, const std::string& id) const {
    // For the last element of an array, whose id is the array's, there is a line for each element.
    const std::string rows =
        ask({"squeue", "-h", "-t", "all", "-j", id, "-o", fmt::format("%A {}", format)});
    for (const std::string_view row : split(rows, '\n')) {
      if (cut(row, ' ').first == id) return std::string(cut(row, ' ').second);
    }
    return "";
  }

  bool script_has_no_kill() const {
    const std::string script = ask({"scontrol", "write", "batch_script", id_, "-"});
    return std::ranges::any_of(split(script, '\n'), [](std::string_view line) {
      return line.starts_with("#SBATCH") && has_no_kill(cut(line.substr(1), '#').first);
    });
  }

  /// Empty unless an ancestor of ours is salloc.
  static std::string salloc_command() {
    pid_t ancestor = getppid();
    for (std::optional<os::ProcessStatus> status; (status = os::status_of(ancestor));) {
      if (status->name == "salloc") {
        std::string line = os::proc_file(ancestor, "cmdline");
        std::ranges::replace(line, '\0', ' ');
        return line;
      }
      ancestor = status->parent;
    }
    return "";
  }

  Environment environment_;
  std::string id_;
};

}  // namespace

std::unique_ptr<EnclosingJob> slurm_job(Environment environment) {
  return std::make_unique<SlurmJob>(std::move(environment));
}

}  // namespace muster::launch

#include <unistd.h>

#include <algorithm>

#include "os/self.h"
#include "slurm/commands.h"
#include "slurm/json.h"
#include "slurm/sacct_fields.h"
#include "slurm/spelling.h"

namespace muster::slurm {
namespace {

constexpr std::string_view kUsualFormat =
    "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode";
constexpr std::string_view kBriefFormat = "JobID,State,ExitCode";
constexpr std::string_view kLongFormat =
    "JobID,JobIDRaw,JobName,Partition,MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,MaxRSS,"
    "MaxRSSNode,MaxRSSTask,AveRSS,MaxPages,MaxPagesNode,MaxPagesTask,AvePages,MinCPU,MinCPUNode,"
    "MinCPUTask,AveCPU,NTasks,AllocCPUS,Elapsed,State,ExitCode,AveCPUFreq,ReqCPUFreqMin,"
    "ReqCPUFreqMax,ReqCPUFreqGov,ReqMem,ConsumedEnergy,MaxDiskRead,MaxDiskReadNode,MaxDiskReadTask,"
    "AveDiskRead,MaxDiskWrite,MaxDiskWriteNode,MaxDiskWriteTask,AveDiskWrite,ReqTRES,AllocTRES,"
    "TRESUsageInAve,TRESUsageInMax,TRESUsageInMaxNode,TRESUsageInMaxTask,TRESUsageInMin,"
    "TRESUsageInMinNode,TRESUsageInMinTask,TRESUsageInTot,TRESUsageOutMax,TRESUsageOutMaxNode,"
    "TRESUsageOutMaxTask,TRESUsageOutAve,TRESUsageOutTot";

Result<char> parse_unit(std::string_view text) {
  const std::size_t place = std::string_view("kmgtp").find(lower_case(text));
  if (text.size() == 1 && place != std::string_view::npos) return "KMGTP"[place];
  return fail({.cause = fmt::format("'{}' is not one of K, M, G, T and P", text)});
}

class Sacct {
 public:
  Result<void> run(const command::Shim& shim, const Strings& arguments) {
    const auto operands = shim.read(flags(), arguments);
    if (!operands) return fail(operands.error());
    if (!operands->empty()) return fail({.cause = "Unknown arguments: " + join(*operands, " ")});
    if (lists_fields_) {
      print_titles(sacct_fields().headings());
      return {};
    }
    if (format_.empty()) {
      const std::string usual(value_of(os::own_environment(), "SACCT_FORMAT"));
      static_cast<void>(dialect::collect(format_)(or_else(usual, kUsualFormat)));
    }
    const auto layout = parse_report_format(format_, sacct_fields().headings());
    if (!layout) return fail(layout.error());
    auto connection = Connection::open(shim, selection_.clusters);
    if (!connection) return fail(connection.error());
    if (is_json_) return print_json(*connection);
    std::vector<Strings> rows;
    auto listed = for_each_job(*connection, [&](const Listed& job) {
      for (const SacctRow& row : sacct_rows_of({&job, now_, connection->name, units_})) {
        if (is_shown(row)) rows.push_back(sacct_fields().texts(row, layout->columns));
      }
    });
    if (!listed) return listed;
    report_.print(*layout, sacct_fields().headings(), rows);
    return {};
  }

 private:
  dialect::Flags flags() {
    using dialect::collect, dialect::refuse, dialect::store, dialect::set_flag;
    const auto parse_moment = [this](std::string_view text) {
      return parse_past_moment(text, now_);
    };
    const auto add_fields = [this](std::string_view fields) -> dialect::Flag::Apply {
      return [this, fields](std::string_view) { return collect(format_)(fields); };
    };
    dialect::Flags flags{
        {"j jobs=", selection_.add_jobs()},
        {"o format fields=", collect(format_)},
        {"b brief", add_fields(kBriefFormat)},
        {"l long", add_fields(kLongFormat)},
        {"e helpformat", set_flag(lists_fields_)},
        {"X allocations", set_flag(only_jobs_)},
        {"array", set_flag(selection_.unfolds)},
        {"S starttime=", store(from_, parse_moment)},
        {"E endtime=", store(until_, parse_moment)},
        {"s state=", selection_.add_states()},
        {"a allusers", set_flag(all_users_)},
        {"u user uid=", selection_.add_users()},
        {"A accounts=", collect(selection_.accounts)},
        {"r partition=", collect(selection_.partitions)},
        {"q qos=", collect(selection_.qualities)},
        {"name=", collect(selection_.names)},
        {"N nodelist=", selection_.add_nodes()},
        {"M clusters cluster=", collect(selection_.clusters)},
        {"units=", store(units_.chosen, parse_unit)},
        {"noconvert", set_flag(units_.converts, false)},
        {"L allclusters local federation c completion"},
        {"D duplicates", set_flag(shows_attempts_)},
        {"T truncate", nullptr, "the true times are shown"},
        {"g gid group i nnodes I ncpus k timelimit-min K timelimit-max W wckeys x associations "
         "C constraints R reason F flags f file=",
         refuse("print the field with --format, and filter the lines")},
        {"B batch-script env-vars", refuse("use scontrol write batch_script JOB -")}};
    add_json_flags(flags, is_json_);
    report_.add_flags(flags);
    return flags;
  }

  bool is_shown(const SacctRow& row) const {
    return only_jobs_ ? !row.step : selection_.has_step(row.job(), row.step ? row.step_name() : "");
  }

  Result<void> print_json(Connection& connection) {
    JsonListing listing;
    const auto add = [&](const Listed& job) {
      const std::vector<SacctRow> rows = sacct_rows_of({&job, now_, connection.name, units_});
      for (auto row = rows.begin(); row != rows.end();) {
        const SacctRow& attempt = *row;
        std::vector<SacctRow> steps;
        for (++row; row != rows.end() && row->step; ++row) {
          if (is_shown(*row)) steps.push_back(*row);
        }
        listing.add(sacct_json(attempt, steps));
      }
    };
    return for_each_job(connection, add).map([&] { listing.print("jobs", connection); });
  }

  Result<void> for_each_job(Connection& connection,
                            const std::function<void(const Listed&)>& visit) {
    const bool names_jobs = !selection_.jobs.empty();
    if (all_users_) selection_.users.clear();
    if (!all_users_ && !names_jobs && selection_.users.empty() && geteuid() != 0)
      selection_.users.insert(UserId{geteuid()});
    const Instant from = from_.value_or(names_jobs ? Instant{} : *parse_past_moment("today", now_));
    if (until_ && until_ < from) {
      return fail({.cause = fmt::format("Start time ({}) requested is after end time ({})",
                                        moment_text(from, ""), moment_text(until_, ""))});
    }
    selection_.is_wanted = [this, from](const model::Job& job) { return is_wanted(job, from); };
    return selection_.for_each_listed(connection,
                                      {.ended_since = from,
                                       .with_steps = true,
                                       .with_earlier_attempts = shows_attempts_,
                                       .without_lists = true},
                                      visit);
  }

  /// In a stated window, a job counts if it was in one of the states at any time.
  bool is_wanted(const model::Job& job, Instant from) const {
    // Times are stated in whole seconds, and the last is included.
    const Instant until = until_.value_or(kNever) + 999ms;
    const auto overlaps = [&](Instant first, Instant last) {
      return first <= until && last >= from;
    };
    const Instant end = is_over(job.state) ? job.ended.value_or(job.submitted) : kNever;
    const auto& states = selection_.states;
    if (states.empty() || states.contains("ALL")) return overlaps(job.submitted, end);
    const bool has_window = from_ || until_;
    if (states.contains("PENDING") && (has_window || job.state == model::JobState::kPending) &&
        overlaps(job.submitted, job.attempt().started.value_or(end))) {
      return true;
    }
    if (states.contains("RUNNING") && job.attempt().started &&
        (has_window || as_shown(job.state) == model::JobState::kRunning) &&
        overlaps(*job.attempt().started, end)) {
      return true;
    }
    if (job.state == model::JobState::kSuspended)
      return states.contains("SUSPENDED") && overlaps(job.attempt().pacing.since, end);
    return end != kNever && states.contains(state_of(job).name) && overlaps(end, end);
  }

  const Instant now_ = os::now();
  Selection selection_;
  ReportFormat report_;
  Strings format_;
  Units units_;
  std::optional<Instant> from_;
  std::optional<Instant> until_;
  bool lists_fields_ = false;
  bool only_jobs_ = false;
  bool shows_attempts_ = false;
  bool is_json_ = false;
  bool all_users_ = false;
};

}  // namespace

int sacct(const Strings& arguments) {
  const command::Shim shim("sacct", "[OPTIONS]");
  const auto done = Sacct().run(shim, arguments);
  return done ? 0 : shim.fail(done.error());
}

}  // namespace muster::slurm

#include <algorithm>

#include "base/host_list.h"
#include "client/listing.h"
#include "command/session.h"
#include "os/self.h"
#include "resource/gpus.h"
#include "slurm/commands.h"
#include "slurm/json.h"
#include "slurm/layout.h"
#include "slurm/selection.h"
#include "slurm/spelling.h"

namespace muster::slurm {
namespace {

using model::JobState;

/// Each costs the controller a forecast.
constexpr std::size_t kMostForecasts = 200;

using States = std::set<std::string_view>;

States states_not_over() {
  return {"PENDING", "RUNNING", "SUSPENDED", "COMPLETING", "CONFIGURING"};
}

struct Line {
  const Listed& listed;
  Instant now;
  std::string_view cluster;
  std::optional<Instant> start;
  const model::Step* step = nullptr;  ///< In a listing of steps, null for the script.

  const model::Job& job() const { return listed.view->job; }
  const model::JobSpec& asked() const { return job().spec(); }
  std::string step_name() const { return step != nullptr ? std::to_string(step->number) : "batch"; }
};
using L = const Line&;

std::string limit_text(L line, Duration spent = {}) {
  const auto limit = line.job().time_limit();
  return limit ? short_duration(std::max(*limit - spent, 0ms)) : "UNLIMITED";
}

std::string nodes_or_reason(L line) {
  const JobState state = line.job().state;
  if (state != JobState::kPending && state != JobState::kFailed)
    return fold_hosts(nodes_of(line.job().attempt()));
  return fmt::format("({})", reason_of(*line.listed.view));
}

std::string gpus_text(L line, std::optional<std::uint32_t> model::GpuRequest::*count) {
  const model::GpuRequest& gpus = line.asked().first().gpus;
  return or_else(gres_text(resource::gpu_amounts(gpus.type, (gpus.*count).value_or(0)), "gres:"),
                 "N/A");
}

std::string count_or_any(std::uint16_t count) { return count == 0 ? "*" : std::to_string(count); }

std::string least_memory_text(const model::Component& asked) {
  return memory_text(asked.per_node.memory_mib.value_or(asked.memory_per_cpu_mib.value_or(0)));
}

std::string first_node_text(const model::Attempt& attempt) {
  return attempt.allocation.empty() ? "n/a" : attempt.allocation.front().node;
}

Duration time_pending(L line) {
  const model::Job& job = line.job();
  return job.attempt().started.value_or(job.ended.value_or(line.now)) - job.submitted;
}

const Fields<Line>& job_fields() {
  static const Fields<Line> kFields{
      {{"ACCOUNT", "a"}, [](L l) { return or_else(account_of(*l.listed.view)); }},
      {{"TRES_PER_NODE", "b tres-per-node gres"},
       [](L l) {
         return or_else(gres_text(l.asked().first().per_node.or_else({}), "gres:"), "N/A");
       }},
      {{"MIN_CPUS", "c mincpus"},
       [](L l) {
         return l.asked().first().cpus_per_task.value_or(1) *
                l.asked().first().tasks_per_node.value_or(1);
       }},
      {{"MIN_TMP_DISK", "d mintmpdisk"},
       [](L l) { return memory_text(l.asked().first().per_node.tmp_mib.value_or(0)); }},
      {{"END_TIME", "e endtime"},
       [](L l) {
         return moment_text(end_of(l.job()), l.job().attempt().started ? "NONE" : "N/A");
       }},
      {{"FEATURES", "f feature"},
       [](L l) { return or_else(join(l.asked().first().features, "&")); }},
      {{"GROUP", "g groupname"}, [](L l) { return group_of(l.job().user).name; }},
      {{"OVER_SUBSCRIBE", "h oversubscribe"},
       [](L l) { return l.asked().first().exclusive ? "NO" : "OK"; }},
      {{"JOBID", "i jobarrayid"}, [](L l) { return l.listed.id(); }},
      {{"NAME", "j"}, [](L l) { return l.asked().name; }},
      {{"COMMENT", "k"}, [](L l) { return or_else(l.asked().comment); }},
      {{"TIME_LIMIT", "l timelimit"}, [](L l) { return limit_text(l); }},
      {{"MIN_MEMORY", "m minmemory"}, [](L l) { return least_memory_text(l.asked().first()); }},
      {{"REQ_NODES", "n reqnodes"}, [](L l) { return named_nodes_text(l.asked().first()); }},
      {{"COMMAND", "o"}, [](L l) { return or_else(l.asked().command); }},
      {{"PRIORITY", "p"},
       [](L l) { return fmt::format("{:.14f}", normal_priority_of(*l.listed.view)); }},
      {{"QOS", "q"}, [](L l) { return qos_of(l.asked()); }},
      {{"REASON", "r"}, [](L l) { return reason_of(*l.listed.view); }},
      {{"", "s"}, ""},
      {{"ST", "t statecompact"}, [](L l) { return state_of(l.job()).code; }},
      {{"USER", "u username"}, [](L l) { return client::name_of(l.job().user); }},
      {{"RESERVATION", "v"}, [](L l) { return or_else(l.asked().booking); }},
      {{"WCKEY", "w"}, "(null)"},
      {{"EXC_NODES", "x excnodes"},
       [](L l) { return fold_hosts(l.asked().first().excluded_nodes); }},
      {{"NICE", "y"}, [](L l) { return l.asked().nice; }},
      {{"S:C:T", "z sct"}, "*:*:*"},
      {{"JOBID", "A jobid"}, [](L l) { return number(l.listed.raw_id()); }},
      {{"EXEC_HOST", "B batchhost"}, [](L l) { return first_node_text(l.job().attempt()); }},
      {{"CPUS", "C numcpus"}, [](L l) { return size_of(l.job()).cpus; }},
      {{"NODES", "D numnodes"}, [](L l) { return size_of(l.job()).nodes; }},
      {{"DEPENDENCY", "E"}, [](L l) { return dependencies_text(l.job()); }},
      {{"ARRAY_JOB_ID", "F arrayjobid"}, [](L l) { return number(l.job().name.id); }},
      {{"GROUP", "G groupid"}, [](L l) { return group_of(l.job().user).id; }},
      {{"SOCKETS_PER_NODE", "H sockets"},
       [](L l) { return count_or_any(l.asked().first().cpus.least.sockets); }},
      {{"CORES_PER_SOCKET", "I cores"},
       [](L l) { return count_or_any(l.asked().first().cpus.least.cores_per_socket); }},
      {{"THREADS_PER_CORE", "J threads"},
       [](L l) { return count_or_any(l.asked().first().cpus.threads_per_core); }},
      {{"ARRAY_TASK_ID", "K arraytaskid"}, [](L l) { return l.listed.index(); }},
      {{"TIME_LEFT", "L timeleft"},
       [](L l) {
         return limit_text(
             l, std::chrono::floor<std::chrono::seconds>(elapsed(l.job().attempt(), l.now)));
       }},
      {{"TIME", "M timeused"},
       [](L l) { return short_duration(elapsed(l.job().attempt(), l.now)); }},
      {{"NODELIST", "N"}, [](L l) { return fold_hosts(nodes_of(l.job().attempt())); }},
      {{"CONTIGUOUS", "O"}, "0"},
      {{"PARTITION", "P"}, [](L l) { return partitions_text(l.job()); }},
      {{"PRIORITY", "Q prioritylong"}, [](L l) { return priority_of(*l.listed.view); }},
      {{"NODELIST(REASON)", "R reasonlist"}, [](L l) { return nodes_or_reason(l); }},
      {{"START_TIME", "S starttime"}, [](L l) { return moment_text(l.start, "N/A"); }},
      {{"STATE", "T"}, [](L l) { return state_of(l.job()).name; }},
      {{"UID", "U userid"}, [](L l) { return number(l.job().user); }},
      {{"SUBMIT_TIME", "V submittime"}, [](L l) { return moment_text(l.job().submitted, ""); }},
      {{"LICENSES", "W"},
       [](L l) { return or_else(resource::format_amounts(l.asked().licences)); }},
      {{"CORE_SPEC", "X corespec"}, "N/A"},
      {{"SCHEDNODES", "Y"}, "(null)"},
      {{"WORK_DIR", "Z workdir"}, [](L l) { return l.asked().workdir; }},

      {{"ALLOC_NODES", "allocnodes"}, [](L l) { return l.asked().submit_host; }},
      {{"BATCH_FLAG", "batchflag"}, [](L l) { return is_batch(l.job()) ? 1 : 0; }},
      {{"CLUSTER"}, [](L l) { return l.cluster; }},
      {{"CPUS_PER_TASK", "cpus-per-task"},
       [](L l) { return l.asked().first().cpus_per_task.value_or(1); }},
      {{"DEADLINE"}, [](L l) { return moment_text(l.asked().deadline, "N/A"); }},
      {{"ELIGIBLE_TIME", "eligibletime accruetime"},
       [](L l) { return moment_text(eligible_from(l.job()), "N/A"); }},
      {{"EXIT_CODE"},
       [](L l) {
         const ExitStatus status = l.job().attempt().status.value_or(ExitStatus{});
         return status.code << 8 | status.signal;
       }},
      {{"NTASKS_PER_NODE", "ntpernode"},
       [](L l) { return l.asked().first().tasks_per_node.value_or(0); }},
      {{"PENDING_TIME", "pendingtime"}, [](L l) { return time_pending(l) / 1s; }},
      {{"REQUEUE"}, [](L l) { return l.asked().requeue ? 1 : 0; }},
      {{"RESTART_COUNT", "restartcnt"}, [](L l) { return l.job().restarts; }},
      {{"STDERR"}, [](L l) { return client::output_files_of(l.job()).back(); }},
      {{"STDIN"}, [](L l) { return or_else(l.asked().stdin_path, "/dev/null"); }},
      {{"STDOUT"}, [](L l) { return client::output_files_of(l.job()).front(); }},
      {{"TASKS", "numtasks"}, [](L l) { return size_of(l.job()).tasks; }},
      {{"TRES_ALLOC", "tres-alloc tres"}, [](L l) { return resources_text(size_of(l.job())); }},
      {{"TRES_PER_JOB", "tres-per-job"},
       [](L l) { return gpus_text(l, &model::GpuRequest::in_all); }},
      {{"TRES_PER_TASK", "tres-per-task"},
       [](L l) { return gpus_text(l, &model::GpuRequest::per_task); }},
  };
  return kFields;
}

const Fields<Line>& step_fields() {
  static const Fields<Line> kFields{
      {{"STEPID", "i"}, [](L l) { return l.listed.id() + "." + l.step_name(); }},
      {{"NAME", "j stepname"}, [](L l) { return l.step != nullptr ? l.step->name : "batch"; }},
      {{"TIME_LIMIT", "l timelimit"}, [](L l) { return limit_text(l); }},
      {{"USER", "u username"}, [](L l) { return client::name_of(l.job().user); }},
      {{"TASKS", "A numtasks"}, [](L l) { return l.step != nullptr ? l.step->tasks : 1; }},
      {{"TIME", "M timeused"},
       [](L l) { return short_duration(std::max(l.now - l.start.value_or(l.now), 0ms)); }},
      {{"NODELIST", "N nodes"},
       [](L l) {
         return l.step != nullptr ? l.step->nodes : l.job().attempt().allocation.front().node;
       }},
      {{"PARTITION", "P"}, [](L l) { return l.asked().queue; }},
      {{"START_TIME", "S starttime"}, [](L l) { return moment_text(l.start, "N/A"); }},
      {{"UID", "U userid"}, [](L l) { return number(l.job().user); }},
      {{"JOBID"}, [](L l) { return number(l.job().id); }},
  };
  return kFields;
}

class Squeue {
 public:
  Result<void> read(const command::Shim& shim, const Strings& arguments) {
    using dialect::collect, dialect::set_flag;
    const auto list_steps = [this](std::string_view list) {
      lists_steps_ = true;
      return selection_.add_jobs()(list);
    };
    dialect::Flags flags{{"j jobs job[=]", selection_.add_jobs()},
                         {"s steps[=]", list_steps},
                         {"u user users=", selection_.add_users()},
                         {"me", selection_.add_self()},
                         {"t states=", selection_.add_states()},
                         {"p partition partitions=", collect(selection_.partitions)},
                         {"A account accounts=", collect(selection_.accounts)},
                         {"n name=", collect(selection_.names)},
                         {"q qos=", collect(selection_.qualities)},
                         {"w nodelist nodes=", selection_.add_nodes()},
                         {"M clusters cluster=", collect(selection_.clusters)},
                         {"r array", set_flag(selection_.unfolds)},
                         {"start", set_flag(shows_starts_)},
                         {"P priority sibling array-unique only-job-state"},
                         {"R reservation=", collect(bookings_)},
                         {"L licenses=", dialect::refuse("list them with --format='%i %W'")}};
    add_json_flags(flags, is_json_);
    listing_.add_flags(flags);
    const auto operands = shim.read(flags, arguments);
    if (!operands) return fail(operands.error());
    if (is_json_ && lists_steps_)
      return fail({.cause = "--json does not list steps", .remedy = "sacct --json has them"});
    return selection_.add_jobs()(join(*operands, ",")).and_then([&] { return read_variables(); });
  }

  Result<void> run(const command::Shim& shim) {
    auto connection = Connection::open(shim, selection_.clusters);
    if (!connection) return fail(connection.error());
    return listing_.repeat([&] { return list(*connection); });
  }

 private:
  Result<void> read_variables() {
    const Environment environment = os::own_environment();
    selection_.unfolds = selection_.unfolds || environment.contains("SQUEUE_ARRAY");
    const auto unless_stated = [&](const auto& stated, const char* name,
                                   const dialect::Flag::Apply& apply) {
      return stated.empty() ? apply(value_of(environment, name)) : Result<void>();
    };
    Selection& s = selection_;
    for (const auto& read :
         {unless_stated(s.users, "SQUEUE_USERS", s.add_users()),
          unless_stated(s.states, "SQUEUE_STATES", s.add_states()),
          unless_stated(s.partitions, "SQUEUE_PARTITION", dialect::collect(s.partitions)),
          unless_stated(s.accounts, "SQUEUE_ACCOUNT", dialect::collect(s.accounts)),
          unless_stated(s.names, "SQUEUE_NAMES", dialect::collect(s.names)),
          unless_stated(s.qualities, "SQUEUE_QOS", dialect::collect(s.qualities))}) {
      if (!read) return read;
    }
    if (s.states.empty()) s.states = shows_starts_ ? States{"PENDING"} : states_not_over();
    s.is_wanted = [&states = s.states](const model::Job& job) {
      return states.contains("ALL") || states.contains(state_of(job).name);
    };
    return {};
  }

  std::string_view usual_format() const {
    if (lists_steps_) return "%.15i %.8j %.9P %.8u %.9M %N";
    if (shows_starts_) return "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R";
    if (listing_.is_detailed) return "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R";
    return "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R";
  }

  /// One for the job, or one for each of its steps.
  void for_each_line(Line line, const std::function<void(const Line&)>& visit) const {
    if (!lists_steps_) return visit(line);
    if (as_shown(line.job().state) != JobState::kRunning) return;
    if (is_batch(line.job()) && selection_.has_step(line.job(), "batch")) visit(line);
    for (const model::Step& step : line.job().attempt().steps) {
      line.step = &step;
      line.start = step.started;
      if (!step.ended && selection_.has_step(line.job(), line.step_name())) visit(line);
    }
  }

  Result<void> list(Connection& connection) const {
    const Fields<Line>& fields = lists_steps_ ? step_fields() : job_fields();
    const auto layout = listing_.layout(usual_format(), fields.headings());
    if (!layout) return fail(layout.error());
    const char* usual_order = lists_steps_ ? "P,i" : shows_starts_ ? "S" : "P,t,-Q";
    const auto keys = parse_sort(or_else(listing_.sort, usual_order), fields.headings());
    if (!keys) return fail(keys.error());

    // Only the texts are kept, which take far less memory than the jobs.
    std::vector<Strings> cells;
    std::vector<Strings> sort_texts;
    JsonListing json;
    const std::function add_line = [&](const Line& line) {
      if (is_json_) return json.add(queue_json(line.listed, line.cluster, line.start));
      cells.push_back(fields.texts(line, layout->columns));
      sort_texts.push_back(fields.texts(line, *keys));
    };
    const Instant now = os::now();
    std::size_t forecasts = 0;
    const auto add_job = [&](const Listed& listed) {
      const model::Job& job = listed.view->job;
      std::optional<Instant> start = start_of(job, now);
      const bool is_forecast = shows_starts_ && job.state == JobState::kPending;
      if (is_forecast) start.reset();  // Its nodes may be busy at its start time.
      if (is_forecast && ++forecasts <= kMostForecasts) {
        if (const auto told = connection.cluster.call(protocol::Explain{{job.id}}))
          start = told->expected_start;
      }
      for_each_line({listed, now, connection.name, start}, add_line);
    };
    const protocol::ListJobs query{
        .ended_since = now + -client::kListedAfterEnd,
        .filter = {.states = states_named(selection_.states), .bookings = bookings_},
        .with_steps = lists_steps_};
    if (auto listed = selection_.for_each_listed(connection, query, add_job); !listed)
      return listed;
    if (is_json_) {
      json.print("jobs", connection);
      return {};
    }
    if (cells.empty() && selection_.jobs.size() == 1) {
      const auto named = client::entries_named(connection.cluster, {selection_.jobs.front().id});
      if (!named) return fail(named.error());
      if (named->empty())
        return fail({.cause = "Invalid job id specified", .kind = Error::Kind::kNotFound});
    }

    std::vector<Strings> rows;
    for (const std::size_t i : sorted_order(sort_texts, *keys)) rows.push_back(std::move(cells[i]));
    if (!selection_.clusters.empty() && listing_.has_header)
      fmt::print("CLUSTER: {}\n", connection.name);
    listing_.print(*layout, fields.headings(), std::move(rows));
    return {};
  }

  Listing listing_{"SQUEUE_"};
  Selection selection_;
  Strings bookings_;
  bool lists_steps_ = false;
  bool shows_starts_ = false;
  bool is_json_ = false;
};

}  // namespace

int squeue(const Strings& arguments) {
  const command::Shim shim("squeue", "[OPTIONS]");
  Squeue command;
  const auto done = command.read(shim, arguments).and_then([&] { return command.run(shim); });
  if (done) return 0;
  if (done.error().kind != Error::Kind::kNotFound) return shim.fail(done.error());
  fmt::print(stderr, "slurm_load_jobs error: {}\n", done.error().cause);  // Tools match all of it.
  return 1;
}

}  // namespace muster::slurm

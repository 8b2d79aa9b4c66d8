#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "client/listing.h"
#include "command/session.h"
#include "dialect/pbs_options.h"
#include "os/self.h"
#include "pbs/commands.h"
#include "pbs/job_attributes.h"
#include "schedule/placement.h"

namespace muster::pbs {
namespace {

using Jobs = client::Entries;

/// What one operand stands for.
struct OperandJobs {
  Jobs jobs;
  Arrays arrays = Arrays::kFolded;
};

struct Query {
  Strings users;
  std::string states;  ///< Empty for all.
  std::string format;
  bool is_full = false;
  bool is_wide = false;
  bool has_x = false;
  bool has_history = false;
  bool on_one_line = false;
  bool shows_nodes = false;
  bool shows_comments = false;
  bool expands_arrays = false;
  bool is_of_queues = false;
  bool is_of_server = false;
};

dialect::Flags flags_of(Query& query) {
  using dialect::then, dialect::set_flag;
  const auto only = [&query](const char* states) {
    return then([&query, states](auto) { query.states += states; });
  };
  return {{"a", set_flag(query.is_wide)},
          {"u=", dialect::collect(query.users)},
          {"r", only("RSE")},
          {"i", only("QHW")},
          {"c", only("QHWRSE")},
          {"n", set_flag(query.shows_nodes)},
          {"s", set_flag(query.shows_comments)},
          {"f", set_flag(query.is_full)},
          {"1 w", set_flag(query.on_one_line)},
          {"x", set_flag(query.has_x)},
          {"H", set_flag(query.has_history)},
          {"F=", dialect::store(query.format)},
          {"t", set_flag(query.expands_arrays)},
          {"Q q", set_flag(query.is_of_queues)},
          {"B", set_flag(query.is_of_server)},
          {"e l"}};
}

/// Tools split the table at spaces, so no field may be empty or hold one.
std::string cell(std::string_view text, std::size_t width) {
  std::string shown = printable(text);
  std::ranges::replace(shown, ' ', '_');
  return shown.empty() ? "--" : std::string(cut_to(shown, width));
}

void print_header(const Server& server, bool is_wide) {
  if (!is_wide) {
    return fmt::print(
        "Job ID                    Name             User            Time Use S Queue\n"
        "------------------------- ---------------- --------------- -------- - -----\n");
  }
  fmt::print(
      "\n{}: \n{:82}Req'd       Req'd       Elap\n"
      "Job ID                  Username    Queue    Jobname          SessID  NDS   TSK   Memory    "
      "  Time    S   Time\n"
      "----------------------- ----------- -------- ---------------- ------ ----- ------ --------- "
      "--------- - ---------\n",
      server.name, "");
}

void print_row(const Row& row, Instant now) {
  const model::Job& job = row.view->job;
  const model::Attempt& attempt = job.attempt();
  const std::string used = attempt.started ? clock_time(attempt.usage.cpu_time) : "0";
  fmt::print("{:<26} {:<16} {:<15} {:>8} {} {}\n", row.id, cell(job.spec().name, 16),
             cell(client::name_of(job.user), 15), used, state_of(*row.view, now),
             cell(job.spec().queue, 15));
}

void print_wide_row(const Query& query, const Row& row, Instant now) {
  const model::Job& job = row.view->job;
  const model::Attempt& attempt = job.attempt();
  const model::Component& asked = job.spec().first();
  const std::size_t nodes =
      attempt.allocation.empty() ? asked.nodes.value_or(1) : attempt.allocation.size();
  const auto memory_mib = asked.per_node.memory_mib;
  fmt::print("{:<23} {:<11} {:<8} {:<16} {:>6} {:>5} {:>6} {:>9} {:>9} {} {:>9}", row.id,
             cell(client::name_of(job.user), 11), cell(job.spec().queue, 8),
             cell(job.spec().name, 16), "--", nodes, schedule::shape_of(asked).cpus(),
             memory_mib ? fmt::format("{}mb", *memory_mib * nodes) : "--",
             job.time_limit() ? clock_time(*job.time_limit()) : "--", state_of(*row.view, now),
             attempt.started ? clock_time(elapsed(attempt, now)) : "--");
  if (query.shows_nodes)
    fmt::print("{}   {}", query.on_one_line ? "" : "\n", cell(exec_host_of(job), SIZE_MAX));
  if (query.shows_comments)
    fmt::print("\n   {}", row.view->reason.empty() ? "--" : printable(row.view->reason));
  fmt::print("\n");
}

void print_jobs(const Server& server, const Query& query,
                const std::vector<OperandJobs>& selections) {
  const Instant now = os::now();
  const Form form = !query.format.empty() ? Form::kProJson : query.has_x ? Form::kXml : Form::kText;
  const bool is_wide = query.is_wide || query.shows_nodes || query.shows_comments ||
                       !query.users.empty() || (!query.states.empty() && query.states.size() <= 3);
  bool has_header = false;
  std::vector<Record> records;
  const auto visit = [&](const Row& row) {
    if (form != Form::kText) return records.push_back(attributes_of(server, row, form, now));
    if (query.is_full)
      return fmt::print(
          "{}", as_text(attributes_of(server, row, form, now), "Job Id: ", 4, !query.on_one_line));
    if (!std::exchange(has_header, true)) print_header(server, is_wide);
    is_wide ? print_wide_row(query, row, now) : print_row(row, now);
  };
  for (const auto& [jobs, arrays] : selections) for_each_row(server, jobs, arrays, visit);
  if (form == Form::kProJson) fmt::print("{}", as_json(records, "Jobs", server.name));
  if (form == Form::kXml) fmt::print("{}", as_xml(records, "Job", "Job_Id"));
}

/// The lines of qstat -Q, for each queue, or of qstat -B, for the server.
void print_totals(const Server& server, const Query& query, const Strings& named,
                  const Jobs& jobs) {
  const Instant now = os::now();
  if (!query.is_full) {
    fmt::print(query.is_of_server ? fmt::runtime("Server              Max    Tot    Que    Run    "
                                                 "Hld    Wat    Trn    Ext    Com  Status\n"
                                                 "----------------    ---    ---    ---    ---    "
                                                 "---    ---    ---    ---    ---  ----------\n")
                                  : fmt::runtime("Queue              Max    Tot   Ena   Str   Que  "
                                                 " Run   Hld   Wat   Trn   Ext T   Cpt\n"
                                                 "----------------   ---   ----    --    --   ---  "
                                                 " ---   ---   ---   ---   --- -   ---\n"));
  }
  const auto& queues = server.description.queues;
  for (const protocol::QueueView& queue :
       std::span(queues).first(query.is_of_server ? 1 : queues.size())) {
    if (query.is_of_queues && !named.empty() && std::ranges::count(named, queue.name) == 0)
      continue;
    std::map<char, std::uint64_t> in;
    std::uint64_t total = 0;
    for (const protocol::JobView& view : jobs) {
      if (query.is_of_queues && view.job.spec().queue != queue.name) continue;
      in[state_of(view, now)] += client::size_of(view);
      total += client::size_of(view);
    }
    if (!query.is_full && query.is_of_server) {
      fmt::print("{:<16} {:6} {:6} {:6} {:6} {:6} {:6} {:6} {:6} {:6}  Active\n", server.name, 0,
                 total, in['Q'], in['R'], in['H'], in['W'], 0, in['E'], in['C']);
    } else if (!query.is_full) {
      fmt::print("{:<16} {:5} {:6} {:>5} {:>5} {:5} {:5} {:5} {:5} {:5} {:5} E {:5}\n", queue.name,
                 0, total, queue.is_closed ? "no" : "yes", queue.is_stopped ? "no" : "yes", in['Q'],
                 in['R'], in['H'], in['W'], 0, in['E'], in['C']);
    } else {
      Record record{query.is_of_server ? server.name : queue.name};
      query.is_of_server ? record.add("server_state", "Active")
                         : record.add("queue_type", "Execution");
      record.add("total_jobs", static_cast<std::int64_t>(total));
      record.add(
          "state_count",
          fmt::format("Transit:0 Queued:{} Held:{} Waiting:{} Running:{} Exiting:{} Complete:{}",
                      in['Q'], in['H'], in['W'], in['R'], in['E'], in['C']));
      if (query.is_of_server) {
        record.add("default_queue", queue.name);
      } else {
        if (queue.max_time) record.add("resources_max.walltime", clock_time(*queue.max_time));
        if (queue.default_time)
          record.add("resources_default.walltime", clock_time(*queue.default_time));
        record.add("enabled", queue.is_closed ? "False" : "True");
        record.add("started", queue.is_stopped ? "False" : "True");
      }
      fmt::print("{}", as_text(record, query.is_of_server ? "Server: " : "Queue: ", 4, false));
    }
  }
}

/// The jobs that an operand stands for: an id, a queue, or "@server" for all.
Result<Jobs> select(const command::Shim& shim, Server& server, const Query& query,
                    const std::string& operand, int& exit_code) {
  if (const auto name = dialect::pbs::parse_job_id(operand)) {
    return client::entries_named(server.cluster, *name, {.without_lists = true})
        .map([&](Jobs found) {
          if (found.empty())
            exit_code = shim.fail({.cause = "Unknown Job Id " + server.id_of(*name)}, kUnknownJob);
          return found;
        });
  }
  const std::string_view queue = cut(operand, '@').first;
  if (!queue.empty() &&
      std::ranges::count(server.description.queues, queue, &protocol::QueueView::name) == 0) {
    exit_code = shim.fail({.cause = "Unknown queue destination " + operand}, kUnknownQueue);
    return Jobs{};
  }
  const bool has_history = query.has_history || (query.has_x && !query.format.empty());
  return client::list_entries(
      server.cluster,
      {.ended_since = os::now() + -(has_history ? 14 * 24h : client::kListedAfterEnd),
       .filter = {.queues = queue.empty() ? Strings() : Strings{std::string(queue)}},
       .without_lists = true});
}

}  // namespace

int qstat(const Strings& arguments) {
  const command::Shim shim("qstat", "[OPTIONS] [JOB | QUEUE]...");
  Query query;
  const auto operands = shim.read(flags_of(query), arguments);
  if (!operands) return shim.fail(operands.error(), command::kBadUsage);
  if (!query.format.empty() && lower_case(query.format) != "json") {
    return shim.fail({.cause = "-F takes only json"}, command::kBadUsage);
  }
  auto server = Server::open(shim);
  if (!server) return shim.fail(server.error());

  const bool is_of_totals = query.is_of_queues || query.is_of_server;
  int exit_code = 0;
  std::vector<OperandJobs> selections;
  for (const std::string& operand : operands->empty() || is_of_totals ? Strings{""} : *operands) {
    auto jobs = select(shim, *server, query, operand, exit_code);
    if (!jobs) return shim.fail(jobs.error());
    std::erase_if(*jobs, [&, now = os::now()](const protocol::JobView& view) {
      const char state = state_of(view, now);
      return (!query.users.empty() &&
              std::ranges::count(query.users, client::name_of(view.job.user)) == 0) ||
             (!query.states.empty() && !contains(query.states, {&state, 1}));
    });
    const bool names_element = contains(operand, "[") && !contains(operand, "[]");
    // Nextflow looks for an array's elements in the full listing.
    const Arrays arrays = query.expands_arrays || names_element       ? Arrays::kExpanded
                          : query.is_full && !contains(operand, "[]") ? Arrays::kBoth
                                                                      : Arrays::kFolded;
    selections.push_back({std::move(*jobs), arrays});
  }
  is_of_totals ? print_totals(*server, query, *operands, selections.front().jobs)
               : print_jobs(*server, query, selections);
  return exit_code;
}

}  // namespace muster::pbs

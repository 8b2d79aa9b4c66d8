#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <map>

#include "cli/cluster/session.h"
#include "cli/pbs/commands.h"
#include "cli/pbs/job_attributes.h"
#include "cli/shim/listing.h"
#include "os/self.h"
#include "request/dialect/pbs_options.h"
#include "schedule/placement.h"

namespace muster::cli::pbs {
namespace {

using Jobs = std::vector<client::JobView>;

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

request::Flags flags_of(Query& query) {
  using request::then, request::turn;
  const auto only = [&query](const char* states) {
    return then([&query, states](auto) { query.states += states; });
  };
  return {{"a", turn(query.is_wide)},
          {"u=", request::collect(query.users)},
          {"r", only("RSE")},
          {"i", only("QHW")},
          {"c", only("QHWRSE")},
          {"n", turn(query.shows_nodes)},
          {"s", turn(query.shows_comments)},
          {"f", turn(query.is_full)},
          {"1 w", turn(query.on_one_line)},
          {"x", turn(query.has_x)},
          {"H", turn(query.has_history)},
          {"F=", request::store(query.format)},
          {"t", turn(query.expands_arrays)},
          {"Q q", turn(query.is_of_queues)},
          {"B", turn(query.is_of_server)},
          {"e l"}};
}

/// Tools split the table at spaces, so no field may be empty or hold one.
std::string cell(std::string_view text, std::size_t width) {
  std::string shown = printable(text);
  std::ranges::replace(shown, ' ', '_');
  return shown.empty() ? "--" : std::string(cut_to(shown, width));
}

void print_table(const std::vector<Row>& rows, Instant now) {
  fmt::print(
      "Job ID                    Name             User            Time Use S Queue\n"
      "------------------------- ---------------- --------------- -------- - -----\n");
  for (const auto& [id, view, is_array] : rows) {
    const store::JobRecord& job = view->job;
    const std::string used = job.status    ? clock_time(job.usage.cpu_time)
                             : job.started ? clock_time(elapsed(job, now))
                                           : "0";
    fmt::print("{:<26} {:<16} {:<15} {:>8} {} {}\n", id, cell(job.request.name, 16),
               cell(name_of(job.user), 15), used, state_of(*view, now),
               cell(job.request.queue, 15));
  }
}

void print_wide_table(const Server& server, const Query& query, const std::vector<Row>& rows,
                      Instant now) {
  fmt::print(
      "\n{}: \n{:82}Req'd       Req'd       Elap\n"
      "Job ID                  Username    Queue    Jobname          SessID  NDS   TSK   Memory    "
      "  Time    S   Time\n"
      "----------------------- ----------- -------- ---------------- ------ ----- ------ --------- "
      "--------- - ---------\n",
      server.name, "");
  for (const auto& [id, view, is_array] : rows) {
    const store::JobRecord& job = view->job;
    const request::Job& asked = job.request;
    const std::size_t nodes = job.seats.empty() ? asked.nodes.value_or(1) : job.seats.size();
    fmt::print(
        "{:<23} {:<11} {:<8} {:<16} {:>6} {:>5} {:>6} {:>9} {:>9} {} {:>9}", id,
        cell(name_of(job.user), 11), cell(asked.queue, 8), cell(asked.name, 16), "--", nodes,
        schedule::shape_of(asked).cpus(),
        asked.memory_per_node_mib ? fmt::format("{}mb", *asked.memory_per_node_mib * nodes) : "--",
        asked.time_limit ? clock_time(*asked.time_limit) : "--", state_of(*view, now),
        job.started ? clock_time(elapsed(job, now)) : "--");
    if (query.shows_nodes)
      fmt::print("{}   {}", query.on_one_line ? "" : "\n", cell(exec_host_of(job), SIZE_MAX));
    if (query.shows_comments)
      fmt::print("\n   {}", view->reason.empty() ? "--" : printable(view->reason));
    fmt::print("\n");
  }
}

void print_jobs(const Server& server, const Query& query, const std::vector<Row>& rows) {
  const Instant now = os::now();
  const Form form = !query.format.empty() ? Form::kProJson : query.has_x ? Form::kXml : Form::kText;
  if (form == Form::kText && !query.is_full) {
    const bool is_wide = query.is_wide || query.shows_nodes || query.shows_comments ||
                         !query.users.empty() ||
                         (!query.states.empty() && query.states.size() <= 3);
    if (!rows.empty())
      is_wide ? print_wide_table(server, query, rows, now) : print_table(rows, now);
    return;
  }
  std::vector<Record> records;
  records.reserve(rows.size());
  for (const Row& row : rows) records.push_back(attributes_of(server, row, form, now));
  if (form == Form::kProJson) return fmt::print("{}", as_json(records, "Jobs", server.name));
  if (form == Form::kXml) return fmt::print("{}", as_xml(records, "Job", "Job_Id"));
  for (const Record& record : records)
    fmt::print("{}", as_text(record, "Job Id: ", 4, !query.on_one_line));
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
  for (const client::QueueView& queue :
       std::span(queues).first(query.is_of_server ? 1 : queues.size())) {
    if (query.is_of_queues && !named.empty() && std::ranges::count(named, queue.name) == 0)
      continue;
    std::map<char, int> in;
    int total = 0;
    for (const client::JobView& view : jobs) {
      if (query.is_of_queues && view.job.request.queue != queue.name) continue;
      ++in[state_of(view, now)];
      ++total;
    }
    if (!query.is_full && query.is_of_server) {
      fmt::print("{:<16} {:6} {:6} {:6} {:6} {:6} {:6} {:6} {:6} {:6}  Active\n", server.name, 0,
                 total, in['Q'], in['R'], in['H'], in['W'], 0, in['E'], in['C']);
    } else if (!query.is_full) {
      fmt::print("{:<16} {:5} {:6}   yes   yes {:5} {:5} {:5} {:5} {:5} {:5} E {:5}\n", queue.name,
                 0, total, in['Q'], in['R'], in['H'], in['W'], 0, in['E'], in['C']);
    } else {
      Record record{query.is_of_server ? server.name : queue.name};
      query.is_of_server ? record.add("server_state", "Active")
                         : record.add("queue_type", "Execution");
      record.add("total_jobs", total);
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
        record.add("enabled", "True");
        record.add("started", "True");
      }
      fmt::print("{}", as_text(record, query.is_of_server ? "Server: " : "Queue: ", 4, false));
    }
  }
}

/// The jobs that an operand stands for: an id, a queue, or "@server" for all.
Result<Jobs> select(const Shim& shim, Server& server, const Query& query,
                    const std::string& operand, int& exit_code) {
  if (const auto name = request::pbs::parse_job_id(operand)) {
    return jobs_named(server.cluster, *name).map([&](Jobs found) {
      if (found.empty())
        exit_code = shim.fail({.cause = "Unknown Job Id " + server.id_of(*name)}, kUnknownJob);
      return found;
    });
  }
  const std::string_view queue = cut(operand, '@').first;
  if (!queue.empty() &&
      std::ranges::count(server.description.queues, queue, &client::QueueView::name) == 0) {
    exit_code = shim.fail({.cause = "Unknown queue destination " + operand}, kUnknownQueue);
    return Jobs{};
  }
  const bool has_history = query.has_history || (query.has_x && !query.format.empty());
  return jobs_since(server.cluster, os::now() + -(has_history ? 14 * 24h : kListedAfterEnd))
      .map([&](Jobs found) {
        std::erase_if(found, [&](const auto& view) {
          return !queue.empty() && view.job.request.queue != queue;
        });
        return found;
      });
}

}  // namespace

int qstat(const Strings& arguments) {
  const Shim shim("qstat", "[OPTIONS] [JOB | QUEUE]...");
  Query query;
  const auto operands = shim.read(flags_of(query), arguments);
  if (!operands) return shim.fail(operands.error(), kBadUsage);
  if (!query.format.empty() && lower_case(query.format) != "json") {
    return shim.fail({.cause = "-F takes only json"}, kBadUsage);
  }
  auto server = Server::open(shim);
  if (!server) return shim.fail(server.error());

  const bool is_of_totals = query.is_of_queues || query.is_of_server;
  int exit_code = 0;
  std::list<Jobs> selections;
  std::vector<Row> rows;
  for (const std::string& operand : operands->empty() || is_of_totals ? Strings{""} : *operands) {
    auto jobs = select(shim, *server, query, operand, exit_code);
    if (!jobs) return shim.fail(jobs.error());
    std::erase_if(*jobs, [&, now = os::now()](const client::JobView& view) {
      const char state = state_of(view, now);
      return (!query.users.empty() &&
              std::ranges::count(query.users, name_of(view.job.user)) == 0) ||
             (!query.states.empty() && !contains(query.states, {&state, 1}));
    });
    const bool names_element = contains(operand, "[") && !contains(operand, "[]");
    // Nextflow looks for an array's elements in the full listing.
    const Arrays arrays = query.expands_arrays || names_element       ? Arrays::kExpanded
                          : query.is_full && !contains(operand, "[]") ? Arrays::kBoth
                                                                      : Arrays::kFolded;
    for (Row& row : rows_of(*server, selections.emplace_back(std::move(*jobs)), arrays))
      rows.push_back(std::move(row));
  }
  is_of_totals ? print_totals(*server, query, *operands, selections.front())
               : print_jobs(*server, query, rows);
  return exit_code;
}

}  // namespace muster::cli::pbs

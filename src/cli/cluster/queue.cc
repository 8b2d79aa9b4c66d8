// muster queue: lists the queues, and stops, starts, closes or opens them.
#include "cli/cluster/commands.h"
#include "cli/cluster/table.h"
#include "command/session.h"

namespace muster::cli {
namespace {

int list_queues(client::Client& cluster, bool as_json) {
  const auto described = cluster.call(protocol::Describe{});
  if (!described) return command::give_up(cluster, described.error());
  if (as_json) {
    JsonList list;
    for (const protocol::QueueView& one : described->queues) {
      list.add(Json::Object{{"name", one.name},
                            {"stopped", one.is_stopped},
                            {"closed", one.is_closed},
                            {"max_time_s", one.max_time ? Json(*one.max_time / 1s) : Json()}});
    }
    return 0;
  }
  Table table({"NAME", "STARTS-JOBS", "TAKES-JOBS", "MAX-TIME"});
  for (const protocol::QueueView& one : described->queues) {
    table.add({one.name, one.is_stopped ? "no" : "yes", one.is_closed ? "no" : "yes",
               one.max_time ? format_duration(*one.max_time) : "none"});
  }
  return 0;
}

Result<protocol::MarkQueues> read_marking(const Strings& operands) {
  const std::string& verb = operands.front();
  protocol::MarkQueues call{.queues = Strings(operands.begin() + 1, operands.end())};
  if (verb == "stop" || verb == "start") call.is_stopped = verb == "stop";
  if (verb == "close" || verb == "open") call.is_closed = verb == "close";
  if ((call.is_stopped || call.is_closed) && !call.queues.empty()) return call;
  return fail({.cause = "muster queue takes stop, start, close or open, and then queues",
               .remedy = "as in muster queue stop main"});
}

}  // namespace

int queue(const Strings& arguments) {
  bool as_json = false;
  const auto operands = command::parse_options(
      {.command = "muster queue",
       .usage = "[--json] | stop|start|close|open QUEUE...",
       .about = "Lists the queues. An administrator can stop one, so that it starts no job, or\n"
                "close it, so that it takes no new one. Running jobs go on.",
       .options = {{"json", 0, "", "list them as JSON", command::set_flag(as_json)}},
       .examples = "muster queue\nmuster queue stop main"},
      arguments);
  if (!operands) return command::complain(operands.error());
  const auto call = operands->empty() ? protocol::MarkQueues{} : read_marking(*operands);
  if (!call) return command::complain(call.error());
  auto cluster = command::open_cluster();
  if (!cluster) return command::complain(cluster.error(), command::kRefused);
  if (operands->empty()) return list_queues(*cluster, as_json);
  const auto done = cluster->call(*call);
  return done ? 0 : command::give_up(*cluster, done.error());
}

}  // namespace muster::cli

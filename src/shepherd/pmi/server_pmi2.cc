// The Server's part for PMI-2, as Slurm's libpmi2 and MPICH speak it.

#include <fmt/core.h>

#include "shepherd/pmi/server.h"

namespace muster::shepherd::pmi {
namespace {

using Kind = wire::ClientEvent::Kind;

Reply respond(ProcessId to, const Command& request, Command::Fields fields = {},
              std::string_view error = "") {
  // A client with threads finds the one that asked by this.
  if (std::string thread = request["thrid"]; !thread.empty())
    fields.emplace(fields.begin(), "thrid", std::move(thread));
  fields.emplace_back("rc", error.empty() ? "0" : "-1");
  if (!error.empty()) fields.emplace_back("errmsg", error);
  return {to, frame_of({request.name + "-response", std::move(fields)})};
}

Command::Fields found(std::string value) {
  return {{"found", "TRUE"}, {"value", std::move(value)}};
}

Command::Fields found_if(const std::optional<std::string>& value) {
  return value ? found(*value) : Command::Fields{{"found", "FALSE"}};
}

/// No client's key is like this, since Slurm's and MPICH's are C strings.
std::string ring_key(std::string_view side, std::size_t rank) {
  return fmt::format("{}ring-{}-{}", '\0', side, rank);
}

/// PMI-2 has no field for the code. MPICH and its offspring write "MPI_Abort(COMM, CODE)".
int abort_code_in(std::string_view message) {
  const std::size_t call = message.find("MPI_Abort(");
  if (call == std::string_view::npos) return 1;
  return parse_integer<int>(trim(cut(cut(message.substr(call), ')').first, ',').second))
      .value_or(1);
}

wire::Spawn spawn_in(const Command& request) {
  wire::Spawn spawn;
  std::string name;  // That of the pair whose value comes next.
  for (const auto& [key, value] : request.fields) {
    if (key.starts_with("ppkey") || key.starts_with("infokey")) name = value;
    if (key.starts_with("ppval")) spawn.preput.push_back({name, value});
    if (key == "subcmd") spawn.programs.emplace_back().program.arguments = {value};
    if (spawn.programs.empty()) continue;
    auto& [program, host] = spawn.programs.back();
    if (key == "maxprocs") program.ranks = parse_integer<std::uint32_t>(value).value_or(0);
    if (key.starts_with("argv")) program.arguments.push_back(value);
    if (key.starts_with("infoval") && (name == "host" || name == "hosts")) host = value;
    if (key.starts_with("infoval") && name == "wdir") program.directory = value;
  }
  return spawn;
}

}  // namespace

Effects Server::on_frame(ProcessId from, std::string_view text) {
  const auto found_world = worlds_.find(from.world);
  if (found_world == worlds_.end()) return {};
  World& world = found_world->second;
  const auto parsed = parse_command(text);
  if (!parsed)
    return unserved(from, fmt::format("it sent '{}', which is not PMI-2", text.substr(0, 60)));
  const Command& request = *parsed;
  const std::string& name = request.name;

  if (name.starts_with("kvs-") || name == "ring") return on_store_request(from, world, request);
  if (name.starts_with("info-")) return on_attribute_request(from, world, request);
  if (name == "fullinit") {
    Command::Fields fields{{"pmi-version", "2"},
                           {"pmi-subversion", "0"},
                           {"rank", std::to_string(number(from.rank))},
                           {"size", std::to_string(world.layout.host_of_rank.size())},
                           {"appnum", std::to_string(program_of(world.layout, from.rank))},
                           {"debugged", "FALSE"},
                           {"pmiverbose", "FALSE"}};
    if (const auto& parent = world.layout.parent)
      fields.emplace_back("spawner-jobid", wire::world_name(launch_name_, parent->world));
    return {respond(from, request, std::move(fields))};
  }
  if (name == "job-getid")
    return {respond(from, request, {{"jobid", wire::world_name(launch_name_, from.world)}})};
  if (name == "finalize")
    return {wire::ClientEvent{Kind::kFinalised, from}, respond(from, request)};
  // MVAPICH 4 has the key "message", and its "exitcode" is always -1.
  if (name == "abort") return abort(from, request["msg"] + request["message"]);

  using What = PendingRequest::What;
  if (name == "name-publish")
    return {
        wire::Publish{ask(What::kPublish, from, request), {{request["name"], request["port"]}}}};
  if (name == "name-unpublish")
    return {wire::Unpublish{ask(What::kUnpublish, from, request), {request["name"]}}};
  if (name == "name-lookup")
    return {wire::Lookup{ask(What::kLookup, from, request), {request["name"]}}};
  if (name == "spawn") {
    wire::Spawn spawn = spawn_in(request);
    if (spawn.programs.empty()) return {respond(from, request, {}, "no program was named")};
    spawn.question = ask(What::kSpawn, from, request);
    spawn.parent = from;
    return {std::move(spawn)};
  }
  return {respond(from, request, {}, "Muster does not serve this request")};
}

Effects Server::abort(ProcessId from, std::string_view message) {
  Effects effects;
  // Slurm's client leaves it to the server to show the program's reason.
  if (!trim(message).empty()) {
    effects.emplace_back(wire::Notice{
        fmt::format("rank {} on {} aborts: {}", number(from.rank), host_, trim(message)), "abort"});
  }
  effects.emplace_back(wire::ClientEvent{Kind::kAborted, from, abort_code_in(message)});
  return effects;
}

Effects Server::on_store_request(ProcessId from, World& world, const Command& request) {
  if (request.name == "kvs-put") {
    world.store.put(request["key"], request["value"]);
    return {respond(from, request)};
  }
  if (request.name == "kvs-get") {
    const std::string job = request["jobid"];
    if (!job.empty() && job != wire::world_name(launch_name_, from.world))
      return {respond(from, request, {}, "a rank can read only its own world's store")};
    return {respond(from, request, found_if(world.store.get(request["key"])))};
  }
  if (request.name == "ring") {
    world.store.put(ring_key("left", number(from.rank)), request["ring-left"]);
    world.store.put(ring_key("right", number(from.rank)), request["ring-right"]);
  } else if (request.name != "kvs-fence") {
    return {respond(from, request, {}, "Muster does not serve this request")};
  }
  return enter_barrier(from, world, request);
}

Effects Server::on_attribute_request(ProcessId from, World& world, const Command& request) {
  const std::string key = request["key"];
  if (request.name == "info-getjobattr") {
    if (key == "universeSize")
      return {respond(from, request, found(std::to_string(world.layout.universe_size)))};
    if (key == "hasNameServ") return {respond(from, request, found("TRUE"))};
    return {respond(from, request, found_if(world.store.get(key)))};
  }
  if (request.name == "info-getnodeattr") {
    if (world.node_attributes.contains(key))
      return {respond(from, request, found(world.node_attributes.at(key)))};
    if (request["wait"] != "TRUE") return {respond(from, request, found_if(std::nullopt))};
    world.awaiting_attribute.emplace(key, std::pair(from, request));
    return {};
  }
  if (request.name != "info-putnodeattr")
    return {respond(from, request, {}, "Muster does not serve this request")};
  const std::string& value = world.node_attributes[key] = request["value"];
  Effects replies{respond(from, request)};
  while (const auto waiting = world.awaiting_attribute.extract(key))
    replies.emplace_back(respond(waiting.mapped().first, waiting.mapped().second, found(value)));
  return replies;
}

Reply Server::reply_after_barrier(ProcessId to, World& world, const Command& request) {
  if (request.name != "ring") return respond(to, request);
  const std::size_t rank = number(to.rank);
  const std::size_t size = world.layout.host_of_rank.size();
  return respond(
      to, request,
      {{"ring-count", std::to_string(rank)},
       {"ring-left", world.store.get(ring_key("right", (rank + size - 1) % size)).value_or("")},
       {"ring-right", world.store.get(ring_key("left", (rank + 1) % size)).value_or("")}});
}

Reply Server::reply_with(const wire::Answer& answer, ProcessId to, const Command& request) const {
  if (request.name == "spawn") {
    if (!answer.ok || answer.layouts.empty())
      return respond(to, request, {}, "the programs could not be started");
    return respond(to, request,
                   {{"jobid", wire::world_name(launch_name_, answer.layouts.front().world)}});
  }
  if (request.name == "name-publish")
    return respond(to, request, {}, answer.ok ? "" : "that name is already published");
  if (request.name == "name-unpublish")
    return respond(to, request, {}, answer.ok ? "" : "that name is not published");
  if (answer.entries.empty())
    return respond(to, request, {{"found", "FALSE"}}, "that name is not published");
  // Slurm's client reads "value", and MPICH's "port".
  Command::Fields fields = found(answer.entries.front().value);
  fields.emplace_back("port", answer.entries.front().value);
  return respond(to, request, std::move(fields));
}

}  // namespace muster::shepherd::pmi

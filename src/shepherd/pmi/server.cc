#include "shepherd/pmi/server.h"

#include <fmt/core.h>

#include "shepherd/pmi/process_mapping.h"

namespace muster::shepherd::pmi {
namespace {

using Kind = wire::ClientEvent::Kind;

constexpr std::size_t kMaxSpawnLines = 10'000;
constexpr std::size_t kMaxValueBytes = 1024;

/// Nothing is escaped in PMI-1, so a value runs up to `next`, or to the end of the line if empty.
std::string field(std::string_view line, std::string_view key, std::string_view next = " ") {
  const std::size_t at = line.find(fmt::format(" {}=", key));
  if (at == std::string_view::npos) return "";
  const std::string_view rest = line.substr(at + key.size() + 2);
  return std::string(next.empty() ? rest : rest.substr(0, rest.find(next)));
}

Reply reply(ProcessId to, std::string_view command, bool ok = true, std::string_view rest = "") {
  return {to,
          fmt::format("cmd={} rc={}{}{}\n", command, ok ? 0 : -1, rest.empty() ? "" : " ", rest)};
}

void add_block(const std::map<std::string, std::string, std::less<>>& block, wire::Spawn& spawn) {
  const auto at = [&](std::string_view name, std::size_t i) {
    return std::string(value_of(block, fmt::format("{}{}", name, i)));
  };
  wire::SpawnProgram& added = spawn.programs.emplace_back();
  model::Program& program = added.program;
  program.ranks = parse_integer<std::uint32_t>(value_of(block, "nprocs")).value_or(0);
  program.arguments.emplace_back(value_of(block, "execname"));
  for (std::size_t i = 1; block.contains(fmt::format("arg{}", i)); ++i) {
    program.arguments.push_back(at("arg", i));
  }
  for (std::size_t i = 0; !at("preput_key_", i).empty(); ++i) {
    spawn.preput.push_back({at("preput_key_", i), at("preput_val_", i)});
  }
  for (std::size_t i = 0; !at("info_key_", i).empty(); ++i) {
    const std::string key = at("info_key_", i);
    if (key == "host" || key == "hosts") added.host = at("info_val_", i);
    if (key == "wdir") program.directory = at("info_val_", i);
  }
}

}  // namespace

Server::Server(std::string launch_name, std::string host)
    : launch_name_(std::move(launch_name)), host_(std::move(host)) {}

void Server::add_world(const wire::StartWorld& world) {
  World& added = worlds_[world.layout.world] = {world.layout, ranks_on(world.layout, host_)};
  for (const wire::Entry& entry : world.preput) added.store.preset(entry.key, entry.value);
  if (auto mapping = process_mapping(world.layout.host_of_rank)) {
    added.store.preset("PMI_process_mapping", std::move(*mapping));
  }
  Strings ranks;
  for (const Rank rank : added.local_ranks) ranks.push_back(std::to_string(number(rank)));
  added.node_attributes = {{"localRanksCount", std::to_string(ranks.size())}};
  // Slurm's client fails on a longer value.
  if (std::string list = join(ranks, ","); list.size() < kMaxValueBytes)
    added.node_attributes["localRanks"] = std::move(list);
}

void Server::forget_world(WorldId world) { worlds_.erase(world); }

Effects Server::unserved(ProcessId from, std::string complaint) {
  return {wire::ClientEvent{Kind::kUnserved, from, 0, std::move(complaint)}};
}

Effects Server::on_line(ProcessId from, std::string_view line) {
  const auto world = worlds_.find(from.world);
  if (world == worlds_.end() || trim(line).empty()) return {};
  const auto spawn = spawns_.find(from);
  if (line == "mcmd=spawn" || (spawn != spawns_.end() && !spawn->second.block.empty())) {
    return on_spawn_line(from, line);
  }
  const auto [key, command] = cut(cut(line, ' ').first, '=');
  return on_command(from, world->second, key == "cmd" ? command : "", line);
}

Effects Server::on_command(ProcessId from, World& world, std::string_view command,
                           std::string_view line) {
  const auto answer = [&](std::string_view name, std::string_view rest = "") -> Effects {
    return {reply(from, name, true, rest)};
  };
  if (command == "get") {
    const auto found = world.store.get(field(line, "key"));
    if (!found) return {reply(from, "get_result", false, "msg=key_not_found")};
    return answer("get_result", "msg=success value=" + *found);
  }
  if (command == "put") {
    world.store.put(field(line, "key"), field(line, "value", ""));
    return answer("put_result", "msg=success");
  }
  if (command == "barrier_in") return enter_barrier(from, world);
  if (command == "init") {
    const std::string version = field(line, "pmi_version");
    if (version != "1" && version != "2")
      return unserved(from, fmt::format("its MPI library wants PMI of version '{}'", version));
    // Subversion 2 would promise MPICH 5 barriers over a part of the world.
    return {wire::ClientEvent{Kind::kConnected, from},
            reply(from, "response_to_init", true,
                  version == "1" ? "pmi_version=1 pmi_subversion=1"
                                 : "pmi_version=2 pmi_subversion=0")};
  }
  if (command == "get_maxes") {
    return answer("maxes", "kvsname_max=256 keylen_max=64 vallen_max=1024");
  }
  if (command == "get_appnum") {
    return answer("appnum", fmt::format("appnum={}", program_of(world.layout, from.rank)));
  }
  if (command == "get_my_kvsname") {
    return answer("my_kvsname", "kvsname=" + wire::world_name(launch_name_, from.world));
  }
  if (command == "get_universe_size") {
    return answer("universe_size", fmt::format("size={}", world.layout.universe_size));
  }
  if (command == "publish_name") {
    return {wire::Publish{ask(PendingRequest::What::kPublish, from),
                          {{field(line, "service", " port="), field(line, "port", "")}}}};
  }
  if (command == "unpublish_name") {
    return {
        wire::Unpublish{ask(PendingRequest::What::kUnpublish, from), {field(line, "service", "")}}};
  }
  if (command == "lookup_name") {
    return {wire::Lookup{ask(PendingRequest::What::kLookup, from), {field(line, "service", "")}}};
  }
  if (command == "finalize") {
    return {wire::ClientEvent{Kind::kFinalised, from}, reply(from, "finalize_ack")};
  }
  if (command == "abort") {
    const int code = parse_integer<int>(field(line, "exitcode")).value_or(1);
    return {wire::ClientEvent{Kind::kAborted, from, code}};
  }
  return unserved(from, fmt::format("it sent '{}', which is not PMI-1", line.substr(0, 60)));
}

Effects Server::on_spawn_line(ProcessId from, std::string_view line) {
  auto& [spawn, block] = spawns_[from];
  if (line != "endcmd") {
    if (block.size() >= kMaxSpawnLines) return unserved(from, "its spawn request never ends");
    block.emplace(cut(line, '='));
    return {};
  }
  add_block(block, spawn);
  const auto total = parse_integer<std::size_t>(value_of(block, "totspawns"));
  block.clear();
  if (spawn.programs.size() < total.value_or(0)) return {};
  spawn.question = ask(PendingRequest::What::kSpawn, from);
  spawn.parent = from;
  return {std::move(spawns_.extract(from).mapped().spawn)};
}

Effects Server::on(const wire::Answer& answer) {
  const auto pending = pending_.extract(answer.question.number);
  if (!pending) return {};
  const auto& [what, by, request] = pending.mapped();
  if (request) return {reply_with(answer, by, *request)};
  switch (what) {
    case PendingRequest::What::kBarrier:
      return leave_barrier(by.world, answer.data);
    case PendingRequest::What::kSpawn:
      return {reply(by, "spawn_result", answer.ok)};
    case PendingRequest::What::kPublish:
      return {reply(by, "publish_result", answer.ok, answer.ok ? "" : "msg=already_published")};
    case PendingRequest::What::kUnpublish:
      return {reply(by, "unpublish_result", answer.ok, answer.ok ? "" : "msg=not_published")};
    case PendingRequest::What::kLookup:
      if (answer.entries.empty()) return {reply(by, "lookup_result", false, "msg=not_published")};
      return {reply(by, "lookup_result", true, "port=" + answer.entries.front().value)};
  }
  return {};
}

Effects Server::enter_barrier(ProcessId from, World& world, Pmi2Request request) {
  const bool is_new = world.in_barrier.insert({from.rank, std::move(request)}).second;
  if (!is_new || world.in_barrier.size() < world.local_ranks.size()) return {};
  std::string pairs = world.store.share();
  if (world.layout.hosts.size() == 1) return leave_barrier(from.world, {});
  wire::Fence fence{.members = {{from.world, kEveryRank}}, .data = std::move(pairs)};
  fence.question = question_of(wire::Protocol::kPmi, fence);
  pending_[fence.question.number] = {PendingRequest::What::kBarrier, from};
  return {std::move(fence)};
}

Effects Server::leave_barrier(WorldId id, const wire::Bytes& pairs) {
  const auto world = worlds_.find(id);
  if (world == worlds_.end()) return {};
  world->second.store.on_fence(pairs);
  Effects replies;
  for (const auto& [rank, request] : std::exchange(world->second.in_barrier, {})) {
    replies.emplace_back(request ? reply_after_barrier({id, rank}, world->second, *request)
                                 : reply({id, rank}, "barrier_out"));
  }
  return replies;
}

wire::Question Server::ask(PendingRequest::What what, ProcessId by, Pmi2Request request) {
  pending_[++questions_] = {what, by, std::move(request)};
  return {wire::Protocol::kPmi, questions_};
}

}  // namespace muster::shepherd::pmi

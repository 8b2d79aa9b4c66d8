#include "shepherd/pmix/requests.h"

#include <algorithm>
#include <span>

namespace muster::shepherd::pmix {
namespace {

using Infos = std::span<const pmix_info_t>;
using Kind = wire::ClientEvent::Kind;

Server* server = nullptr;

const pmix_info_t* find(Infos infos, std::string_view key) {
  const auto found = std::ranges::find_if(infos, [&](const auto& info) { return info.key == key; });
  return found == infos.end() ? nullptr : &*found;
}

std::string text_of(Infos infos, std::string_view key) {
  const pmix_info_t* info = find(infos, key);
  const bool is_text = info != nullptr && info->value.type == PMIX_STRING;
  return is_text && info->value.data.string != nullptr ? info->value.data.string : "";
}

Strings strings_of(char** list) {
  Strings strings;
  for (; list != nullptr && *list != nullptr; ++list) strings.emplace_back(*list);
  return strings;
}

Server::OnAnswer then_complete(pmix_op_cbfunc_t done, void* data, pmix_status_t failure) {
  return [=](const wire::Answer& answer) { done(answer.ok ? PMIX_SUCCESS : failure, data); };
}

Server::OnAnswer then_deliver(pmix_modex_cbfunc_t done, void* data) {
  return [=](const wire::Answer& answer) {
    auto* bytes = new std::string(answer.data);
    done(
        answer.ok ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND, bytes->data(), bytes->size(), data,
        [](void* held) { delete static_cast<std::string*>(held); }, bytes);
  };
}

/// The rank is let go only after the event is sent, so the shepherd has it before the rank's exit.
template <Kind kKind>
pmix_status_t on_client(const pmix_proc_t* client, void*, pmix_op_cbfunc_t done, void* data) {
  const auto process = server->worlds().from_pmix(*client);
  if (!process) return PMIX_ERR_NOT_FOUND;
  server->tell(wire::ClientEvent{kKind, *process}, [=] {
    if (done != nullptr) done(PMIX_SUCCESS, data);
  });
  return PMIX_SUCCESS;
}

/// Never answered: while the rank waits, its peers see no broken connection to complain of.
pmix_status_t on_abort(const pmix_proc_t* client, void*, int code, const char*, pmix_proc_t*,
                       std::size_t, pmix_op_cbfunc_t, void*) {
  const auto process = server->worlds().from_pmix(*client);
  if (!process) return PMIX_ERR_NOT_FOUND;
  server->tell(wire::ClientEvent{Kind::kAborted, *process, code});
  return PMIX_SUCCESS;
}

pmix_status_t ask_fence(wire::Fence fence, std::span<const pmix_proc_t> members,
                        Server::OnAnswer on_answer) {
  for (const pmix_proc_t& member : members) {
    const auto process = server->worlds().from_pmix(member);
    if (!process) return PMIX_ERR_NOT_SUPPORTED;  // It belongs to another launch.
    fence.members.push_back(*process);
  }
  server->ask(std::move(fence), std::move(on_answer));
  return PMIX_SUCCESS;
}

pmix_status_t on_fence(const pmix_proc_t* members, std::size_t count, const pmix_info_t*,
                       std::size_t, char* bytes, std::size_t size, pmix_modex_cbfunc_t done,
                       void* data) {
  return ask_fence({.data = {bytes, bytes + size}}, {members, count}, then_deliver(done, data));
}

pmix_status_t on_connect(const pmix_proc_t* members, std::size_t count, const pmix_info_t*,
                         std::size_t, pmix_op_cbfunc_t done, void* data) {
  return ask_fence({.connects_worlds = true}, {members, count},
                   then_complete(done, data, PMIX_ERR_UNREACH));
}

pmix_status_t on_fetch(const pmix_proc_t* wanted, const pmix_info_t*, std::size_t,
                       pmix_modex_cbfunc_t done, void* data) {
  const auto process = server->worlds().from_pmix(*wanted);
  if (!process) return PMIX_ERR_NOT_FOUND;
  server->ask(wire::Fetch{.process = *process}, then_deliver(done, data));
  return PMIX_SUCCESS;
}

pmix_status_t on_publish(const pmix_proc_t*, const pmix_info_t* given, std::size_t count,
                         pmix_op_cbfunc_t done, void* data) {
  const Infos infos(given, count);
  const pmix_info_t* persistence = find(infos, PMIX_PERSISTENCE);
  const bool read_once =
      persistence != nullptr && persistence->value.data.persist == PMIX_PERSIST_FIRST_READ;
  wire::Publish publish;
  for (const pmix_info_t& info : infos) {
    if (std::string_view(info.key).starts_with("pmix.")) continue;  // A directive, not data.
    if (info.value.type == PMIX_STRING) {
      publish.entries.push_back({info.key, text_of(infos, info.key), true, read_once});
    } else if (info.value.type == PMIX_BYTE_OBJECT) {
      const pmix_byte_object_t& object = info.value.data.bo;
      publish.entries.push_back(
          {info.key, {object.bytes, object.bytes + object.size}, false, read_once});
    }
  }
  server->ask(std::move(publish), then_complete(done, data, PMIX_ERR_DUPLICATE_KEY));
  return PMIX_SUCCESS;
}

pmix_status_t on_lookup(const pmix_proc_t* asker, char** keys, const pmix_info_t* given,
                        std::size_t count, pmix_lookup_cbfunc_t done, void* data) {
  const auto deliver = [=, publisher = *asker](const wire::Answer& answer) {
    wire::Entries entries = answer.entries;
    std::vector<pmix_pdata_t> found;
    for (wire::Entry& entry : entries) {
      pmix_pdata_t& item = found.emplace_back(pmix_pdata_t{.proc = publisher});
      entry.key.copy(item.key, PMIX_MAX_KEYLEN);
      item.value.type = entry.is_text ? PMIX_STRING : PMIX_BYTE_OBJECT;
      if (entry.is_text) item.value.data.string = entry.value.data();
      if (!entry.is_text) item.value.data.bo = {entry.value.data(), entry.value.size()};
    }
    done(found.empty() ? PMIX_ERR_NOT_FOUND : PMIX_SUCCESS, found.data(), found.size(), data);
  };
  const bool wait = find({given, count}, PMIX_WAIT) != nullptr;
  server->ask(wire::Lookup{.keys = strings_of(keys), .wait = wait}, deliver);
  return PMIX_SUCCESS;
}

pmix_status_t on_unpublish(const pmix_proc_t*, char** keys, const pmix_info_t*, std::size_t,
                           pmix_op_cbfunc_t done, void* data) {
  server->ask(wire::Unpublish{.keys = strings_of(keys)},
              then_complete(done, data, PMIX_ERR_NOT_FOUND));
  return PMIX_SUCCESS;
}

wire::SpawnProgram program_of(const pmix_app_t& app, Infos job_infos) {
  const auto setting = [&](const char* key) {
    const std::string own = text_of({app.info, app.ninfo}, key);
    return own.empty() ? text_of(job_infos, key) : own;
  };
  model::Program program{.arguments = strings_of(app.argv),
                         .ranks = static_cast<std::uint32_t>(std::max(app.maxprocs, 0)),
                         .directory = setting(PMIX_WDIR)};
  if (program.arguments.empty()) program.arguments.emplace_back();
  if (app.cmd != nullptr) program.arguments.front() = app.cmd;
  if (program.directory.empty() && app.cwd != nullptr) program.directory = app.cwd;
  // These are additions to the environment, OMPI_PARENT_PORT among them, and not the whole of it.
  for (const std::string& variable : strings_of(app.env))
    program.variables.emplace(cut(variable, '='));
  return {std::move(program), setting(PMIX_HOST)};
}

pmix_status_t on_spawn(const pmix_proc_t* asker, const pmix_info_t* infos, std::size_t info_count,
                       const pmix_app_t* apps, std::size_t app_count, pmix_spawn_cbfunc_t done,
                       void* data) {
  const auto parent = server->worlds().from_pmix(*asker);
  if (!parent) return PMIX_ERR_NOT_FOUND;
  wire::Spawn spawn{.parent = *parent};
  for (const pmix_app_t& app : std::span(apps, app_count)) {
    spawn.programs.push_back(program_of(app, {infos, info_count}));
  }
  server->ask(std::move(spawn), [=](const wire::Answer& answer) {
    pmix_proc_t child{};
    if (answer.ok) child = server->worlds().to_pmix({answer.layouts.at(0).world});
    done(answer.ok ? PMIX_SUCCESS : PMIX_ERR_JOB_FAILED_TO_LAUNCH, child.nspace, data);
  });
  return PMIX_SUCCESS;
}

}  // namespace

pmix_server_module_t& requests_to(Server& only_server) {
  server = &only_server;
  static pmix_server_module_t module{.client_connected = on_client<Kind::kConnected>,
                                     .client_finalized = on_client<Kind::kFinalised>,
                                     .abort = on_abort,
                                     .fence_nb = on_fence,
                                     .direct_modex = on_fetch,
                                     .publish = on_publish,
                                     .lookup = on_lookup,
                                     .unpublish = on_unpublish,
                                     .spawn = on_spawn,
                                     .connect = on_connect};
  return module;
}

}  // namespace muster::shepherd::pmix

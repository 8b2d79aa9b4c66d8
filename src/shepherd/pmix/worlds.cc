#include "shepherd/pmix/worlds.h"

#include <fmt/core.h>
#include <unistd.h>

#include "shepherd/pmix/info_list.h"

namespace muster::shepherd::pmix {
namespace {

Result<void> check(pmix_status_t status, std::string_view call) {
  if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) return {};
  return fail({.cause = fmt::format("{} gave {}", call, PMIx_Error_string(status))});
}

Result<void> add_map(InfoList& infos, const char* key, const std::string& list,
                     pmix_status_t (*compress)(const char*, char**)) {
  char* map = nullptr;
  return check(compress(list.c_str(), &map), key).map([&] {
    infos.add(key, map, PMIX_REGEX);
    std::free(map);
  });
}

/// The ranks of each host: "0,1;2,3".
std::string ranks_by_host(const wire::Layout& layout) {
  Strings lists(layout.hosts.size());
  for (std::size_t rank = 0; rank < layout.host_of_rank.size(); ++rank) {
    std::string& list = lists.at(layout.host_of_rank[rank]);
    list += fmt::format("{}{}", list.empty() ? "" : ",", rank);
  }
  return join(lists, ";");
}

/// OpenPMIx works out all but a rank's program and CPUs from the maps. Giving either means giving
/// the rest.
void add_ranks(InfoList& infos, const wire::StartWorld& world, const std::string& own_host) {
  const wire::Layout& layout = world.layout;
  infos.add(PMIX_JOB_NUM_APPS, static_cast<std::uint32_t>(layout.program_sizes.size()));
  pmix_rank_t leader = 0;
  for (std::uint32_t program = 0; program < layout.program_sizes.size(); ++program) {
    InfoList about;
    about.add(PMIX_APPNUM, program);
    about.add(PMIX_APP_SIZE, layout.program_sizes[program]);
    about.add(PMIX_APPLDR, &leader, PMIX_PROC_RANK);
    infos.add(PMIX_APP_INFO_ARRAY, about);
    leader += layout.program_sizes[program];
  }
  std::vector<std::uint16_t> seen_on_host(layout.hosts.size());
  for (pmix_rank_t rank = 0; rank < layout.host_of_rank.size(); ++rank) {
    const std::uint32_t host = layout.host_of_rank[rank];
    InfoList about;
    about.add(PMIX_RANK, &rank, PMIX_PROC_RANK);
    about.add(PMIX_APPNUM, program_of(layout, Rank{rank}));
    if (layout.hosts[host] == own_host && seen_on_host[host] < world.localities.size()) {
      about.add(PMIX_CPUSET, world.localities[seen_on_host[host]].cpus);
      about.add(PMIX_LOCALITY_STRING, world.localities[seen_on_host[host]].locality);
    }
    about.add(PMIX_LOCAL_RANK, seen_on_host[host]);
    about.add(PMIX_NODE_RANK, seen_on_host[host]++);
    about.add(PMIX_NODEID, host);
    about.add(PMIX_HOSTNAME, layout.hosts[host]);
    infos.add(PMIX_PROC_DATA, about);
  }
}

}  // namespace

Worlds::Worlds(std::string launch_name, std::string host, std::string scratch_directory)
    : launch_name_(std::move(launch_name)),
      host_(std::move(host)),
      scratch_(std::move(scratch_directory)) {}

Result<void> Worlds::start_server(pmix_server_module_t& module) const {
  const pmix_rank_t rank = 0;
  InfoList infos;
  infos.add(PMIX_SERVER_NSPACE, launch_name_ + "@0");
  infos.add(PMIX_SERVER_RANK, &rank, PMIX_PROC_RANK);
  infos.add(PMIX_SERVER_TMPDIR, scratch_);
  infos.add(PMIX_SYSTEM_TMPDIR, scratch_);
  infos.add(PMIX_HOSTNAME, host_);
  infos.add(PMIX_HOSTNAME_KEEP_FQDN, true);
  return check(PMIx_server_init(&module, infos.data(), infos.size()), "PMIx_server_init");
}

Result<void> Worlds::add(const wire::StartWorld& world) {
  const wire::Layout& layout = world.layout;
  if (!registered_.insert(layout.world).second) return {};
  const auto size = static_cast<std::uint32_t>(layout.host_of_rank.size());
  InfoList infos;
  infos.add(PMIX_JOB_SIZE, size);
  infos.add(PMIX_UNIV_SIZE, layout.universe_size);
  infos.add(PMIX_MAX_PROCS, layout.universe_size);
  // With these, Open MPI keeps its session files where we will remove them.
  infos.add(PMIX_TMPDIR, scratch_);
  infos.add(PMIX_NSDIR, fmt::format("{}/{}", scratch_, number(layout.world)));
  infos.add(PMIX_TDIR_RMCLEAN, true);
  auto done = add_map(infos, PMIX_NODE_MAP, join(layout.hosts, ","), PMIx_generate_regex);
  if (done) done = add_map(infos, PMIX_PROC_MAP, ranks_by_host(layout), PMIx_generate_ppn);
  if (!done) return done;
  if (layout.program_sizes.size() > 1 || !world.localities.empty()) add_ranks(infos, world, host_);
  if (layout.parent) {
    const pmix_proc_t parent = to_pmix(*layout.parent);
    infos.add(PMIX_SPAWNED, true);
    infos.add(PMIX_PARENT_ID, &parent, PMIX_PROC);
  }

  const std::vector<Rank> ours = ranks_on(layout, host_);
  done = check(
      PMIx_server_register_nspace(to_pmix({layout.world}).nspace, static_cast<int>(ours.size()),
                                  infos.data(), infos.size(), nullptr, nullptr),
      "PMIx_server_register_nspace");
  for (const Rank rank : ours) {
    const pmix_proc_t client = to_pmix({layout.world, rank});
    if (!done) break;
    done =
        check(PMIx_server_register_client(&client, geteuid(), getegid(), nullptr, nullptr, nullptr),
              "PMIx_server_register_client");
  }
  return done;
}

void Worlds::forget(WorldId world) {
  if (registered_.erase(world) != 0) {
    PMIx_server_deregister_nspace(to_pmix({world}).nspace, nullptr, nullptr);
  }
}

pmix_proc_t Worlds::to_pmix(ProcessId process) const {
  pmix_proc_t named{.rank = process.rank == kEveryRank ? PMIX_RANK_WILDCARD : number(process.rank)};
  wire::world_name(launch_name_, process.world).copy(named.nspace, PMIX_MAX_NSLEN);
  return named;
}

std::optional<ProcessId> Worlds::from_pmix(const pmix_proc_t& process) const {
  const auto world = wire::parse_world_name(launch_name_, process.nspace);
  if (!world) return std::nullopt;
  return ProcessId{*world, process.rank > PMIX_RANK_VALID ? kEveryRank : Rank{process.rank}};
}

}  // namespace muster::shepherd::pmix

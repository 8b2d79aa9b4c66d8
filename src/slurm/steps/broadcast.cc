#include "slurm/steps/broadcast.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host_list.h"
#include "client/listing.h"
#include "command/allocation.h"
#include "command/launch_options.h"
#include "command/shim.h"
#include "model/spec_text.h"
#include "os/files.h"
#include "os/self.h"
#include "slurm/commands.h"

namespace muster::slurm {
namespace {

// On a shared file system the nodes all write one file, so finding it there already is no fault.
constexpr const char* kReceiver = R"sh(
to=$1 size=$2 mode=$3 replaces=$4 time=$5
part=$(mktemp -- "$to.XXXXXX") || exit
trap 'rm -f -- "$part"' EXIT
cat >"$part" && [ "$(wc -c <"$part")" -eq "$size" ] && chmod "$mode" -- "$part" || exit
[ -z "$time" ] || touch -d "@$time" -- "$part" || exit
if [ -z "$replaces" ] && [ -e "$to" ] && ! cmp -s -- "$part" "$to"; then
  echo "$to exists; add --force to replace it" >&2
  exit 1
fi
mv -fT -- "$part" "$to"
)sh";

}  // namespace

Result<int> broadcast(const Broadcast& copy) {
  const auto source = os::open_file(copy.source, O_RDONLY);
  if (!source) return fail(source.error());
  struct stat status {};
  if (fstat(source->get(), &status) != 0 || !S_ISREG(status.st_mode))
    return fail({.cause = copy.source + " is not a plain file"});

  model::Launch launch{
      .programs = {{.arguments = {"/bin/sh", "-c", kReceiver, "sbcast", copy.destination,
                                  std::to_string(status.st_size),
                                  fmt::format("{:o}", status.st_mode & 0777),
                                  copy.replaces ? "yes" : "",
                                  copy.keeps_times ? std::to_string(status.st_mtime) : ""}}},
      .cpus_per_rank = 1,
      .serves_mpi = false,
      .input = {.readers = model::InputOptions::Readers::kAll},
      .skip_checks = true,
      .crash_stacks = false};
  for (const std::string& node : copy.nodes) launch.where.hosts.push_back({node, 1});
  const os::Fd own_input(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  dup2(source->get(), STDIN_FILENO);
  const int exit_code = command::launch_job(std::move(launch));
  dup2(own_input.get(), STDIN_FILENO);
  return exit_code;
}

int sbcast(const Strings& arguments) {
  const command::Shim shim("sbcast", "[OPTIONS] SOURCE DESTINATION");
  Broadcast copy;
  std::optional<model::JobName> job;
  const auto operands = shim.read(
      {{"f force", dialect::set_flag(copy.replaces)},
       {"p preserve", dialect::set_flag(copy.keeps_times)},
       {"j jobid=",
        dialect::store(
            job, [](std::string_view id) { return model::parse_job_name(cut(id, '.').first); })},
       {"w nodelist=", dialect::store(copy.nodes, expand_hosts)},
       {"v verbose"},
       {"C compress[=]"},
       {"F fanout treewidth s size t timeout="},
       {"send-libs[=]", dialect::refuse("put the libraries where every node has them")}},
      arguments);
  if (!operands) return shim.fail(operands.error());
  if (operands->size() != 2)
    return shim.fail(
        {.cause = fmt::format("Need two file names, have {} names", operands->size())});
  copy.source = operands->front();
  copy.destination =
      operands->back() + std::string(operands->back().ends_with('/') ? base_name(copy.source) : "");

  Result<os::Fd> entered;
  if (job) {
    entered = shim.open_cluster().and_then([&](client::Client cluster) {
      return client::running_job(cluster, *job).and_then([&](const model::Job& found) {
        return command::enter_job(cluster, found);
      });
    });
  }
  if (!entered) return shim.fail(entered.error());
  if (copy.nodes.empty())
    copy.nodes =
        expand_hosts(value_of(os::own_environment(), "MUSTER_JOB_NODES")).value_or(Strings{});
  if (copy.nodes.empty())
    return shim.fail({.cause = "this is not inside a job", .remedy = "name one with --jobid"});
  const auto exit_code = broadcast(copy);
  return exit_code ? *exit_code : shim.fail(exit_code.error());
}

}  // namespace muster::slurm

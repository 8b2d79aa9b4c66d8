#include "agent/old_keeper.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "os/files.h"
#include "os/process_table.h"
#include "store/format_1/records.h"

namespace muster::agent {
namespace {

using wire::Untagged;

protocol::Outcome read_old_outcome(const Untagged& r) {
  using enum protocol::Outcome::Kind;
  const model::ShortVerdict from_log = store::format_1::read_verdict(r[6]);
  return {
      .kind = r[0].among({kEnded, kVanished, kNodeBroken, kNodeUnsuited, kUserUnknown}),
      .problem = r[1].text(),
      .status = r[2].is_nil() ? std::nullopt : std::optional(store::format_1::read_status(r[2])),
      .was_stopped = r[3].as<bool>(),
      .ran_out_of_time = r[4].as<bool>(),
      .ran_out_of_memory = r[5].as<bool>(),
      .first_failure = from_log.summary.empty()
                           ? std::nullopt
                           : std::optional(model::FirstFailure{
                                 {.cause = from_log.cause, .summary = from_log.summary}}),
      .usage = store::format_1::read_job_usage(r[7]),
      .ended = r[8].maybe<Instant>(),
      .node_fault = r[9].text()};
}

std::optional<AttemptFile> read_old_file(const std::string& path) {
  const std::string bytes = os::read_or_empty(path);
  wire::Reader reader(bytes);
  const auto r = reader.integer() == 1 ? Untagged::take(reader) : std::nullopt;
  if (!r) return std::nullopt;

  const Untagged& start = (*r)[0];
  const Untagged& cgroup = (*r)[5];
  const resource::CpuSet pinned = (*r)[3].each<std::uint32_t>();
  AttemptFile file{
      {.start = {.id = {start[0][0].as<JobId>(), start[0][1].as<model::AttemptNumber>()},
                 .user = start[2].as<UserId>(),
                 .allocation = {{}}},
       .token = (*r)[1].text(),
       .share = {pinned.empty() ? (*r)[2].each<std::uint32_t>() : pinned,
                 (*r)[4].each<std::uint32_t>()},
       .cgroup = {cgroup[0].text(), cgroup[1].text(), cgroup[2].as<bool>(), cgroup[3].text()}}};
  file.has_begun = reader.integer().has_value();
  if (const auto outcome = Untagged::take(reader)) file.outcome = read_old_outcome(*outcome);
  return file;
}

bool is_keeper_of(pid_t pid, const std::string& path) {
  const std::string line = os::proc_file(pid, "cmdline");
  struct stat process {};
  return line.ends_with("muster-keeper" + ('\0' + path) + '\0') &&
         stat(fmt::format("/proc/{}", pid).c_str(), &process) == 0 && process.st_uid == geteuid();
}

}  // namespace

std::optional<OldKeeper> OldKeeper::find(const std::string& path) {
  auto file = read_old_file(path);
  if (!file) return std::nullopt;
  OldKeeper keeper;
  keeper.path_ = path;
  for (const pid_t pid : os::all_processes()) {
    // A child that it has just forked has the same command line.
    const auto status = is_keeper_of(pid, path) ? os::status_of(pid) : std::nullopt;
    if (status && !is_keeper_of(status->parent, path)) keeper.pid_ = pid;
  }
  // It may have begun or ended while we looked.
  keeper.file_ = read_old_file(path).value_or(*file);
  return keeper;
}

bool OldKeeper::is_alive() const { return pid_ != 0 && is_keeper_of(pid_, path_); }

void OldKeeper::stop() {
  was_stopped_ = true;
  if (is_alive()) kill(pid_, SIGTERM);
}

std::optional<protocol::Outcome> OldKeeper::outcome() const {
  auto outcome = read_old_file(path_).value_or(AttemptFile{}).outcome;
  // It took our signal for the node's shutdown.
  if (outcome && was_stopped_ && outcome->kind == protocol::Outcome::Kind::kVanished) {
    outcome->kind = protocol::Outcome::Kind::kEnded;
    outcome->was_stopped = true;
  }
  return outcome;
}

}  // namespace muster::agent

#include "shepherd/stacks/observer.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "os/local_socket.h"
#include "os/network.h"
#include "os/process_table.h"
#include "os/self.h"
#include "shepherd/stacks/watch_note.h"
#include "wire/codec.h"

namespace muster::shepherd::stacks {
namespace {

constexpr Duration kCrashLimit = 8s;
constexpr Duration kSampleLimit = 2min;

/// Processes under one of these belong to an MPI job of their own.
bool is_another_launcher(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"mpirun", "mpiexec", "hydra_", "orte", "prte", "muster-shepherd"});
  return starts_with_any(name, kNames);
}

/// A process in a container may have ids of its own. Gives ours for one of its threads.
pid_t thread_known_as(pid_t own_id, pid_t process) {
  for (const pid_t thread : os::threads_of(process)) {
    const std::string status = os::proc_file(thread, "status");
    for (const std::string_view line : split(status, '\n')) {
      if (line.starts_with("NSpid:") && parse_integer<pid_t>(words(line).back()) == own_id)
        return thread;
    }
  }
  return own_id;
}

}  // namespace

Observer::Observer(const Context& context, Handlers handlers)
    : context_(context),
      handlers_(std::move(handlers)),
      socket_name_(fmt::format("{}.{}", getpid(), context.job.launch_name)),
      library_(os::installed_file("libmuster-watch.so")) {
  // LD_PRELOAD has no way to quote these.
  const bool can_preload = library_.find_first_of(" :") == std::string::npos;
  if (!context.job.crash_stacks || !can_preload || access(library_.c_str(), R_OK) != 0) return;
  if (auto listener = os::listen_locally(socket_name_)) {
    listener_ = std::move(*listener);
    acceptable_ = context.loop.when_readable(listener_.get(), [this] { accept(); });
  }
}

void Observer::add_variables(Environment& environment) const {
  if (!listener_) return;
  environment[kWatchVariable] = socket_name_;
  const auto append = [&](const char* name, const std::string& item) {
    std::string& list = environment[name];
    if (!contains(list, item)) list += (list.empty() ? "" : ":") + item;
  };
  append("LD_PRELOAD", library_);
  // AddressSanitizer would refuse to start after another library, lest that replace malloc.
  append("ASAN_OPTIONS", "verify_asan_link_order=0");
}

void Observer::accept() {
  os::Fd socket = os::accept_from(listener_.get());
  const auto pid = os::own_peer(socket.get());
  if (!pid) return;
  const auto caller = callers_.insert(callers_.end(), {std::move(socket), *pid, rank_of(*pid)});
  caller->readable =
      context_.loop.when_readable(caller->socket.get(), [this, caller] { on_note(caller); });
}

void Observer::on_note(std::list<Caller>::iterator caller) {
  caller->readable.cancel();
  WatchNote note{};
  const bool is_ours =
      read(caller->socket.get(), &note, sizeof note) == sizeof note && caller->rank;
  if (is_ours && note.kind == WatchNote::Kind::kCrashing) {
    caller->crashed_thread = thread_known_as(note.thread, caller->pid);
    return read_next_crash();
  }
  if (is_ours) handlers_.on_mpi_seen(*caller->rank);
  callers_.erase(caller);
}

std::optional<ProcessId> Observer::rank_of(pid_t process) const {
  const auto ranks = handlers_.ranks();
  while (const auto status = os::status_of(process)) {
    if (is_another_launcher(status->name)) break;
    if (ranks.contains(process)) return ranks.at(process);
    process = status->parent;
  }
  return std::nullopt;
}

/// One at a time: when a whole host crashes, the first stack ends the job, and is enough.
void Observer::read_next_crash() {
  const auto caller = std::ranges::find_if(callers_, &Caller::crashed_thread);
  if (reading_crash_ || caller == callers_.end()) return;
  reading_crash_ = true;
  const StackQuery query{{{*caller->rank, {caller->pid}}}, caller->crashed_thread};
  run(query, kCrashLimit, [this, caller](std::vector<verdict::RankSample> samples) {
    if (!samples.empty()) handlers_.on_crash(*caller->rank, std::move(samples.front().stack));
    callers_.erase(caller);
    reading_crash_ = false;
    read_next_crash();
  });
}

void Observer::sample(const wire::SampleRanks& request) {
  StackQuery query{.watch = request.watch, .follow_calls = request.follow_calls};
  const os::ProcessTable table;
  for (const auto& [pid, rank] : handlers_.ranks()) {
    std::vector<pid_t> family = table.descendants_of(pid);
    family.insert(family.begin(), pid);
    query.targets.push_back({rank, std::move(family)});
  }
  run(query, request.watch + kSampleLimit, [this, request, query](auto samples) {
    // What could not be seen counts as working, so that no job is ever killed for it.
    if (samples.empty()) {
      for (const StackQuery::Target& target : query.targets) samples.push_back({target.process});
    }
    context_.tell_leader(wire::RankSamples{request.round, std::move(samples)});
  });
}

void Observer::run(const StackQuery& query, Duration limit, OnSamples on_samples) {
  const auto input = os::make_memory_file(wire::encode(query));
  if (!input) return on_samples({});
  const os::Process process{.arguments = {os::installed_file("muster-stack")},
                            .fds = {{STDIN_FILENO, input->get()}},
                            .grouping = os::Grouping::kOwnGroup};
  using Overdue = os::Children::Overdue;
  context_.children.capture(
      process, limit,
      [then = std::move(on_samples)](const auto& output) {
        using Samples = std::vector<verdict::RankSample>;
        then(wire::decode<Samples>(output.value_or("")).value_or(Samples{}));
      },
      // A rank would die of a breakpoint that a kill left behind.
      query.follow_calls ? Overdue::kLeftToEnd : Overdue::kKilled);
}

}  // namespace muster::shepherd::stacks

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/overloaded.h"
#include "farm/io_thread.h"
#include "farm/schedule/allocation_policy.h"
#include "farm/workers/batch_system.h"
#include "farm/workers/provider.h"
#include "farm/workers/site_commands.h"
#include "os/files.h"
#include "os/self.h"
#include "wire/ticket.h"

namespace muster::farm {
namespace {

/// The queue is read soon after a change, and then ever more seldom, to spare the controller.
constexpr Duration kFirstPollDelay = 1s;
constexpr Duration kLongestPollDelay = 1min;

/// How long after an allocation's first node its others are expected.
constexpr Duration kNodeArrivalTime = 2s;

constexpr Duration kCancellationLimit = 30s;

/// Each allocation runs `muster farm --join`, whose shepherds dial us with a ticket that we have
/// left in a private file beside the journal.
class AllocationProvider final : public WorkerProvider {
 public:
  AllocationProvider(Context farm, std::unique_ptr<BatchSystem> site, std::string folder)
      : WorkerProvider(
            std::move(farm), launch::Plan{},
            {.on_message = [this](HostId from,
                                  const wire::Message& message) { on_message(from, message); },
             .on_lost = [this](HostId host, const auto&) { on_lost(host); },
             .on_arrived =
                 [this](HostId host, launch::GroupId group, const auto& problem) {
                   admit(host, AllocationId{number(group)}, problem);
                 }}),
        site_(std::move(site)),
        folder_(std::move(folder)),
        policy_(context().request.max_allocations),
        commands_(context().loop, context().children),
        files_(context().loop) {}

  Result<void> listen() {
    return pool().listen().map([](const os::Addresses&) {});
  }

  // An allocation whose nodes are all set aside falls idle, and the policy replaces it.
  void set_aside(WorkerId, bool) override {}

  bool expects_more() const override { return now_ < nodes_expected_until_; }

  std::optional<verdict::Judgement> tick(Duration now) override {
    now_ = now;
    std::set<AllocationId> busy;
    for (const auto& [host, id] : allocation_of_) {
      const auto worker = worker_on(host);
      if (worker && context().scheduler.is_busy(*worker)) busy.insert(id);
    }
    for (const auto& effect : policy_.advance(now, context().scheduler.waiting_slots(), busy)) {
      std::visit(Overloaded{[this](AllocationPolicy::Submit action) { submit(action.id); },
                            [this](AllocationPolicy::Cancel action) { cancel(action.id); }},
                 effect);
    }
    if (now >= next_poll_ && commands_.are_idle()) poll();
    if (!policy_.is_hopeless() || files_.backlog() != 0) return std::nullopt;
    return verdict::Judgement{
        {.cause = verdict::Cause::kLaunchConnect,
         .summary = fmt::format("{} allocations in a row failed, so no more are submitted",
                                AllocationPolicy::kMaxFailures),
         .advice =
             "check the command of --allocate, that its time limit is long enough for a task, "
             "and that the nodes can reach this host",
         .evidence = {{last_failure_}}},
        verdict::kExitMachinesFailed};
  }

  void shut_down(std::function<void()> on_gone) override {
    is_shut_down_ = true;
    pool().shut_down([] {});  // The wait is for the batch system, which ends the nodes' shepherds.
    shutdown_deadline_ = context().loop.after(kCancellationLimit, [this, on_gone] {
      context().say("warning: the batch system does not answer; cancel what is left of: " +
                    join(site_->list(), " "));
      on_gone();
    });
    // A submission that is under way must end first, or its job would be left in the queue.
    shutdown_timer_ = context().loop.every(10ms, [this, on_gone, has_cancelled = false]() mutable {
      if (!commands_.are_idle() || files_.backlog() != 0) return;
      if (!std::exchange(has_cancelled, true)) return cancel_all();
      shutdown_timer_.cancel();
      shutdown_deadline_.cancel();
      on_gone();
    });
  }

 private:
  struct Allocation {
    std::string job;  ///< Empty until it has been accepted.
    std::size_t nodes = 0;
    bool has_started = false;
    std::string problem;
  };

  std::string file_of(AllocationId id, std::string_view kind) const {
    return fmt::format("{}/{}-{}.{}", folder_, session_, number(id), kind);
  }

  void submit(AllocationId id) {
    allocations_[id] = {};
    const std::string path = file_of(id, "ticket");
    const auto ticket = pool().ticket_for(launch::GroupId{number(id)});
    if (!ticket) return on_submitted(id, fail(ticket.error()));
    const auto write_ticket = [path, line = wire::ticket_line(*ticket)] {
      const auto file = os::open_file(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
      return file && os::write_all(file->get(), line) ? 0 : errno;
    };
    files_.add(write_ticket, [this, id, path](int error) {
      errno = error;
      if (error != 0) return on_submitted(id, fail(system_error("cannot write " + path)));
      if (is_shut_down_) return;
      const std::string script = fmt::format(
          "#!/bin/sh\nexec >{} 2>&1\nexec {} farm --join {}\n", shell_quote(file_of(id, "log")),
          shell_quote(os::installed_file("muster")), shell_quote(path));
      commands_.run(site_->submit(), script,
                    [this, id](const auto& output) { on_submitted(id, output); });
    });
  }

  void on_submitted(AllocationId id, const Result<std::string>& output) {
    if (!allocations_.contains(id)) return;
    const Strings ids = job_ids_in(output.value_or(""));
    if (ids.empty()) {
      // A command that times out may have queued its job, whose nodes may have joined already.
      dismiss_nodes(id);
      allocations_.erase(id);
      policy_.on_refused(id);
      return report_failure("an allocation was refused: " +
                            (output ? "no job id was printed" : output.error().text()));
    }
    allocations_[id].job = ids.back();
    policy_.on_accepted(id);
    context().say(fmt::format("submitted allocation {}", ids.back()));
    poll_delay_ = kFirstPollDelay;
    next_poll_ = now_ + poll_delay_;
  }

  void report_failure(std::string text) {
    if (text != last_failure_) context().say(text);
    last_failure_ = std::move(text);
  }

  void dismiss_nodes(AllocationId id) {
    for (const auto& [host, allocation] : std::map(allocation_of_)) {
      if (allocation != id) continue;
      pool().dismiss(host);
      allocation_of_.erase(host);
      remove_worker(host);
    }
  }

  void cancel(AllocationId id) {
    const std::string job = allocations_.extract(id).mapped().job;
    context().say(fmt::format("cancelling allocation {}, which is not needed", job));
    if (last_failure_.empty()) last_failure_ = fmt::format("allocation {} could run no task", job);
    dismiss_nodes(id);
    // If this fails, the next poll finds a job that is not ours, and tries again.
    if (!job.empty()) commands_.run(site_->cancel({job}), "", [](const auto&) {});
  }

  void cancel_all() {
    commands_.run(site_->list(), "", [this](const Result<std::string>& output) {
      Strings jobs = job_ids_in(output.value_or(""));
      for (const auto& [id, allocation] : allocations_) {
        if (!output && !allocation.job.empty()) jobs.push_back(allocation.job);
      }
      if (!jobs.empty()) commands_.run(site_->cancel(jobs), "", [](const auto&) {});
      files_.add([folder = folder_] { return os::remove_tree(folder), 0; });
    });
  }

  void poll() {
    poll_delay_ = std::min(poll_delay_ * 2, kLongestPollDelay);
    next_poll_ = now_ + poll_delay_;
    std::vector<AllocationId> accepted;  // One that is accepted later may be missing from the list.
    for (const auto& [id, allocation] : allocations_) {
      if (!allocation.job.empty()) accepted.push_back(id);
    }
    commands_.run(site_->list(), "", [this, accepted](const Result<std::string>& output) {
      if (!output) return report_failure("cannot read the queue: " + output.error().text());
      Strings strays = job_ids_in(*output);
      bool is_submitting = false;
      for (const auto& [id, allocation] : std::map(allocations_)) {
        const std::string ours = job_number(allocation.job);
        const bool is_listed = std::erase_if(strays, [&](const std::string& job) {
                                 return job_number(job) == ours;
                               }) != 0;
        is_submitting = is_submitting || ours.empty();
        if (!is_listed && allocation.nodes == 0 && std::ranges::count(accepted, id) != 0) end(id);
      }
      // Strays come from a killed leader, or from a submission that seemed to fail.
      if (!strays.empty() && !is_submitting) commands_.run(site_->cancel(strays), "", [](auto&) {});
    });
  }

  void end(AllocationId id) {
    const Allocation allocation = allocations_.extract(id).mapped();
    if (!policy_.on_ended(id)) {
      return context().say(fmt::format("allocation {} has ended", allocation.job));
    }
    const auto log = std::make_shared<std::string>();
    const auto read_log = [log, path = file_of(id, "log")] {
      *log = os::read_file(path, kMiB)
                 .value_or(
                     "it left no log, so its script never ran or cannot write beside the journal");
      return 0;
    };
    files_.add(read_log, [this, allocation, log](int) {
      const std::string why = allocation.problem.empty() ? std::string(cut(trim(*log), '\n').first)
                                                         : allocation.problem;
      report_failure(
          fmt::format("allocation {} ended before {}{}{}", allocation.job,
                      allocation.has_started ? "it had finished a task" : "any node had joined",
                      why.empty() ? "" : ": ", why));
    });
  }

  void on_lost(HostId host) {
    const AllocationId id = allocation_of_.extract(host).mapped();
    remove_worker(host);
    if (--allocations_.at(id).nodes == 0 && !is_shut_down_) end(id);
  }

  void on_message(HostId from, const wire::Message& message) {
    const AllocationId id = allocation_of_.at(from);
    if (const auto* inventory = std::get_if<wire::Inventory>(&message)) {
      policy_.on_node_joined(id, inventory->slots);
    }
    if (const auto* report = std::get_if<wire::TasksEnded>(&message);
        report && !report->ended.empty()) {
      policy_.on_task_ended(id);
    }
    deliver(from, message);
  }

  void admit(HostId host, AllocationId id, const std::optional<verdict::HostProblem>& problem) {
    const auto found = allocations_.find(id);
    if (found == allocations_.end()) return pool().dismiss(host);
    Allocation& allocation = found->second;
    if (problem) {
      allocation.problem = problem->text;
      context().say(fmt::format("going on without a node of allocation {}: {}", allocation.job,
                                allocation.problem));
      return pool().dismiss(host);
    }
    allocation_of_[host] = id;
    ++allocation.nodes;
    if (!std::exchange(allocation.has_started, true)) {
      nodes_expected_until_ = now_ + kNodeArrivalTime;
      context().say(fmt::format("allocation {} has started", allocation.job));
    }
    add_worker(host, context().request.slots_per_host);
  }

  std::unique_ptr<BatchSystem> site_;
  std::string folder_;
  std::string session_ = os::random_hex(8);  ///< Keeps our tickets from a killed leader's jobs.
  AllocationPolicy policy_;
  SiteCommands commands_;
  IoThread files_;
  std::map<AllocationId, Allocation> allocations_;
  std::map<HostId, AllocationId> allocation_of_;
  std::string last_failure_;
  Duration now_{};
  Duration nodes_expected_until_{};
  Duration next_poll_{};
  Duration poll_delay_ = kFirstPollDelay;
  bool is_shut_down_ = false;
  os::Subscription shutdown_timer_;
  os::Subscription shutdown_deadline_;
};

}  // namespace

Result<std::unique_ptr<WorkerProvider>> allocation_provider(WorkerProvider::Context context,
                                                            const Journal& journal) {
  const Strings& command = context.request.submit_command;
  auto site = batch_system_for(command, journal.farm_name);
  if (!site) return fail(site.error());
  if (!os::find_program(command.front(), search_path_of(os::own_environment()))) {
    return fail(
        {command.front() + " is not on the PATH", "--allocate", "start the farm on a login node"});
  }
  // The farm's name makes it a folder that only we can have made, which is safe to remove.
  std::error_code ignored;
  const std::string folder = fmt::format(
      "{}.{}", std::filesystem::absolute(journal.files->path, ignored).string(), journal.farm_name);
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) {
    return fail(system_error("cannot create " + folder));
  }
  auto provider =
      std::make_unique<AllocationProvider>(std::move(context), std::move(*site), folder);
  if (const auto listening = provider->listen(); !listening) return fail(listening.error());
  return provider;
}

}  // namespace muster::farm

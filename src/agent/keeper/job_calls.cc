#include "agent/keeper/job_calls.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/overloaded.h"
#include "protocol/keeper_link.h"
#include "wire/codec.h"

namespace muster::agent {
namespace {

constexpr Duration kSignalLimit = 1min;

}  // namespace

JobCalls::JobCalls(os::EventLoop& loop, os::Children& children, const Assignment& assignment,
                   protocol::Peers peers, Probes& probes, Handlers handlers)
    : loop_(loop),
      children_(children),
      assignment_(assignment),
      peers_(std::move(peers)),
      probes_(probes),
      handlers_(std::move(handlers)),
      server_(loop, assignment,
              {.on_call = [this](Caller caller,
                                 protocol::KeeperCall call) { on_call(caller, std::move(call)); },
               .on_gone =
                   [this](Caller caller) {
                     if (steps_) steps_->on_gone(caller);
                   }}) {
  peers_.peers.resize(assignment.is_first() ? assignment.start.allocation.size() - 1 : 0);
}

Steps& JobCalls::steps() {
  if (steps_) return *steps_;
  steps_.emplace(loop_, assignment_, peers_, server_, handlers_.report_steps);
  for (const std::string& node : lost_nodes_) steps_->on_node_lost(node);
  return *steps_;
}

void JobCalls::on_call(Caller caller, protocol::KeeperCall call) {
  const auto reply = [&](const protocol::KeeperReply& answer) { server_.reply(caller, answer); };
  if (is_closed_) return reply(protocol::Refused{"the job has ended"});
  std::visit(
      Overloaded{
          [&](protocol::Introduce& introduced) { first_ = std::move(introduced.first); },
          [&](protocol::SignalAttempt& signal) {
            handlers_.signal(signal);
            reply(protocol::Done{});
          },
          [&](protocol::AskRunning&) {
            handlers_.is_running() ? reply(protocol::Running{getpid()})
                                   : reply(protocol::Refused{"the job is starting or ending"});
          },
          [&](protocol::ProbeNode& asked) { probe_node(caller, asked.probe); },
          [&](protocol::RunCommand& command) {
            if (command.arguments.empty() || command.token.size() > protocol::kMaxTokenBytes ||
                command.input.size() > protocol::kMaxCommandInputBytes) {
              return reply(
                  protocol::Refused{"a command needs a program, and takes up to 1 MiB of input"});
            }
            // As the controller names it, so that a caller who turns to that gets this one.
            command.token = fmt::format("{}.{}", number(assignment_.start.id.job), command.token);
            awaited_.emplace(command.token, caller);
            handlers_.run_command(command);
          },
          [&]<class Call>(Call& for_the_first) {
            if (!assignment_.is_first())
              return first_ ? reply(protocol::AskTheFirst{*first_})
                            : reply(protocol::Refused{"this is not the job's first node"});
            if constexpr (std::is_same_v<Call, protocol::AskJob>) {
              protocol::JobFacts facts = steps().facts();
              facts.hang = hang_;
              facts.is_out_of_time = handlers_.is_out_of_time();
              reply(facts);
            } else if constexpr (std::is_same_v<Call, protocol::FindKeeper>) {
              reply(find_keeper(for_the_first.node));
            } else if constexpr (std::is_same_v<Call, protocol::BeginStep>) {
              steps().begin(caller, std::move(for_the_first));
            } else if constexpr (std::is_same_v<Call, protocol::OutliveNodes>) {
              handlers_.outlive_nodes();
              reply(protocol::Done{});
            } else if constexpr (std::is_same_v<Call, protocol::MachinesFailed>) {
              handlers_.on_machines_failed(std::move(for_the_first));
              reply(protocol::Done{});
            } else if constexpr (std::is_same_v<Call, protocol::LaunchEnded>) {
              on_launch_ended(std::move(for_the_first));
              reply(protocol::Done{});
            } else {
              steps().end(caller, for_the_first);
              reply(protocol::Done{});
            }
          },
      },
      call);
}

void JobCalls::on_launch_ended(protocol::LaunchEnded ended) {
  // Beside the steps that srun has numbered, a number of ours would mislead.
  const bool is_among_steps = steps_ && steps_->any_begun();
  if (!ended.step && !is_among_steps) ended.step = launches_ended_++;
  // Once the job is being ended, its steps fail for that reason.
  if (!ended.failure || !handlers_.is_running()) return;
  model::FirstFailure failure{bounded(std::move(*ended.failure)), true, ended.step};
  if (failed_step_) {
    failed_step_->later = failure.text();
  } else {
    failed_step_ = std::move(failure);
  }
}

protocol::KeeperReply JobCalls::find_keeper(const std::string& node) {
  const model::Allocation& allocation = assignment_.start.allocation;
  const auto part = node.empty()
                        ? allocation.begin()
                        : std::ranges::find(allocation, node, &model::NodeAllocation::node);
  if (part == allocation.end() || lost_nodes_.contains(node)) {
    return protocol::refusal({.cause = fmt::format("{} is not one of the nodes of job {}", node,
                                                   number(assignment_.start.id.job)),
                              .kind = Error::Kind::kNotFound});
  }
  protocol::KeeperFound found{contact()};
  if (part != allocation.begin())
    found.other = peers_.peers[static_cast<std::size_t>(part - allocation.begin()) - 1].contact;
  return found;
}

void JobCalls::on(const protocol::CommandEnded& ended) {
  while (const auto awaited = awaited_.extract(ended.token)) server_.reply(awaited.mapped(), ended);
}

void JobCalls::on(const protocol::StepsTaken& taken) {
  if (steps_) steps_->on(taken);
}

void JobCalls::on(const protocol::NodesLost& lost) {
  for (const std::string& node : lost.nodes) {
    if (lost_nodes_.insert(node).second && steps_) steps_->on_node_lost(node);
  }
}

Probes::Peers JobCalls::other_nodes() const {
  Probes::Peers others;
  for (std::size_t i = 0; i < peers_.peers.size(); ++i) {
    const std::string& node = assignment_.start.allocation[i + 1].node;
    if (!lost_nodes_.contains(node)) others.push_back({node, peers_.peers[i].contact});
  }
  return others;
}

void JobCalls::probe_node(Caller caller, const protocol::Probe& probe) {
  probes_.start(probe, std::nullopt, [this, caller](const Result<std::string>& printed) {
    const auto seen = wire::decode<verdict::NodeProbe>(printed.value_or(""));
    server_.reply(caller, seen.value_or(verdict::NodeProbe{assignment_.own().node}));
  });
}

void JobCalls::probe_job(const protocol::Probe& probe, Probes::OnPrinted on_printed) {
  probes_.start(probe, other_nodes(), std::move(on_printed));
}

void JobCalls::look_for_hang(const protocol::Probe& probe) {
  probe_job(probe, [this](const Result<std::string>& printed) {
    auto found = wire::decode<verdict::Assessment>(printed.value_or(""));
    if (!found || !handlers_.is_running()) return;
    if (!found->stands_still) return hang_.reset();
    hang_ = bounded(std::move(found->verdict));
    look_for_hang({});
  });
}

void JobCalls::signal_peers(int signal, model::SignalTarget target) {
  constexpr std::size_t kMostThreads = 32;
  std::vector<protocol::KeeperContact> contacts;
  for (MeterOrder::Peer& peer : other_nodes()) contacts.push_back(std::move(peer.contact));
  if (contacts.empty()) return;
  const auto work = [&] {
    protocol::for_each_keeper(contacts, kMostThreads, [&](std::size_t, protocol::KeeperLink& link) {
      static_cast<void>(link.call<protocol::Done>(
          protocol::SignalAttempt{assignment_.start.id, signal, target}, 10s));
    });
    return std::string();
  };
  children_.capture_forked(work, kSignalLimit, [](const auto&) {});
}

std::vector<model::Step> JobCalls::close() {
  is_closed_ = true;
  return steps_ ? steps_->close() : std::vector<model::Step>{};
}

}  // namespace muster::agent

#include "agent/keeper/steps.h"

#include <csignal>

#include "base/host_list.h"
#include "dialect/job_variables.h"
#include "os/self.h"

namespace muster::agent {
namespace {

constexpr Duration kRepeatPeriod = 2s;
constexpr Duration kGraceForOrphans = 1s;  // The tasks of a killed srun end within this.
constexpr std::size_t kMostUnreported = 20'000;
constexpr std::size_t kMostReportedBytes = 4 * kMiB;

std::vector<resource::Hardware> hardware_of(const Assignment& assignment,
                                            const protocol::Peers& others) {
  std::vector<resource::Hardware> all{assignment.hardware};
  for (const protocol::Peers::Peer& peer : others.peers)
    all.push_back(peer.hardware < others.hardware.size() ? others.hardware[peer.hardware]
                                                         : resource::Hardware{});
  all.resize(assignment.start.allocation.size());
  return all;
}

}  // namespace

Steps::Steps(os::EventLoop& loop, const Assignment& assignment, const protocol::Peers& peers,
             CallServer& server, Report report)
    : loop_(loop),
      assignment_(assignment),
      server_(server),
      report_(std::move(report)),
      scheduler_(assignment.start.spec, assignment.start.allocation,
                 hardware_of(assignment, peers)) {}

protocol::JobFacts Steps::facts() const {
  const protocol::StartAttempt& start = assignment_.start;
  protocol::JobFacts facts{start.id.job, start.name, start.spec.name,
                           start.spec.append || start.restarts != 0,
                           start.spec.dialect == model::Dialect::kSlurm};
  for (const model::Allocation& nodes : schedule::step_groups(start.spec, start.allocation))
    facts.components.push_back(
        dialect::component_variables(start.spec.components[facts.components.size()], nodes));
  return facts;
}

void Steps::begin(Caller caller, protocol::BeginStep call) {
  if (running_.contains(caller) || waiting_.contains(caller) || try_to_start(caller, call)) return;
  waiting_[caller] = std::move(call);
  server_.reply(caller, protocol::StepWaits{});
}

bool Steps::try_to_start(Caller caller, const protocol::BeginStep& call) {
  auto layout = scheduler_.begin(number(caller), call.request);
  if (!layout) server_.reply(caller, protocol::refusal(layout.error()));
  if (!layout || !*layout) return !layout;

  model::Step& step =
      running_[caller] = {.number = next_number_++,
                          .name = std::string(cut_to(call.name, protocol::kMaxTokenBytes)),
                          .started = os::now()};
  Strings nodes;
  for (const schedule::StepLayout::Node& node : (*layout)->nodes) {
    nodes.push_back(node.name);
    step.resources += node.amounts;
  }
  for (const schedule::StepLayout::Part& part : (*layout)->parts)
    step.tasks += static_cast<std::uint32_t>(part.node_of_task.size());
  step.nodes = fold_hosts(nodes);
  step.node_count = static_cast<std::uint32_t>(nodes.size());
  record(step);
  server_.reply(caller, protocol::StepBegun{step.number, std::move(**layout)});
  return true;
}

void Steps::end(Caller caller, const protocol::EndStep& call) {
  auto ended = running_.extract(caller);
  if (!ended) return;
  ended.mapped().ended = os::now();
  ended.mapped().status = call.status;
  ended.mapped().usage = bounded(call.usage);
  record(ended.mapped());
  scheduler_.end(number(caller));
  retry_waiting();
}

void Steps::retry_waiting() {
  // Scripts start hundreds of steps that are alike, and where one must wait so must the next.
  std::string last_to_wait;
  std::erase_if(waiting_, [&](const auto& entry) {
    const std::string request =
        protocol::encode_keeper_call(protocol::BeginStep{.request = entry.second.request});
    const bool is_answered = request != last_to_wait && try_to_start(entry.first, entry.second);
    if (!is_answered) last_to_wait = request;
    return is_answered;
  });
}

void Steps::on_gone(Caller caller) {
  waiting_.erase(caller);
  if (!running_.contains(caller)) return;
  orphans_[caller] = loop_.after(kGraceForOrphans, [this, caller] {
    end(caller, {{.signal = SIGKILL}});
    orphans_.erase(caller);
  });
}

void Steps::on_node_lost(const std::string& name) {
  scheduler_.on_node_lost(name);
  retry_waiting();
}

void Steps::record(const model::Step& step) {
  unreported_[step.number] = step;
  if (unreported_.size() > kMostUnreported) unreported_.erase(unreported_.begin());
  report_({assignment_.start.id, {step}});
  if (!repeating_)
    repeating_ = loop_.every(kRepeatPeriod, [this] {
      report_({assignment_.start.id, unreported()});
    });
}

void Steps::on(const protocol::StepsTaken& taken) {
  for (const model::Step& step : taken.steps) {
    const auto own = unreported_.find(step.number);
    if (own != unreported_.end() && own->second.ended.has_value() == step.ended.has_value())
      unreported_.erase(own);
  }
  if (unreported_.empty()) repeating_.cancel();
}

std::vector<model::Step> Steps::unreported() const {
  std::vector<model::Step> steps;
  std::size_t bytes = 0;
  for (const auto& [number, step] : unreported_) {
    if ((bytes += sizeof step + step.name.size() + step.nodes.size()) > kMostReportedBytes) break;
    steps.push_back(step);
  }
  return steps;
}

std::vector<model::Step> Steps::close() {
  waiting_.clear();
  orphans_.clear();
  while (!running_.empty()) end(running_.begin()->first, {{.signal = SIGKILL}});
  repeating_.cancel();
  return unreported();
}

}  // namespace muster::agent

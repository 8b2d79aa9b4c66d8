// The real Cluster and the real leases, against model nodes with drifting clocks, and a network, a
// disk and daemons that fail at random. A seed replays a schedule. MUSTER_SCHEDULES says how many
// to run.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "controller/cluster.h"
#include "controller/replay/memory_archive.h"
#include "controller/simulation/network.h"

namespace muster::controller::simulation {
namespace {

using model::JobState;
using protocol::AttemptId;

constexpr Duration kStep = 250ms;
const Caller kAdmin{UserId{0}, true};

class Simulation {
 public:
  Simulation(unsigned seed, std::size_t size) : dice_(seed), nodes_(size), controller_(size) {
    config_.lost_after = 4s;
    config_.requeue_after = dice_.one_in(10) ? std::nullopt : std::optional<Duration>(4s);
    config_.max_requeues = 1000;
    config_.max_jobs = 1000;
    config_.health.is_on = false;
    for (std::size_t i = 0; i < size; ++i) {
      nodes_[i] = {.name = "n" + std::to_string(i),
                   .offset = dice_.below(1000) * 1h,
                   .thousandths = 980 + dice_.below(41)};
      config_.nodes.push_back({nodes_[i].name});
    }
    meddles_ = dice_.one_in(4);
    restores_ = !meddles_ && dice_.one_in(6);
    archive_.cluster.id = "cluster";
    start_controller();
  }

  void run() {
    for (int step = 0; step < 240; ++step) {
      if (dice_.one_in(nodes_.size() > 3 ? 4 : 12) && cluster_ && !cluster_->is_recovering())
        submit();
      if (dice_.one_in(16)) disturb();
      if (restores_ && step == 60) backup_ = archive_;
      if (restores_ && step == 140) restore();
      advance();
    }
    is_healed_ = true;
    for (int step = 0; step < 8000 && !is_finished(); ++step) advance();
    check_the_end();
  }

  /// Gives for how long a job waited to run again after its node had died for good, if it did.
  std::optional<Duration> time_to_replace_a_node() {
    is_healed_ = true;
    config_.requeue_after = 4s;
    start_controller();
    for (int step = 0; step < 20; ++step) advance();
    const JobId id =
        cluster_->on(kAdmin, protocol::Submit{"job", {.workdir = "/"}, {"script"}}, now())
            .value()
            .id;
    while (starts_[id] == 0) advance();
    Node& victim =
        *std::ranges::find_if(nodes_, [](const Node& node) { return !node.keepers.empty(); });
    excuse(victim);
    victim.lose_power(dice_);
    returns_[index_of(victim.name)] = 1000h;
    for (const Duration died = real_; real_ < died + 5min; advance()) {
      if (starts_[id] == 2) return real_ - died;
    }
    return std::nullopt;
  }

  std::size_t reruns = 0;
  std::size_t freezes = 0;
  std::size_t renewals = 0;

 private:
  Instant now() const { return Instant{1h} + real_ * controllers_thousandths_ / 1000; }
  static std::size_t index_of(const std::string& name) {
    return parse_integer<std::size_t>(name.substr(1)).value();
  }

  /// The controller and its standby are the two hosts after the nodes.
  void start_controller() {
    ++archive_.cluster.epoch;
    cluster_.emplace(config_, archive_, archive_.load(), now());
    for (Node& node : nodes_) {
      node.is_known_to_controller = false;
      if (dice_.one_in(2)) node.is_linked = false;  // Or else it must find that out by itself.
    }
  }

  void restore() {
    const std::uint64_t epoch = archive_.cluster.epoch + 1;
    archive_ = *backup_;
    archive_.cluster = {
        .id = "cluster", .epoch = epoch, .restored_at = epoch, .is_recovering = true};
    start_controller();
  }

  /// False if the controller died before anyone heard, which may be before or after the save.
  bool flush() {
    if (cluster_->needs_pass()) cluster_->run_pass(now());
    const bool dies = !is_healed_ && dice_.one_in(150);
    if (!dies || dice_.one_in(2)) archive_.save(cluster_->changes());
    if (dies) {
      start_controller();
      return false;
    }
    cluster_->on_saved();
    for (Dispatch& dispatch : cluster_->take_outbox()) {
      Node& node = nodes_[index_of(dispatch.node)];
      if (node.is_known_to_controller) node.down.push_back(std::move(dispatch.message));
    }
    return true;
  }

  void submit() {
    model::JobSpec job{.components = {{.nodes = dice_.one_in(3) ? dice_.up_to(std::min<std::size_t>(
                                                                      nodes_.size(), 4))
                                                                : 1,
                                       .cpus_per_task = dice_.up_to(kCpus)}},
                       .workdir = "/",
                       .requeue = !dice_.one_in(4)};
    if (dice_.one_in(2)) job.time_limit = dice_.up_to(9) * 1s;
    if (dice_.one_in(5)) {
      job.array = {1, 2, 3};
      job.array_limit = dice_.up_to(2);
    }
    if (!acknowledged_.empty() && dice_.one_in(4) && !restores_)
      job.dependencies = {
          {model::Dependency::Kind::kEnded, {acknowledged_[dice_.below(acknowledged_.size())]}}};
    const protocol::Submit call{std::to_string(acknowledged_.size()), job, {"script"}};
    JobId id{};
    do {
      id = cluster_->on(kAdmin, call, now()).value().id;
    } while (!flush());
    EXPECT_TRUE(acknowledged_.empty() || id > acknowledged_.back()) << "an id was used again";
    acknowledged_.push_back(id);
    expected_jobs_ += std::max<std::size_t>(job.array.size(), 1);
  }

  void disturb() {
    const std::size_t index =
        dice_.below(dice_.one_in(2) ? nodes_.size() : std::min<std::size_t>(nodes_.size(), 5));
    Node& node = nodes_[index];
    const Duration until = real_ + dice_.up_to(dice_.one_in(2) ? 25 : 5) * 1s;
    const std::uint32_t kind = dice_.below(meddles_ ? 14 : 11);
    if (kind < 5) network_.cut_at_random(nodes_.size() + 2, controller_, until, dice_);
    if (kind == 5 || kind == 6 || kind == 7) returns_[index] = until;
    if (kind == 5) node.agent = Node::Agent::kDead;
    if (kind == 6 && node.agent == Node::Agent::kRunning) node.agent = Node::Agent::kStopped;
    if (kind == 7) {
      excuse(node);
      node.lose_power(dice_);
    }
    if (kind == 8 && node.agent == Node::Agent::kRunning && !node.keepers.empty() &&
        !node.keepers.begin()->second.report.outcome) {
      excused_.insert(node.keepers.begin()->first);
      node.end(node.keepers.begin()->second, {.kind = protocol::Outcome::Kind::kVanished});
    }
    if (kind == 9 || kind == 10) {
      cluster_.reset();
      controller_returns_ = until;
      if (kind == 10) controller_ = 2 * nodes_.size() + 1 - controller_;
    }
    if (kind > 10 && cluster_ && !acknowledged_.empty()) {
      const model::JobNames names{{acknowledged_[dice_.below(acknowledged_.size())]}};
      static_cast<void>(kind == 11 ? cluster_->on(kAdmin, protocol::CancelJobs{names}, now())
                                   : cluster_->on(kAdmin, protocol::RequeueJobs{names}, now()));
    }
  }

  /// Its attempts may now be run again without breaking the promise to sound nodes.
  void excuse(const Node& node) {
    for (const auto& [id, keeper] : node.keepers) excused_.insert(id);
    excuse_unstarted(node);
  }

  void excuse_unstarted(const Node& node) {
    for (const auto& [id, job] : archive_.jobs) {
      if (holds_nodes(job.state) && held_position(job, node.name) &&
          !node.keepers.contains(attempt_id(job)))
        excused_.insert(attempt_id(job));
    }
  }

  bool is_in_touch_with_most(std::size_t index) const {
    const auto reaches = [&](std::size_t other) {
      return network_.joins(index, other) && nodes_[other].agent == Node::Agent::kRunning;
    };
    std::size_t count = network_.joins(index, controller_) && reaches(index) ? 1 : 0;
    for (std::size_t other = 0; other < nodes_.size(); ++other) count += reaches(other) ? 1 : 0;
    return 2 * count > nodes_.size() + 1;
  }

  void advance() {
    real_ += kStep;
    network_.heal_until(real_);
    if (!cluster_ && real_ >= controller_returns_) start_controller();
    for (; cluster_ && ticked_ + kStep <= now() - Instant{1h}; ticked_ += kStep)
      cluster_->on_tick(kStep, now());
    if (!cluster_) ticked_ = now() - Instant{1h};
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      Node& node = nodes_[i];
      if (node.agent == Node::Agent::kDead) node.is_linked = false;
      if (real_ >= returns_[i] && node.agent == Node::Agent::kDead) node.start_agent(dice_);
      if (real_ >= returns_[i]) node.agent = Node::Agent::kRunning;
      if (!is_in_touch_with_most(i)) excuse(node);
      if (node.agent != Node::Agent::kRunning || !node.lease) excuse_unstarted(node);
      for (auto& [id, keeper] : node.keepers) {
        if (keeper.is_alive) renew(i, keeper);
        if (!keeper.report.outcome) work(node, keeper);
      }
      connect(i);
      talk(i);
    }
    if (!cluster_) return;
    for (const auto& [id, job] : cluster_->state().live_jobs()) {
      if (!job.is_held()) continue;
      const bool has_script = cluster_->state().payload(job.name.id).has_value();
      static_cast<void>(has_script ? cluster_->on(kAdmin, protocol::ReleaseJobs{{{id}}}, now())
                                   : cluster_->on(kAdmin, protocol::CancelJobs{{{id}}}, now()));
    }
    flush();
  }

  void renew(std::size_t index, Node::Keeper& keeper) {
    const Duration clock = nodes_[index].clock(real_);
    const auto renewal = keeper.lease.begin_round(nodes_[index].name, clock);
    if (!renewal) return;
    for (const protocol::Witness& witness : keeper.lease.witnesses()) {
      const std::size_t other = index_of(witness.host);
      if (nodes_[other].agent != Node::Agent::kRunning || !network_.carries(index, other) ||
          dice_.one_in(10))
        continue;
      nodes_[other].witness.on(*renewal);
      if (network_.carries(other, index) && !dice_.one_in(10))
        keeper.lease.on_answer(renewal->round, witness.host, clock);
    }
    if (keeper.lease.holds(clock)) ++renewals;
  }

  void connect(std::size_t index) {
    Node& node = nodes_[index];
    const bool is_running = node.agent == Node::Agent::kRunning;
    if (is_running && (node.quiet_for += kStep) > config_.lost_after) node.is_linked = false;
    const bool is_seen_closed = !node.is_linked && network_.carries(index, controller_);
    if (cluster_ && node.is_known_to_controller &&
        ((node.unheard_for += kStep) > config_.lost_after || is_seen_closed)) {
      node.is_known_to_controller = false;
      node.up.clear();
      cluster_->on_disconnected(node.name, node.unheard_for, now());
    }
    if (!cluster_ || !is_running || node.is_linked || !network_.joins(index, controller_) ||
        dice_.one_in(3))
      return;
    const protocol::Hello hello = node.hello(real_);
    ASSERT_TRUE(cluster_->admit(hello));
    node.is_linked = node.is_known_to_controller = true;
    node.quiet_for = node.unheard_for = 0ms;
    node.terms = 0;
    node.up = {hello};
    node.down.clear();
  }

  /// What was sent before a connection was given up can still arrive, however late.
  void talk(std::size_t index) {
    Node& node = nodes_[index];
    const bool is_heard = cluster_ && node.is_known_to_controller;
    if (is_heard && real_ % 1s == 0ms) node.down.emplace_back(protocol::Ping{});
    if (node.agent != Node::Agent::kRunning) return;
    for (; is_heard && network_.carries(index, controller_) && !node.up.empty() && !dice_.one_in(8);
         node.up.pop_front()) {
      node.unheard_for = 0ms;
      cluster_->on_message(node.name, node.up.front(), now());
    }
    for (; node.is_linked && network_.carries(controller_, index) && !node.down.empty() &&
           !dice_.one_in(8);
         node.down.pop_front()) {
      node.quiet_for = 0ms;
      node.obey(node.down.front(), real_, dice_);
    }
  }

  void work(Node& node, Node::Keeper& keeper) {
    const AttemptId id = keeper.start.id;
    const bool is_first = keeper.start.position == 0;
    if (node.is_frozen(keeper, real_)) {
      ++freezes;
      if (node.queue.epoch < archive_.cluster.restored_at) excused_.insert(id);
      if (keeper.is_stopping) node.stop(keeper);
      return;
    }
    if (keeper.report.is_ready && launched_.contains(id)) {
      EXPECT_EQ(latest_[id.job], id.attempt)
          << "an attempt of job " << number(id.job) << " ran after a later one";
    }
    if (keeper.is_stopping) {
      if (!keeper.report.is_ready || dice_.one_in(3)) node.stop(keeper);
    } else if (!keeper.report.is_ready && !is_healed_ && dice_.one_in(25)) {
      node.end(keeper, {.kind = protocol::Outcome::Kind::kNodeBroken});
    } else if (!keeper.report.is_ready) {
      if (is_first) check_start(node, keeper.start);
      keeper.report.is_ready = true;
      node.tell(keeper.report);
    } else if (is_first && --keeper.work_left == 0) {
      finished_.insert(id);
      node.end(keeper, {.status = ExitStatus{true_exit_code(id.job)}});
    }
  }

  void check_start(const Node& node, const protocol::StartAttempt& start) {
    const JobId id = start.id.job;
    EXPECT_TRUE(restores_ || archive_.jobs.contains(id)) << "a job ran before it was saved";
    if (starts_[id]++ != 0) {
      ++reruns;
      const AttemptId before{id, latest_[id]};
      // Nobody remembers an attempt that the backup lacks, and that never reached its node's disk.
      const bool is_forgotten = restores_ && std::ranges::any_of(nodes_, [&](const Node& any) {
                                  return any.unrecorded.contains(id);
                                });
      const bool may_rerun = start.spec.requeue || is_forgotten;
      EXPECT_TRUE(start.id > before || is_forgotten)
          << "an attempt ran twice, or after a later one";
      // After a restore, the other nodes of a job that has failed seem to have dropped it.
      const bool seems_a_victim =
          restores_ && start.allocation.size() > 1 && true_exit_code(id) != 0;
      EXPECT_TRUE(meddles_ || (may_rerun && (excused_.contains(before) || seems_a_victim)))
          << "job " << number(id) << " was restarted though its nodes were sound and in touch";
    }
    launched_.insert(start.id);
    latest_[id] = start.id.attempt;
    if (meddles_ || restores_) return;

    std::uint64_t cpus = 0;
    for (const auto& [other, keeper] : node.keepers) {
      if (!keeper.report.outcome)
        cpus += keeper.start.allocation[keeper.start.position].resources.cpus;
    }
    EXPECT_LE(cpus, kCpus) << node.name << " was given more than it has";
    std::uint32_t siblings = 0;
    for (const Node& any : nodes_) {
      for (const auto& [other, keeper] : any.keepers) {
        if (!keeper.is_running() || keeper.start.position != 0 || any.is_frozen(keeper, real_))
          continue;
        if (keeper.start.name.id == start.name.id) ++siblings;
        for (const model::Dependency& dependency : start.spec.dependencies)
          EXPECT_NE(keeper.start.name.id, dependency.job.id)
              << "a job ran beside one that it waits for";
      }
    }
    EXPECT_LT(siblings, start.spec.array_limit.value_or(1));
  }

  bool is_finished() const {
    return cluster_ && cluster_->state().count() == 0 && network_.is_whole() &&
           std::ranges::all_of(nodes_, [](const Node& node) { return node.keepers.empty(); });
  }

  std::string what_waits() const {
    std::string text;
    const auto page = cluster_->on(kAdmin, protocol::ListJobs{}, now());
    for (const protocol::JobView& view : page.value().jobs)
      text += fmt::format("job {} on {}: {}\n", number(view.job.id),
                          join(nodes_of(view.job.attempt()), ","), view.reason);
    for (const Node& node : nodes_) {
      for (const auto& [id, keeper] : node.keepers)
        text += fmt::format("{} holds {}.{}\n", node.name, number(id.job), number(id.attempt));
    }
    if (restores_) text += "after a restore";
    return text;
  }

  void check_the_end() {
    ASSERT_TRUE(is_finished()) << what_waits();
    if (!restores_) {
      EXPECT_EQ(archive_.jobs.size(), expected_jobs_) << "a job was lost, or a retry made a second";
    }
    for (const auto& [id, job] : archive_.jobs) {
      SCOPED_TRACE(testing::Message() << "job " << number(id));
      const bool has_finished = finished_.contains({id, job.last_attempt});
      EXPECT_TRUE(job.state != JobState::kCompleted || has_finished) << "it succeeded unfinished";
      EXPECT_TRUE(job.state != JobState::kCancelled || meddles_ || restores_);
      if (job.state == JobState::kCancelled) continue;
      if (observed_verdict(job).cause == model::Cause::kNodeFailure) {
        EXPECT_FALSE(job.spec().requeue);
        EXPECT_TRUE(excused_.contains({id, job.last_attempt}) || restores_)
            << "it failed on sound nodes";
        EXPECT_FALSE(has_finished && true_exit_code(id) == 0) << "its success was not recorded";
        continue;
      }
      EXPECT_EQ(job.attempt().status.value_or(ExitStatus{-1}).shell_code(), true_exit_code(id));
      EXPECT_EQ(job.state, true_exit_code(id) == 0 ? JobState::kCompleted : JobState::kFailed);
    }
  }

  Dice dice_;
  bool meddles_ = false;  ///< Jobs are cancelled and requeued by hand.
  bool restores_ = false;
  bool is_healed_ = false;
  Duration real_{};
  Duration ticked_{};
  std::int64_t controllers_thousandths_ = 980 + dice_.below(41);
  config::Config config_;
  MemoryArchive archive_;
  std::optional<MemoryArchive> backup_;
  std::optional<Cluster> cluster_;
  std::vector<Node> nodes_;
  Network network_;
  std::size_t controller_;
  Duration controller_returns_{};
  std::map<std::size_t, Duration> returns_;

  std::vector<JobId> acknowledged_;
  std::size_t expected_jobs_ = 0;
  std::map<JobId, std::uint32_t> starts_;
  std::map<JobId, model::AttemptNumber> latest_;
  std::set<AttemptId> launched_;
  std::set<AttemptId> finished_;
  std::set<AttemptId> excused_;
};

TEST(Simulation, RunsOneAttemptAtATimeAndLosesNothing) {
  constexpr std::array<std::size_t, 4> kSizes{1, 2, 3, 50};
  const char* asked = std::getenv("MUSTER_SCHEDULES");
  const unsigned schedules = parse_integer<unsigned>(asked != nullptr ? asked : "").value_or(120);
  std::size_t reruns = 0;
  std::size_t freezes = 0;
  std::size_t renewals = 0;
  for (unsigned seed = 0; seed < schedules && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Simulation simulation(seed, kSizes[seed % kSizes.size()]);
    simulation.run();
    reruns += simulation.reruns;
    freezes += simulation.freezes;
    renewals += simulation.renewals;
  }
  EXPECT_GT(std::min({reruns, freezes, renewals}), schedules / 10)
      << "the faults have stopped biting";
}

TEST(Simulation, ReplacesADeadNodeOnTimeWhereAnotherCanVouch) {
  for (const std::size_t size : {2U, 3U, 4U, 50U}) {
    const auto wait = Simulation(1, size).time_to_replace_a_node();
    EXPECT_GT(wait, 6s) << size;
    EXPECT_LT(wait.value_or(1h), 12s) << size;
  }
}

}  // namespace
}  // namespace muster::controller::simulation

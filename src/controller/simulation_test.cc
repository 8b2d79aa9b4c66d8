// The real Cluster, against model nodes, a network and a disk that fail at random. A seed replays a
// schedule. MUSTER_SCHEDULES says how many to run.
#include <gmock/gmock.h>

#include <cstdlib>
#include <deque>
#include <random>

#include "controller/cluster.h"
#include "controller/replay/memory_archive.h"

namespace muster::controller {
namespace {

using model::JobState;

constexpr std::uint32_t kCpus = 2;
constexpr Duration kTick = 1s;
const Caller kAdmin{UserId{0}, true};

int true_exit_code(JobId id) { return number(id) % 5 == 0 ? 3 : 0; }

/// What an agent and its keepers do, as the protocol has it.
struct Node {
  struct LocalAttempt {
    protocol::StartAttempt start;
    protocol::Report report;
    int work_left = 0;
    bool is_stopping = false;
    bool runs_script() const { return start.position == 0 && report.is_ready && !report.outcome; }
  };

  std::string name;
  int boot = 0;
  std::map<protocol::AttemptId, LocalAttempt> attempts;
  bool is_cut = false;
  bool is_linked = false;
  std::deque<protocol::FromAgent> up;
  std::deque<protocol::ToAgent> down;
};

class Simulation {
 public:
  /// A gentle one has only the faults that must never cost a job its attempt: daemons that are
  /// killed, links that are cut, and nodes that fail a start.
  explicit Simulation(unsigned seed)
      : random_(seed + 1), is_gentle_(seed % 2 == 0), has_grace_(seed % 4 == 3) {
    config_.lost_after = 3s;
    config_.requeue_after = has_grace_ ? std::optional(3s) : std::nullopt;
    config_.max_requeues = 1000;
    for (const char* name : {"n1", "n2", "n3"}) {
      config_.nodes.push_back({name});
      nodes_.push_back({name});
    }
    restart_controller();
  }

  void run() {
    for (int step = 0; step < 60; ++step) {
      if (one_in(5)) submit();
      if (one_in(3)) disturb();
      advance();
    }
    is_healed_ = true;
    for (int step = 0; step < 400 && !is_finished(); ++step) advance();
    check_the_end();
  }

  std::size_t reruns() const {
    return static_cast<std::size_t>(
        std::ranges::count_if(starts_, [](auto entry) { return entry.second > 1; }));
  }

 private:
  bool one_in(unsigned n) { return random_() % n == 0; }
  std::uint32_t up_to(std::uint32_t most) {
    return 1 + static_cast<std::uint32_t>(random_() % most);
  }

  void restart_controller() {
    cluster_.emplace(config_, archive_, archive_.load(), now_);
    for (Node& node : nodes_) unlink(node, 0ms);
  }

  void unlink(Node& node, Duration quiet_for) {
    node.is_linked = false;
    node.up.clear();
    node.down.clear();
    cluster_->on_disconnected(node.name, quiet_for, now_);
  }

  /// False if the controller died before anyone heard, which may be before or after the save.
  bool flush() {
    if (cluster_->needs_pass()) cluster_->run_pass(now_);
    const bool dies = !is_healed_ && one_in(25);
    if (!dies || one_in(2)) archive_.save(cluster_->changes());
    if (dies) {
      restart_controller();
      return false;
    }
    cluster_->on_saved();
    for (Dispatch& dispatch : cluster_->take_outbox()) {
      Node& node = *std::ranges::find(nodes_, dispatch.node, &Node::name);
      if (node.is_linked) node.down.push_back(std::move(dispatch.message));
    }
    return true;
  }

  void submit() {
    model::JobSpec job{
        .components = {{.nodes = one_in(3) ? up_to(3) : 1, .cpus_per_task = up_to(kCpus)}},
        .workdir = "/",
        .requeue = !one_in(4)};
    if (one_in(2)) job.time_limit = up_to(9) * 1s;
    if (one_in(5)) {
      job.array = {1, 2, 3};
      job.array_limit = up_to(2);
    }
    if (!acknowledged_.empty() && one_in(4)) {
      job.dependencies = {
          {model::Dependency::Kind::kEnded, {acknowledged_[random_() % acknowledged_.size()]}}};
    }
    const protocol::Submit call{std::to_string(acknowledged_.size()), job, {"script"}};
    JobId id{};
    do {
      id = cluster_->on(kAdmin, call, now_).value().id;
    } while (!flush());
    acknowledged_.push_back(id);
    expected_jobs_ += std::max<std::size_t>(job.array.size(), 1);
  }

  void disturb() {
    Node& node = nodes_[random_() % nodes_.size()];
    const std::uint32_t kind = up_to(is_gentle_ ? 3 : 7);
    if (kind == 1) unlink(node, 0ms);
    if (kind == 2 || kind == 3) node.is_cut = !node.is_cut;
    if (kind == 4) {
      ++node.boot;
      std::erase_if(node.attempts,
                    [&](const auto&) { return one_in(2); });  // Never reached the disk.
      for (auto& [id, attempt] : node.attempts) {
        if (!attempt.report.outcome)
          attempt.report.outcome = {.kind = protocol::Outcome::Kind::kVanished};
      }
      unlink(node, 0ms);
    }
    if (kind == 5 && !node.attempts.empty() && !node.attempts.begin()->second.report.outcome) {
      end(node, node.attempts.begin()->second, {.kind = protocol::Outcome::Kind::kVanished});
    }
    if (kind >= 6 && !acknowledged_.empty()) {
      const model::JobNames names{{acknowledged_[random_() % acknowledged_.size()]}};
      is_meddled_with_ = true;
      static_cast<void>(kind == 6 ? cluster_->on(kAdmin, protocol::CancelJobs{names}, now_)
                                  : cluster_->on(kAdmin, protocol::RequeueJobs{names}, now_));
    }
  }

  void advance() {
    now_ = now_ + kTick;
    cluster_->on_tick(kTick, now_);
    for (Node& node : nodes_) {
      node.is_cut = node.is_cut && !is_healed_;
      work(node);
      if (node.is_cut && node.is_linked && one_in(3)) unlink(node, config_.lost_after);
      if (!node.is_cut) talk(node);
    }
    for (const auto& [id, job] : cluster_->state().live_jobs()) {
      if (job.is_held())
        static_cast<void>(cluster_->on(kAdmin, protocol::ReleaseJobs{{{id}}}, now_));
    }
    flush();
  }

  void talk(Node& node) {
    if (!std::exchange(node.is_linked, true)) {
      protocol::Hello hello{std::to_string(node.boot), {kCpus, 100, 0}};
      for (const auto& [id, attempt] : node.attempts) hello.attempts.push_back(attempt.report);
      node.up.emplace_back(std::move(hello));
    }
    for (; !node.up.empty() && !one_in(5); node.up.pop_front()) {
      if (const auto* hello = std::get_if<protocol::Hello>(&node.up.front()))
        cluster_->on_hello(node.name, *hello, now_);
      if (const auto* report = std::get_if<protocol::Report>(&node.up.front()))
        cluster_->on_report(node.name, *report, now_);
    }
    for (; !node.down.empty() && !one_in(5); node.down.pop_front()) obey(node, node.down.front());
  }

  void obey(Node& node, const protocol::ToAgent& message) {
    if (const auto* start = std::get_if<protocol::StartAttempt>(&message);
        start != nullptr && !node.attempts.contains(start->id)) {
      node.attempts[start->id] = {*start, {start->id}, static_cast<int>(up_to(6))};
      std::uint64_t cpus = 0;
      for (const auto& [id, attempt] : node.attempts)
        cpus += attempt.report.outcome
                    ? 0
                    : attempt.start.allocation[attempt.start.position].resources.cpus;
      EXPECT_LE(cpus, kCpus) << node.name << " was given more than it has";
    }
    if (const auto* stop = std::get_if<protocol::StopAttempt>(&message)) {
      if (node.attempts.contains(stop->id)) {
        node.attempts.at(stop->id).is_stopping = true;
      } else {
        node.up.emplace_back(
            protocol::Report{stop->id, false, protocol::Outcome{.was_stopped = true}});
      }
    }
    if (const auto* forget = std::get_if<protocol::Forget>(&message)) {
      std::erase_if(node.attempts, [&](const auto& entry) {
        return entry.first == forget->id && entry.second.report.outcome;
      });
    }
  }

  void work(Node& node) {
    for (auto& [id, attempt] : node.attempts) {
      if (attempt.report.outcome) continue;
      if (attempt.is_stopping) {
        end(node, attempt,
            {.status =
                 attempt.runs_script() ? std::optional(ExitStatus{.signal = 15}) : std::nullopt,
             .was_stopped = true});
      } else if (!attempt.report.is_ready && !is_healed_ && one_in(15)) {
        end(node, attempt, {.kind = protocol::Outcome::Kind::kNodeBroken});
      } else if (!attempt.report.is_ready) {
        if (attempt.start.position == 0) check_start(attempt.start);
        attempt.report.is_ready = true;
        if (node.is_linked) node.up.emplace_back(attempt.report);
      } else if (attempt.runs_script() && --attempt.work_left == 0) {
        end(node, attempt, {.status = ExitStatus{true_exit_code(id.job)}});
      }
    }
  }

  static void end(Node& node, Node::LocalAttempt& attempt, protocol::Outcome outcome) {
    attempt.report.outcome = std::move(outcome);
    if (node.is_linked) node.up.emplace_back(attempt.report);
  }

  void check_start(const protocol::StartAttempt& start) {
    const JobId id = start.id.job;
    ASSERT_TRUE(archive_.jobs.contains(id)) << "a job ran before it was saved";
    EXPECT_TRUE(launched_.insert(start.id).second) << "an attempt ran twice";
    ++starts_[id];
    if (has_grace_ || is_meddled_with_) return;  // Then a stale attempt may rightly still run.

    std::uint32_t siblings = 0;
    for (const Node& node : nodes_) {
      for (const auto& [other, attempt] : node.attempts) {
        if (!attempt.runs_script()) continue;
        EXPECT_NE(other.job, id) << "two attempts ran at once";
        if (attempt.start.name.id == start.name.id) ++siblings;
        for (const model::Dependency& dependency : start.spec.dependencies) {
          EXPECT_NE(attempt.start.name.id, dependency.job.id)
              << "a job ran beside one that it waits for";
        }
      }
    }
    EXPECT_LT(siblings, start.spec.array_limit.value_or(1));
  }

  bool is_finished() const {
    return cluster_->state().count() == 0 &&
           std::ranges::all_of(nodes_, [](const Node& node) { return node.attempts.empty(); });
  }

  void check_the_end() {
    EXPECT_TRUE(is_finished());
    EXPECT_EQ(archive_.jobs.size(), expected_jobs_) << "a job was lost, or a retry made a second";
    for (const JobId id : acknowledged_) EXPECT_TRUE(cluster_->state().resolve({id}));
    for (const auto& [id, job] : archive_.jobs) {
      SCOPED_TRACE(number(id));
      EXPECT_LE(starts_[id], 1 + job.restarts) << "it ran again without being requeued";
      const bool was_lost = observed_verdict(job).cause == model::Cause::kNodeFailure;
      EXPECT_FALSE(was_lost && (job.spec().requeue || is_gentle_));
      EXPECT_TRUE(job.state != JobState::kCancelled || is_meddled_with_);
      if (job.state == JobState::kCancelled || was_lost) continue;
      EXPECT_EQ(job.attempt().status.value_or(ExitStatus{-1}).shell_code(), true_exit_code(id));
      EXPECT_EQ(job.state, true_exit_code(id) == 0 ? JobState::kCompleted : JobState::kFailed);
      // A failure while one of its nodes was down is put down to that, and it rightly runs again.
      if (is_gentle_ && (job.attempt().allocation.size() == 1 || true_exit_code(id) == 0)) {
        EXPECT_EQ(starts_[id], 1U);
      }
    }
  }

  std::minstd_rand random_;
  bool is_gentle_;
  bool has_grace_;
  bool is_healed_ = false;
  bool is_meddled_with_ = false;
  Instant now_{1h};
  config::Config config_;
  MemoryArchive archive_;
  std::optional<Cluster> cluster_;
  std::vector<Node> nodes_;

  std::vector<JobId> acknowledged_;
  std::size_t expected_jobs_ = 0;
  std::set<protocol::AttemptId> launched_;
  std::map<JobId, std::uint32_t> starts_;
};

TEST(Simulation, LosesNoJobAndRunsNoneTwice) {
  const char* asked = std::getenv("MUSTER_SCHEDULES");
  const unsigned schedules = parse_integer<unsigned>(asked != nullptr ? asked : "").value_or(200);
  std::size_t reruns = 0;
  for (unsigned seed = 0; seed < schedules && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Simulation simulation(seed);
    simulation.run();
    reruns += simulation.reruns();
  }
  EXPECT_GT(reruns, schedules / 10) << "the faults have stopped biting";
}

}  // namespace
}  // namespace muster::controller

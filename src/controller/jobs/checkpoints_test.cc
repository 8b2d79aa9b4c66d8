#include "controller/cluster_fixture.h"

namespace muster::controller {
namespace {

using model::JobState;
using testing::HasSubstr;

class CheckpointTest : public ClusterTest {
 protected:
  CheckpointTest() {
    config::Config config = cluster_.config();
    config.power.command = {"switch"};
    EXPECT_TRUE(cluster_.reconfigure(config, now_));
    announce("n1", "zen");
    announce("n2", "skylake");
    announce("n3", "zen");
  }

  void announce(const std::string& node, const std::string& instruction_set) {
    protocol::Hello hello{.boot = "first", .hardware = {2, 1000, 0}};
    hello.instruction_set = instruction_set;
    if (instruction_set.empty()) std::erase(hello.capabilities, protocol::kCheckpointCapability);
    cluster_.on_hello(node, hello, now_);
  }

  /// The messages of one kind that the nodes are sent next.
  template <class Message>
  std::vector<Message> sent() {
    while (cluster_.needs_pass()) cluster_.run_pass(now_);
    std::vector<Message> found;
    for (const Dispatch& dispatch : cluster_.take_outbox()) {
      if (const auto* one = std::get_if<Message>(&dispatch.message)) found.push_back(*one);
    }
    settle();
    return found;
  }

  void end(JobId id, const protocol::Outcome& outcome) {
    cluster_.on_report(node_of(id), {{id, job(id).last_attempt}, true, outcome}, now_);
  }
  std::string node_of(JobId id) const { return job(id).attempt().allocation.at(0).node; }

  JobId start(model::JobSpec spec = {}) {
    spec.checkpoint.emplace();
    const JobId id = submit(spec);
    started_ = sent<protocol::StartAttempt>().at(0);
    return id;
  }

  protocol::StartAttempt started_;
};

TEST_F(CheckpointTest, AJobGoesOnlyWhereCriuWorks) {
  for (const char* node : {"n1", "n2"}) announce(node, "");
  EXPECT_EQ(node_of(start()), "n3");
  const auto refused = try_submit(
      {.components = {{.excluded_nodes = {"n3"}}}, .checkpoint = model::CheckpointRequest{}});
  EXPECT_THAT(refused.error().text(), HasSubstr("offers checkpoints"));
}

TEST_F(CheckpointTest, ARebootMovesAJobToACpuOfItsKindAndAFailureLeavesItRunning) {
  const JobId id = start();
  ASSERT_EQ(node_of(id), "n1");
  ASSERT_TRUE(call(kRoot, protocol::RebootNodes{.nodes = {"n1"}, .drains = true}));
  for (const auto& [pause, asked] : {std::pair(1s, 1U), {1s, 0U}, {300s, 1U}}) {
    cluster_.on_tick(pause, now_ = now_ + pause);
    EXPECT_EQ(sent<protocol::Vacate>().size(), asked);
    cluster_.on_message("n1", protocol::CheckpointNews{started_.id, "the disk is full"}, now_);
  }
  EXPECT_EQ(job(id).state, JobState::kRunning);
  end(id, {.was_saved = true});
  EXPECT_EQ(sent<protocol::StartAttempt>().at(0).checkpoint_name, started_.checkpoint_name);
  EXPECT_EQ(node_of(id), "n3");
  EXPECT_EQ(job(id).node_losses, 0U);
}

TEST_F(CheckpointTest, AJobIsSavedOnlyIfItWillRunAgain) {
  const JobId id = start({.time_limit = 1h, .continuations = 1});
  EXPECT_EQ(*started_.spec.time_limit + started_.settings.time_to_save, 1h);
  EXPECT_GT(started_.settings.time_to_save, 0s);
  end(id, {.ran_out_of_time = true, .was_saved = true});
  const auto last = sent<protocol::StartAttempt>().at(0);
  EXPECT_EQ(last.spec.time_limit, 1h);
  EXPECT_EQ(last.settings.time_to_save, 0s);

  ASSERT_TRUE(call(kAda, protocol::RequeueJobs{{{id}}}));
  EXPECT_GT(sent<protocol::StopAttempt>().at(0).time_to_save, 0s);
  end(id, {.was_stopped = true, .was_saved = true});
  EXPECT_TRUE(sent<protocol::DropCheckpoint>().empty());
  ASSERT_TRUE(call(kAda, protocol::RequeueJobs{{{id}}}));
  settle();
  ASSERT_TRUE(call(kAda, protocol::CancelJobs{{{id}}}));
  EXPECT_EQ(sent<protocol::StopAttempt>().at(0).time_to_save, 0s);
  end(id, {.status = ExitStatus{}, .was_stopped = true});
  EXPECT_THAT(sent<protocol::DropCheckpoint>().at(0).folder, HasSubstr(started_.checkpoint_name));
}

TEST_F(CheckpointTest, AJobThatCannotBeRestoredIsHeldAndKeepsItsImage) {
  const JobId id = start();
  end(id, {.was_saved = true});
  for (settle(); job(id).state == JobState::kRunning;) {
    end(id, {.kind = protocol::Outcome::Kind::kNodeUnsuited, .problem = "a file has gone"});
    EXPECT_TRUE(sent<protocol::DropCheckpoint>().empty());
  }
  EXPECT_EQ(job(id).hold, model::Hold::kFailedStart);
  ASSERT_TRUE(call(kAda, protocol::CancelJobs{{{id}}}));
  EXPECT_EQ(sent<protocol::DropCheckpoint>().size(), 1U);
}

}  // namespace
}  // namespace muster::controller

#include "model/state_machine.h"

#include <gmock/gmock.h>

#include <map>
#include <random>
#include <set>

namespace muster::model {
namespace {

using enum JobState;

/// The arrows of the diagram in state_machine.cc.
const std::map<JobState, std::set<JobState>> kArrows{
    {kPending, {kPreparing, kCancelled}},
    {kPreparing, {kRunning, kEnding}},
    {kRunning, {kSuspended, kEnding}},
    {kSuspended, {kRunning, kEnding}},
    {kEnding, {kPending, kCompleted, kFailed, kCancelled}},
    {kCompleted, {kPending}},
    {kFailed, {kPending}},
    {kCancelled, {kPending}}};

event::Any any_event(std::minstd_rand& random, const Job& job, Instant now) {
  const auto one_of = [&]<class T>(std::initializer_list<T> all) {
    return all.begin()[random() % all.size()];
  };
  const std::string node = one_of({"a", "b", "stranger"});
  const Actor by = one_of({Actor::kOwner, Actor::kAdmin});
  return one_of.operator()<event::Any>(
      {event::Changed{
           by, {SpecChange::Part::kName}, job.revision.changed_by(SpecChange::of({.name = node}))},
       event::Held{by},
       event::Released{by},
       event::Forced{by},
       event::Queued{},
       event::Blocked{},
       event::DependencyFailed{},
       event::DeadlineMissed{},
       event::Allocated{{{"a"}, {"b"}}},
       event::Allocated{{{"b"}}},
       event::Launched{},
       event::Launched{},
       event::StartFailed{node, StopReason::kNodeBroken},
       event::StepReported{},
       event::StepReported{{.ended = Instant{}}},
       event::Paced{one_of({Pace::kFull, Pace::kHalf, Pace::kFrozen})},
       event::PreemptionWarned{now},
       event::Preempted{},
       event::ScriptEnded{{one_of({0, 1})}, one_of({true, false})},
       event::AllocationEnded{},
       event::OutOfMemory{node},
       event::NodeBlamed{node},
       event::NodeLost{node, "gone", now + -1h},
       event::NodeReleased{"a"},
       event::NodeReleased{"b"},
       event::UsageReported{{1s}},
       event::CancelRequested{by},
       event::RequeueRequested{by},
       event::Requeued{job.attempt().stop},
       event::HeldAfterFailedStarts{},
       event::Ended{one_of({kCompleted, kFailed, kCancelled, kRunning})}});
}

void check_attempts(const Job& before, const Job& after) {
  ASSERT_GE(after.attempts.size(), before.attempts.size());
  for (std::size_t i = 0; i < after.attempts.size(); ++i) {
    const Attempt& attempt = after.attempts[i];
    EXPECT_EQ(number(attempt.number), i + 1);
    if (i < before.attempts.size() && before.attempts[i].was_requeued) {
      EXPECT_EQ(attempt, before.attempts[i]) << "an earlier attempt was rewritten";
    }
    if (&attempt == &after.attempt() && holds_nodes(after.state)) continue;
    EXPECT_GE(attempt.ended, attempt.started);
    EXPECT_TRUE(std::ranges::all_of(attempt.allocation, &NodeAllocation::is_released));
  }
}

TEST(StateMachine, AnyEventsKeepToTheDiagramAndRewriteNoPast) {
  const auto spec = std::make_shared<const JobSpec>(JobSpec{.name = "first", .time_limit = 1h});
  std::map<JobState, std::set<JobState>> taken;
  for (unsigned seed = 1; seed <= 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::minstd_rand random(seed);
    Instant now{100h};
    Job job;
    ASSERT_TRUE(apply(job, {now, event::Submitted{.spec = spec}}));
    for (int step = 0; step < 400; ++step) {
      const Job before = job;
      now = now + 1s;
      if (!apply(job, {now, any_event(random, job, now)})) {
        EXPECT_EQ(std::tie(job.state, job.hold, job.attempts, job.event_count),
                  std::tie(before.state, before.hold, before.attempts, before.event_count));
      }
      if (job.state != before.state) taken[before.state].insert(job.state);
      EXPECT_EQ(job.revision.submitted, spec);
      EXPECT_TRUE(job.spec() == before.spec() || before.state == kPending);
      EXPECT_EQ(job.ended.has_value(), is_over(job.state));
      check_attempts(before, job);
    }
  }
  EXPECT_EQ(taken, kArrows);
}

}  // namespace
}  // namespace muster::model

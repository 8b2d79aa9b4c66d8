#include "agent/keeper/lifecycle.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <csignal>

#include "base/overloaded.h"

namespace muster::agent {
namespace {

using Kind = Lifecycle::Kind;
const Lifecycle::Role kFirstNode{{JobId{7}}, true, true, true, 30s};
const Lifecycle::Role kSaved{{JobId{7}}, true, true, true, 30s, model::CheckpointRequest{}, 60s};

std::string text_of(const Lifecycle::Effects& effects) {
  const Overloaded name{
      [](Lifecycle::StartScript) -> std::string { return "start"; },
      [](Lifecycle::StartClock) -> std::string { return "clock"; },
      [](Lifecycle::AwaitLeftovers) -> std::string { return "leftovers"; },
      [](Lifecycle::EndProcesses end) {
        return fmt::format("{} {}", end.is_repeated ? "hasten" : "end", end.grace / 1s);
      },
      [](Lifecycle::KeepPace keep) { return std::string(label(keep.pace)); },
      [](Lifecycle::Close) -> std::string { return "close"; },
      [](Lifecycle::SendReport) -> std::string { return "report"; },
      [](Lifecycle::Save save) -> std::string { return save.is_final ? "save finally" : "save"; },
      [](Lifecycle::AwaitSave await) { return fmt::format("await {}", await.pause / 1s); },
      [](Lifecycle::LimitSave limit) { return fmt::format("limit {}", limit.limit / 1s); },
      [](const protocol::CheckpointNews& news) { return "news " + news.problem; },
      [](const protocol::Thawed& thawed) { return fmt::format("thawed {}", thawed.after / 1s); }};
  Strings names;
  for (const Lifecycle::Effect& effect : effects) names.push_back(std::visit(name, effect));
  return join(names, ", ");
}

Lifecycle running(const Lifecycle::Role& role = kFirstNode) {
  Lifecycle life(role);
  EXPECT_EQ(text_of(life.on_lease(true, 0s)), "");
  EXPECT_EQ(text_of(life.on_prepared()), "start");
  EXPECT_EQ(text_of(life.on_started()), "clock, full, report");
  return life;
}

protocol::Outcome closed(Lifecycle& life) {
  life.on_empty();
  EXPECT_EQ(text_of(life.on_closed()), "report");
  return life.report().value().outcome.value();
}

TEST(Lifecycle, AScriptThatEndsByItselfGivesAResult) {
  Lifecycle life = running();
  EXPECT_FALSE(life.report());
  EXPECT_EQ(text_of(life.on_script_exit({3}, {1h})), "leftovers");
  EXPECT_EQ(text_of(life.on_leftovers_over("")), "end 2");
  EXPECT_EQ(text_of(life.on(protocol::StopAttempt{})), "hasten 30");
  EXPECT_TRUE(closed(life).is_result());
}

TEST(Lifecycle, WaitsForALeaseAndNeverStartsWhatIsUnwanted) {
  Lifecycle life(kFirstNode);
  EXPECT_EQ(text_of(life.on_prepared()), "report");
  EXPECT_TRUE(life.report().value().is_fenced);
  EXPECT_EQ(text_of(life.on(protocol::StopAttempt{})), "close");
  EXPECT_EQ(text_of(life.on_lease(true, 1s)), "");
  EXPECT_TRUE(closed(life).was_stopped);
}

TEST(Lifecycle, FreezesWithoutALeaseAndThenKillsWithoutGrace) {
  Lifecycle life = running();
  EXPECT_EQ(text_of(life.on_lease(false, 10s)), "frozen, report");
  EXPECT_EQ(text_of(life.on_lease(true, 25s)), "full, thawed 15, report");
  EXPECT_EQ(text_of(life.on_lease(false, 30s)), "frozen, report");
  EXPECT_EQ(text_of(life.on(protocol::SetPace{.is_last = true})), "frozen");
  EXPECT_EQ(text_of(life.on(protocol::StopAttempt{})), "end 0");
}

TEST(Lifecycle, KeepsTheSlowerOfTwoPacesUntilTheJobIsEnding) {
  Lifecycle life = running();
  EXPECT_EQ(text_of(life.on({.pace = model::Pace::kStalled, .is_from_agent = true})), "stalled");
  EXPECT_EQ(text_of(life.on(protocol::SetPace{.pace = model::Pace::kHalf})), "stalled");
  EXPECT_EQ(text_of(life.on(protocol::SetPace{.is_last = true})), "full");
}

TEST(Lifecycle, AShutdownSignalsOnceAndMakesNoResultOfTheExitThatFollows) {
  Lifecycle life = running();
  EXPECT_EQ(text_of(life.on_shutdown()), "end 30");
  EXPECT_EQ(text_of(life.on_shutdown()), "hasten 30");
  EXPECT_EQ(text_of(life.on_script_exit({0}, {1h})), "");
  EXPECT_EQ(closed(life).kind, Kind::kVanished);
}

TEST(Lifecycle, AShutdownLeavesASuccessStandingOnlyOnceItsBackgroundWorkIsDone) {
  for (const bool is_done : {true, false}) {
    Lifecycle life = running();
    static_cast<void>(life.on_script_exit({0}, {1h}));
    if (is_done) static_cast<void>(life.on_leftovers_over(""));
    static_cast<void>(life.on_shutdown());
    EXPECT_EQ(closed(life).is_result(), is_done);
  }
}

TEST(Lifecycle, ALaunchIsNotBelievedOnceTheJobIsStoppedButTheKeepersOwnFindingIs) {
  Lifecycle life = running();
  static_cast<void>(life.on(protocol::StopAttempt{}));
  EXPECT_EQ(text_of(life.on_launch_failed({{.summary = "launch"}})), "");
  EXPECT_EQ(text_of(life.on_node_failed({{.summary = "memory"}})), "");
  EXPECT_EQ(closed(life).failure.value().verdict.summary, "memory");
}

TEST(Lifecycle, ABrokenNodeIsNamedForDrainingAndAnOrphanIsKilledAtOnce) {
  Lifecycle life(kFirstNode);
  EXPECT_EQ(text_of(life.on_refused(Kind::kNodeBroken, "the prolog failed")), "close");
  EXPECT_EQ(closed(life).node_fault, "the prolog failed (job 7)");
  Lifecycle orphan(kFirstNode);
  EXPECT_EQ(text_of(orphan.on_orphaned(Instant{1h})), "end 0");
  EXPECT_EQ(closed(orphan).ended, Instant{1h});
}

TEST(Lifecycle, AJobThatMustLeaveRunsOnUntilItIsSaved) {
  Lifecycle life = running(kSaved);
  EXPECT_EQ(text_of(life.on_time_limit()), "full, limit 60, save finally");
  EXPECT_EQ(text_of(life.on_save_failed(true, "no room")), "news no room, await 10");
  EXPECT_EQ(text_of(life.on_save_due()), "save finally");
  EXPECT_EQ(text_of(life.on_save_failed(true, "no room")), "await 10");
  EXPECT_EQ(text_of(life.on_save_due()), "save finally");
  EXPECT_EQ(text_of(life.on_saved(true, {1h})), "end 0");
  const protocol::Outcome outcome = closed(life);
  EXPECT_TRUE(outcome.was_saved && outcome.ran_out_of_time && !outcome.is_result());
}

TEST(Lifecycle, AJobThatIsNotSavedInTimeIsStoppedUnlessItHasFinished) {
  for (const bool finishes : {false, true}) {
    Lifecycle life = running(kSaved);
    static_cast<void>(life.on(protocol::StopAttempt{.time_to_save = 20s}));
    if (finishes) static_cast<void>(life.on_script_exit({}, {}));
    EXPECT_THAT(text_of(life.on_save_overdue()), testing::EndsWith("end 30"));
    const protocol::Outcome outcome = closed(life);
    EXPECT_EQ(outcome.is_result(), finishes);
    EXPECT_NE(outcome.was_stopped, finishes);
  }
}

RC_GTEST_PROP(Lifecycle, OnlyAWholeImageOrADeadlineEndsAJobAndNoneIsTakenWithoutALease, ()) {
  Lifecycle life = running(kSaved);
  bool has_lease = true;
  bool is_whole = false;
  std::multiset<bool> in_progress;
  for (const int event : *rc::gen::container<std::vector<int>>(rc::gen::inRange(0, 10))) {
    Lifecycle::Effects effects;
    if (event == 0) effects = life.on_lease(has_lease = !has_lease, 0s);
    if (event == 1) effects = life.on_vacate();
    if (event == 2 || event == 3) effects = life.on_save_due();
    if (event == 4) effects = life.on(protocol::StopAttempt{.time_to_save = 20s});
    if (event == 5) effects = life.on_time_limit();
    if (event == 6) effects = life.on_save_overdue();
    if (event > 6 && !in_progress.empty()) {
      const bool is_final = in_progress.extract(in_progress.begin()).value();
      is_whole = is_whole || (event == 7 && is_final);
      effects = event == 7 ? life.on_saved(is_final, {}) : life.on_save_failed(is_final, "no");
    }
    for (const Lifecycle::Effect& effect : effects) {
      if (const auto* save = std::get_if<Lifecycle::Save>(&effect)) {
        RC_ASSERT(has_lease && life.is_under_way());
        RC_ASSERT(!in_progress.contains(true) && !in_progress.contains(save->is_final));
        in_progress.insert(save->is_final);
      }
      const auto* end = std::get_if<Lifecycle::EndProcesses>(&effect);
      if (end != nullptr && !end->is_repeated) RC_ASSERT(is_whole || event == 6 || !has_lease);
    }
    RC_ASSERT(life.outcome().was_saved == is_whole);
  }
}

RC_GTEST_PROP(Lifecycle, NoOrderOfEventsRunsAJobTwiceOrWithoutALease, ()) {
  const bool may_be_requeued = *rc::gen::arbitrary<bool>();
  Lifecycle life({{}, true, true, may_be_requeued, 30s});
  bool has_lease = false;
  bool is_prepared = false;
  bool was_stopped = false;
  std::multiset<std::string> seen;
  std::string pace;
  for (const int event : *rc::gen::container<std::vector<int>>(rc::gen::inRange(0, 12))) {
    Lifecycle::Effects effects;
    const bool has_started = seen.contains("start");
    if (event < 3) effects = life.on_lease(has_lease = event != 0, 0s);
    if (event == 3 && !std::exchange(is_prepared, true)) effects = life.on_prepared();
    if ((event == 4 || event == 5) && has_started && !life.is_ready()) effects = life.on_started();
    if (event == 6 && has_started) effects = life.on_script_exit({}, {});
    if (event == 7) effects = life.on(protocol::StopAttempt{});
    if (event == 8) effects = life.on_shutdown();
    if (event == 9) effects = life.on(protocol::SetPace{.is_last = *rc::gen::arbitrary<bool>()});
    if (event == 10 && life.is_ready()) effects = life.on_time_limit();
    was_stopped = was_stopped || event == 7 || event == 8;

    for (const Lifecycle::Effect& effect : effects) {
      const std::string name = text_of({effect});
      seen.emplace(cut(name, ' ').first);
      if (name == "start") RC_ASSERT(has_lease && !was_stopped);
      if (name == "full" || name == "frozen") pace = name;
      const auto* end = std::get_if<Lifecycle::EndProcesses>(&effect);
      if (end != nullptr && may_be_requeued && !has_lease) RC_ASSERT(end->grace == 0s);
    }
    if (may_be_requeued && !has_lease && life.is_under_way()) RC_ASSERT(pace == "frozen");
  }
  RC_ASSERT(seen.count("start") + seen.count("close") <= 1U && seen.count("end") <= 1U);
}

}  // namespace
}  // namespace muster::agent

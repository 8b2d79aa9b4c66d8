#include "agent/keeper/lifecycle.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <csignal>

#include "base/overloaded.h"

namespace muster::agent {
namespace {

using Kind = Lifecycle::Kind;
constexpr Lifecycle::Role kFirstNode{{JobId{7}}, true, true, true, 30s};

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
      [](const protocol::Thawed& thawed) { return fmt::format("thawed {}", thawed.after / 1s); }};
  Strings names;
  for (const Lifecycle::Effect& effect : effects) names.push_back(std::visit(name, effect));
  return join(names, ", ");
}

Lifecycle running(Lifecycle::Role role = kFirstNode) {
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

#include "launch/pool/roll_call.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::launch {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

class RollCallTest : public testing::Test {
 protected:
  void begin(std::uint32_t hosts, std::uint32_t needed, std::uint32_t call_size = 1) {
    roll_call.emplace(RollCall::Settings{.need = {.ranks = needed, .hosts = hosts},
                                         .capacities = std::vector(hosts, std::optional(1U)),
                                         .timeout = 1min,
                                         .call_size = call_size});
    advance(0s);
  }

  void advance(Duration now) {
    effects = roll_call->advance(now);
    for (const RollCall::Call& call : all<RollCall::Call>()) {
      for (const auto& [host, shepherd] : call.callees) latest[number(host)] = shepherd;
    }
  }

  void answer(std::uint32_t host, const std::optional<verdict::HostProblem>& problem = {}) {
    roll_call->on_joined(latest.at(host), 1, std::nullopt);
    roll_call->on_checked(latest.at(host), problem, 1, false);
  }

  template <class Effect>
  std::vector<Effect> all() const {
    std::vector<Effect> found;
    for (const auto& effect : effects) {
      if (const auto* wanted = std::get_if<Effect>(&effect)) found.push_back(*wanted);
    }
    return found;
  }

  std::optional<RollCall> roll_call;
  std::vector<RollCall::Effect> effects;
  std::map<std::uint32_t, ShepherdId> latest;
};

TEST_F(RollCallTest, CallsASpareForAHostThatIsRejectedAfterItsChecks) {
  begin(3, 2);
  answer(0);
  advance(1s);
  answer(1);
  roll_call->reject(HostId{0}, {.text = "no GPU"});
  advance(1s);
  EXPECT_THAT(all<RollCall::Dismiss>().at(0).shepherds, ElementsAre(latest.at(0)));
  answer(2);
  advance(1s);
  EXPECT_THAT(all<RollCall::Complete>().at(0).hosts, ElementsAre(HostId{1}, HostId{2}));
}

TEST_F(RollCallTest, CallsASpareOnlyWhenAHostFailsItsChecks) {
  begin(3, 2);
  EXPECT_THAT(latest, SizeIs(2));
  answer(0, verdict::HostProblem{.text = "full"});
  answer(1);
  advance(1s);
  answer(2);
  advance(1s);
  const RollCall::Complete done = all<RollCall::Complete>().at(0);
  EXPECT_THAT(done.hosts, ElementsAre(HostId{1}, HostId{2}));
  EXPECT_THAT(done.passed_over, ElementsAre(HostId{0}));
}

TEST_F(RollCallTest, TheFirstShepherdToArriveSpeaksForItsHost) {
  begin(1, 1);
  const ShepherdId slow = latest.at(0);
  advance(6s);
  advance(7s);
  ASSERT_NE(latest.at(0), slow);
  roll_call->on_joined(slow, 1, std::nullopt);
  answer(0);
  advance(7s);
  EXPECT_EQ(roll_call->shepherd_of(HostId{0}), slow);
  EXPECT_THAT(all<RollCall::Dismiss>().at(0).shepherds, ElementsAre(latest.at(0)));
}

TEST_F(RollCallTest, AHostThatDiedWhileAnotherWasAwaitedIsReplaced) {
  begin(3, 2);
  answer(0);
  advance(4s);
  answer(1);
  advance(4s);
  EXPECT_THAT(all<RollCall::Confirm>().at(0).shepherds, ElementsAre(latest.at(0)));
  advance(10s);
  answer(2);
  advance(10s);
  answer(1);
  advance(10s);
  EXPECT_THAT(all<RollCall::Complete>().at(0).hosts, ElementsAre(HostId{1}, HostId{2}));
}

TEST_F(RollCallTest, ADeadHostIsNotRetriedWhileTheOthersConfirm) {
  begin(3, 2);
  answer(0);
  advance(3s);
  answer(2);
  advance(3s);
  ASSERT_THAT(all<RollCall::Confirm>(), SizeIs(1));
  advance(6s);
  advance(7s);
  EXPECT_THAT(all<RollCall::Call>(), IsEmpty());
  answer(0);
  advance(7s);
  EXPECT_THAT(all<RollCall::Complete>().at(0).hosts, ElementsAre(HostId{0}, HostId{2}));
}

TEST_F(RollCallTest, AParentWhoseChildIsLateIsAskedAgain) {
  roll_call.emplace(RollCall::Settings{.need = {.ranks = 2, .hosts = 2},
                                       .capacities = std::vector(2, std::optional(1U)),
                                       .timeout = 1min,
                                       .fan_out = 1});
  advance(0s);
  roll_call->on_joined(latest.at(0), 1, std::nullopt);
  roll_call->on_checked(latest.at(0), {}, 1, /*can_relay=*/true);
  advance(1s);
  ASSERT_EQ(all<RollCall::Call>().at(0).parent, latest.at(0));
  advance(7s);
  EXPECT_THAT(all<RollCall::Confirm>().at(0).shepherds, ElementsAre(latest.at(0)));
}

TEST_F(RollCallTest, TheTimeoutWaitsForAConfirmation) {
  begin(2, 2);
  answer(0);
  advance(59s);
  answer(1);
  advance(59s);
  advance(61s);
  EXPECT_THAT(all<RollCall::Failed>(), IsEmpty());
  answer(0);
  advance(61s);
  EXPECT_THAT(all<RollCall::Complete>(), SizeIs(1));
}

TEST_F(RollCallTest, NamesTheAbsentAtTheTimeout) {
  begin(2, 2);
  answer(1);
  advance(1min);
  EXPECT_THAT(all<RollCall::Failed>().at(0).absent, ElementsAre(HostId{0}));
}

TEST_F(RollCallTest, AStepWithADeadNodeIsMadeAgainWithoutIt) {
  begin(3, 3, /*call_size=*/32);
  roll_call->on_call_ended(CallId{0}, {.culprits = {HostId{1}}});
  advance(4s);
  const auto calls = all<RollCall::Call>();
  ASSERT_THAT(calls, SizeIs(2));
  EXPECT_THAT(calls[0].callees, SizeIs(2));
  EXPECT_EQ(calls[1].callees.at(0).host, HostId{1});
}

TEST_F(RollCallTest, ASpareIsCalledBesideAHostThatIsMuchSlowerThanTheOthers) {
  begin(3, 2);
  answer(0);
  advance(1900ms);
  EXPECT_THAT(latest, SizeIs(2));
  advance(2s);
  answer(2);
  advance(2s);
  EXPECT_THAT(all<RollCall::Complete>().at(0).passed_over, ElementsAre(HostId{1}));
}

TEST_F(RollCallTest, NoSpareIsCalledApartFromAStepThatMustHoldAllHosts) {
  roll_call.emplace(RollCall::Settings{.need = {.ranks = 2, .hosts = 2},
                                       .capacities = std::vector(3, std::optional(1U)),
                                       .timeout = 1min,
                                       .call_size = 32,
                                       .needs_one_call = true});
  advance(0s);
  advance(10s);
  EXPECT_THAT(latest, SizeIs(2));
}

TEST_F(RollCallTest, WhereAllHostsAreSlowNoneIsLate) {
  begin(3, 2);
  advance(1500ms);
  answer(0);
  advance(4900ms);
  EXPECT_THAT(latest, SizeIs(2));
}

TEST_F(RollCallTest, ALateNodeBreaksUpItsStepOnlyIfThereIsASpare) {
  for (const std::uint32_t hosts : {3U, 4U}) {
    begin(hosts, 3, /*call_size=*/32);
    answer(0);
    answer(2);
    advance(2s);
    EXPECT_THAT(all<RollCall::HangUp>(), SizeIs(hosts - 3));
  }
  EXPECT_THAT(all<RollCall::Call>().at(0).callees, SizeIs(3));
}

}  // namespace
}  // namespace muster::launch

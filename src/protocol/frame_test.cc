// This release's messages, against those of an imagined later one.
#include <gmock/gmock.h>

#include "protocol/agent_messages.h"
#include "protocol/calls.h"
#include "protocol/frame_codec.h"

namespace muster::protocol {
namespace {

struct LaterCancel {
  static constexpr std::string_view kKind = CancelJobs::kKind;
  model::JobNames jobs;
  bool only_if_held = false;
  MUSTER_FIELDS({1, jobs}, {99, only_if_held})
};

struct Migrate {
  static constexpr std::string_view kKind = "migrate";
  MUSTER_FIELDS()
};

struct LaterStart {
  static constexpr std::string_view kKind = StartAttempt::kKind;
  AttemptId id;
  std::string container;
  MUSTER_FIELDS({1, id}, {99, container})
};

using Later = std::variant<LaterCancel, Migrate, LaterStart>;

TEST(Frame, ALaterFieldMattersOnlyWhenItIsUsed) {
  const auto unused = decode_call(encode_frame(Later(LaterCancel{{{JobId{7}}}})));
  EXPECT_EQ(unused.fault, FrameFault::kNone);
  EXPECT_EQ(std::get<CancelJobs>(unused.message.value()).jobs, model::JobNames{{JobId{7}}});

  const auto used = decode_call(encode_frame(Later(LaterCancel{{{JobId{7}}}, true})));
  ASSERT_TRUE(used.is_unsupported());
  EXPECT_EQ(describe(unsupported(used)), "does not support a part of 'cancel'");
}

TEST(Frame, ALaterReleaseReadsWhatThisOneSends) {
  const auto received = decode_frame<Later>(encode_call(CancelJobs{{{JobId{7}}}}));
  EXPECT_EQ(received.fault, FrameFault::kNone);
  EXPECT_FALSE(std::get<LaterCancel>(received.message.value()).only_if_held);
}

TEST(Frame, TellsAnUnknownKindFromAnOldReleaseAndFromDamage) {
  EXPECT_EQ(describe(unsupported(decode_call(encode_frame(Later(Migrate{}))))),
            "does not support 'migrate'");
  const std::string frame = encode_up(Heartbeat{});
  EXPECT_EQ(decode_up(frame).fault, FrameFault::kNone);
  EXPECT_EQ(decode_up("\x01\x01\x90").fault, FrameFault::kOldRelease);
  EXPECT_EQ(decode_up(frame + "\x01").fault, FrameFault::kMalformed);
  EXPECT_EQ(decode_up("\x03" + frame.substr(1)).fault, FrameFault::kMalformed);
}

TEST(Frame, AnAgentStartsNothingThatItKnowsOnlyInPart) {
  auto received = decode_down(encode_frame(Later(LaterStart{{JobId{7}}, "image"})));
  const std::vector<FromAgent> answers = decline(received);
  EXPECT_FALSE(received.message);
  ASSERT_EQ(answers.size(), 2U);
  EXPECT_TRUE(std::holds_alternative<Unsupported>(answers[0]));
  EXPECT_EQ(std::get<Report>(answers[1]).outcome.value().kind, Outcome::Kind::kNodeUnsuited);
}

}  // namespace
}  // namespace muster::protocol

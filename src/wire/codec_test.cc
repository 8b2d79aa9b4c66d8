#include "wire/codec.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "wire/messages.h"
#include "wire/ticket.h"

namespace muster::wire {
namespace {

using namespace std::literals;

enum class OldColour : std::uint8_t { kRed, kGreen };
MUSTER_LABELS(OldColour, {kRed, "red"}, {kGreen, "green"})

enum class NewColour : std::uint8_t { kBlue, kGreen, kRed };
MUSTER_LABELS(NewColour, {kBlue, "blue"}, {kGreen, "green"}, {kRed, "red"})

struct Old {
  int count = 5;
  OldColour colour = OldColour::kGreen;
  MUSTER_FIELDS({1, count}, {3, colour})
};

struct New {
  NewColour colour = NewColour::kRed;
  std::vector<std::optional<std::string>> notes;
  int count = 0;
  MUSTER_FIELDS({1, count}, {2, notes}, {3, colour})
};

/// What an older release makes of it, and whether it has had to pass over anything.
std::pair<Old, bool> read_as_old(const New& value) {
  const std::string bytes = encode(value);
  Reader reader(bytes);
  Old old;
  EXPECT_TRUE(read(reader, old));
  return {old, reader.has_unknown_parts()};
}

TEST(Codec, IsMessagePack) {
  EXPECT_EQ(encode(New{.notes = {"a", std::nullopt}, .count = -1}),
            "\x83\x01\xFF\x02\x92\xC4\x01"
            "a\xC0\x03\xC4\x03red"sv);
}

TEST(Codec, NothingDependsOnTheOrderOfMembersOrEnumerators) {
  const auto [old, has_unknown_parts] = read_as_old({.count = 7});
  EXPECT_EQ(old.count, 7);
  EXPECT_EQ(old.colour, OldColour::kRed);
  EXPECT_FALSE(has_unknown_parts) << "a new member that is not used does not travel";
  EXPECT_EQ(decode<New>(encode(old))->colour, NewColour::kRed);
}

TEST(Codec, AMemberThatWasLeftOutIsZeroWhateverItsInitialiser) {
  EXPECT_EQ(read_as_old({}).first.count, 0);
}

TEST(Codec, NotesATagOrALabelThatItDoesNotKnow) {
  EXPECT_TRUE(read_as_old({.notes = {"a"}}).second);
  EXPECT_TRUE(read_as_old({.colour = NewColour::kBlue}).second);
}

RC_GTEST_PROP(Codec, RealNumbersComeBack, (double value)) {
  RC_ASSERT(*decode<double>(encode(value)) == value);
}

TEST(Codec, BuildsNoMoreThanIsInProportionToItsInput) {
  const std::string empty_jobs = "\xDD\x00\x10\x00\x00"s + std::string(kMiB, '\x80');
  EXPECT_FALSE(decode<std::vector<Job>>(empty_jobs));
  EXPECT_TRUE(decode<std::vector<Old>>(empty_jobs));
}

TEST(Codec, RefusesWhatDoesNotFit) {
  EXPECT_FALSE(decode<std::uint8_t>(encode(256)));
  EXPECT_FALSE(decode<int>(encode(std::string("1"))));
  EXPECT_FALSE(decode<std::vector<int>>("\xDD\xFF\xFF\xFF\xFF"sv));
}

using Nested = std::map<std::string, std::vector<std::uint64_t>>;

RC_GTEST_PROP(Codec, ValuesComeBackAndTruncatedOnesDoNot, (const Nested& value)) {
  const std::string bytes = encode(value);
  RC_ASSERT(*decode<Nested>(bytes) == value);
  RC_ASSERT(!decode<Nested>(bytes.substr(0, *rc::gen::inRange<std::size_t>(0, bytes.size()))));
}

RC_GTEST_PROP(Codec, ADamagedMessageIsRefusedOrWellFormed, (char noise)) {
  std::string body =
      std::string(pack(Job{.programs = {{.arguments = {"a"}}}, .environment = {{"b", "c"}}}).body);
  body[*rc::gen::inRange<std::size_t>(0, body.size())] = noise;
  for (const std::string_view kind : kKinds<AnyMessage>) {
    const auto message = unpack({std::string(kind), body});
    RC_ASSERT((!message || pack(*unpack(pack(*message))).kind == kind));
  }
}

TEST(Ticket, SurvivesATerminalAndNamesAMismatchOfVersions) {
  std::string line = ticket_line({.key = "\n\xFF", .callees = {{"n1", ShepherdId{4}}}});
  line.insert(line.size() - 1, "\r");
  EXPECT_EQ(parse_ticket_line(line)->key, "\n\xFF");
  EXPECT_TRUE(contains(parse_ticket_line("99 00").error().cause, "protocol 99"));
  EXPECT_FALSE(parse_ticket_line(""));
}

}  // namespace
}  // namespace muster::wire

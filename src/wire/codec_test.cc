#include "wire/codec.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "wire/messages.h"
#include "wire/ticket.h"

namespace muster::wire {
namespace {

using namespace std::string_view_literals;

struct Old {
  int first = 0;
  MUSTER_FIELDS(first)
};

struct New {
  int first = 0;
  std::vector<std::optional<std::string>> second{"default"};
  MUSTER_FIELDS(first, second)
};

TEST(Codec, IsMessagePack) {
  EXPECT_EQ(encode(New{-1, {"a", std::nullopt}}),
            "\x92\xFF\x92\xC4\x01"
            "a\xC0"sv);
}

TEST(Codec, FieldsCanBeAddedAtTheEnd) {
  EXPECT_EQ(decode<std::vector<Old>>(encode(std::vector<New>{{1}, {2}}))->back().first, 2);
  EXPECT_EQ(decode<New>(encode(Old{7}))->second, New{}.second);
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
      *pack(Job{.programs = {{.arguments = {"a"}}}, .environment = {{"b", "c"}}}).body;
  body[*rc::gen::inRange<std::size_t>(0, body.size())] = noise;
  for (std::uint32_t kind = 0; kind <= std::variant_size_v<AnyMessage>; ++kind) {
    const auto message = unpack({kind, std::make_shared<std::string>(body)});
    RC_ASSERT((!message || unpack(pack(*message))->index() == kind));
  }
}

TEST(Ticket, SurvivesATerminalAndNamesAMismatchOfVersions) {
  std::string line = ticket_line({.key = "\n\xFF", .seats = {{"n1", ShepherdId{4}}}});
  line.insert(line.size() - 1, "\r");
  EXPECT_EQ(parse_ticket_line(line)->key, "\n\xFF");
  EXPECT_TRUE(contains(parse_ticket_line("99 00").error().cause, "protocol 99"));
  EXPECT_FALSE(parse_ticket_line(""));
}

}  // namespace
}  // namespace muster::wire

#include "model/hosts.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::model {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

Result<Hosts> parse_host_file(std::string_view saved, std::string_view file_name,
                              BareLine bare_line = BareLine::kOneSlotIfRepeated) {
  return mentions_in_file(saved, file_name).map([&](const Hosts& mentions) {
    return merge_repeats(mentions, bare_line);
  });
}

TEST(Hosts, AListHasCountsRangesAndUsers) {
  EXPECT_EQ(*parse_host_list("a,me@b:4,n[1,3]:2,fd00::1"),
            (Hosts{{"a"}, {"b", 4, "me"}, {"n1", 2}, {"n3", 2}, {"fd00::1"}}));
}

TEST(Hosts, ReadsTheFilesOfEachLauncher) {
  const Hosts expected{{"a", 2}, {"b", 1}};
  EXPECT_EQ(*parse_host_file("a:2 ifhn=a-ib\nb : 1  # small\n", "f"), expected);
  EXPECT_EQ(*parse_host_file("a slots = 2 max_slots=8\n\nb\tmax-slots=1", "f"), expected);
  EXPECT_EQ(*parse_host_file("a\nb\na\n", "f"), expected);
  EXPECT_EQ(*parse_host_file("\uFEFFa\u00A0slots=2\r\nb:1\r\n", "f"), expected);
}

TEST(Hosts, ABareLineIsOneSlotOnlyInANodeFile) {
  EXPECT_EQ(*parse_host_file("a\nb\n", "f"), (Hosts{{"a"}, {"b"}}));
  EXPECT_EQ(*parse_host_file("a\nb\n", "f", BareLine::kOneSlot), (Hosts{{"a", 1}, {"b", 1}}));
}

TEST(Hosts, ErrorsNameTheLine) {
  for (const char* line : {"b:x", "b:0", "b slots=-1", "b 4", "-oProxyCommand=x", "b;c", "n[1-"}) {
    EXPECT_THAT(parse_host_file(std::string("a\n") + line, "f").error().text(), StartsWith("f:2: "))
        << line;
  }
  EXPECT_THAT(parse_host_file("# none\n", "f").error().text(), HasSubstr("no hosts"));
}

RC_GTEST_PROP(Hosts, WhateverIsAcceptedIsSafeToHandToSsh, ()) {
  const auto piece = rc::gen::element<std::string>("a", "1", "-", ":", "@", "[", "]", ",", " ",
                                                   "\n", "slots=", "#", "$", "\xFF");
  const auto hosts =
      parse_host_file(join(*rc::gen::resize(6, rc::gen::container<Strings>(piece)), ""), "f");
  for (const Host& host : hosts.value_or(Hosts{})) {
    RC_ASSERT(shell_quote(host.name) == host.name && host.name[0] != '-');
  }
}

}  // namespace
}  // namespace muster::model

#include "command/help/help.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::command {
namespace {

const Syntax& sample_syntax() {
  static const Syntax kSyntax{.command = "muster go",
                              .usage = "[--log FILE] PROGRAM [: PROGRAM]...",
                              .about = "Goes. Then it stops.",
                              .options = {{"log", 'l', "FILE", "where to\nwrite"},
                                          {"pace", 0, "slow|fast", "how"},
                                          {"dry", 0, "", "only say"}},
                              .operand_ends_options = true};
  return kSyntax;
}

TEST(Completion, FollowsTheLineAsTheParserWould) {
  const std::string options =
      "nothing\n--log\twhere to write\n--pace\thow\n--dry\tonly say\n--help\tprint the help\n";
  const std::string paces = "nothing\nslow\t\nfast\t\n";
  for (const auto& [rest, offer] :
       std::vector<std::pair<std::string, std::string>>{{"", "programs\n"},
                                                        {"--", options},
                                                        {"--dry ", "programs\n"},
                                                        {"-l ", "files\n"},
                                                        {"--log 'my fi", "files\n"},
                                                        {"--log 'a b' -", options},
                                                        {"--log a\\ ", "files\n"},
                                                        {"--log --pace ", "programs\n"},
                                                        {"--pace ", paces},
                                                        {"--pace=s", paces},
                                                        {"--pace=slow ", "programs\n"},
                                                        {"-- -", "programs\n"},
                                                        {"solver --", "files\n"},
                                                        {"solver --pace ", "files\n"},
                                                        {"solver : --pace ", paces}}) {
    EXPECT_EQ(completions(sample_syntax(), {}, "/opt/bin/muster  go " + rest), offer) << rest;
  }
}

RC_GTEST_PROP(Completion, AnswersAnyLine, (const std::string& rest)) {
  const std::string offer = completions(sample_syntax(), {}, "muster go " + rest);
  const std::set<std::string_view> kinds{"nothing", "files", "programs"};
  RC_ASSERT(kinds.contains(cut(offer, '\n').first));
}

TEST(Manual, IsNamedByItsFirstSentenceUnlessItHasASummary) {
  EXPECT_THAT(manual_page(sample_syntax(), {}, ""), testing::HasSubstr("muster\\-go \\- goes\n"));
  EXPECT_THAT(manual_page(sample_syntax(), {}, "set off"), testing::HasSubstr("\\- set off\n"));
}

RC_GTEST_PROP(Manual, NoTextBecomesARequest, ()) {
  const auto requests_with = [](const std::string& text) {
    const std::string page = manual_page({.command = "muster go", .examples = text}, {}, "go");
    const auto lines = split(page, '\n');
    return std::ranges::count_if(lines, [](std::string_view line) {
      return line.starts_with('.') || line.starts_with('\'');
    });
  };
  const auto text = *rc::gen::nonEmpty(
      rc::gen::container<std::string>(rc::gen::elementOf(std::string(".'\\\n x"))));
  RC_ASSERT(requests_with(text) == requests_with("x"));
}

}  // namespace
}  // namespace muster::command

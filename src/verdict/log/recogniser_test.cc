#include "verdict/log/recogniser.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

namespace muster::verdict::log {
namespace {

rc::Gen<std::string> text_of(std::string_view letters, std::size_t size) {
  return rc::gen::container<std::string>(size, rc::gen::elementOf(std::string(letters)));
}

TEST(Pattern, FindsTheTextThatEveryMatchHolds) {
  EXPECT_EQ(Pattern(R"(tasks? {rank}: (?:a|b)\.out[])]x{2}yz+)").literals(),
            (Strings{"task", " ", ": ", ".out", "yz"}));
  EXPECT_EQ(Pattern("exit 15 by signal").anchor(), " by signal");
  EXPECT_EQ(Pattern("this|that").literals(), Strings{});
}

RC_GTEST_PROP(Pattern, EveryMatchHoldsItsLiterals, ()) {
  const auto pieces = *rc::gen::container<Strings>(
      5, rc::gen::element<std::string>("a", "b", "ab", "?", "*", "+", "{0,2}", "[ab]", "(a|b)", ".",
                                       "\\.", "\\w", "|"));
  const Pattern pattern(join(pieces, ""));
  Captures captures;
  for (int i = 0; i < 20 && pattern.check(); ++i) {
    const std::string line = *text_of("ab.", 8);
    if (!pattern.match(line, captures)) continue;
    for (const std::string& literal : pattern.literals()) RC_ASSERT(contains(line, literal));
  }
}

RC_GTEST_PROP(LiteralIndex, AgreesWithAPlainSearch, ()) {
  const Strings literals{*text_of("ab", 6), *text_of("ab", 7), *text_of("ab", 9)};
  const std::string text = *text_of("ab", 60);
  const LiteralIndex index(literals);
  std::vector<std::uint32_t> hits;
  index.find_all(text, hits);
  RC_ASSERT(hits.empty() == (index.find_first(text) == text.npos));
  for (std::uint32_t id = 0; id < literals.size(); ++id) {
    const bool found = std::ranges::count(hits, id) != 0;
    RC_ASSERT(found == contains(text, literals[id]));
  }
}

/// "line:rule:rank" for each match.
Strings matches(const Rules& rules, std::string_view text) {
  Strings seen;
  Recogniser(rules).scan(text, 1, [&](const RuleMatch& s) {
    seen.push_back(std::to_string(s.line) + ":" + s.rule.name + ":" + std::string(s[Field::kRank]));
  });
  return seen;
}

TEST(Recogniser, LinesOfOneShapeKeepTheirOwnNumbers) {
  const Rules rules{{.name = "r", .role = Role::kExit, .patterns = {Pattern("{rank} has died")}}};
  EXPECT_EQ(matches(rules, "12 has died\nfine\n34 has died\r56 has died\r\n7 has died"),
            (Strings{"1:r:12", "3:r:34", "3:r:56", "4:r:7"}));
}

TEST(Recogniser, APatternCanTellDigitsApart) {
  const Rules rules{{.name = "r", .role = Role::kExit, .patterns = {Pattern("code is [1-9]")}}};
  EXPECT_EQ(matches(rules, "code is 0\ncode is 3\ncode is 0\n"), Strings{"2:r:"});
}

RC_GTEST_PROP(Recogniser, FindsAMessageAnywhereInALongLine, ()) {
  const Rules rules{{.name = "r", .role = Role::kExit, .patterns = {Pattern("{rank} has died")}}};
  const auto gap = *rc::gen::inRange<std::size_t>(0, 2 * kMaxLineBytes);
  const std::string line = "nobody has died" + std::string(gap, '.') + "12 has died";
  RC_ASSERT(matches(rules, line).back() == "1:r:12");
}

}  // namespace
}  // namespace muster::verdict::log

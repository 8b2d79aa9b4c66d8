#include "verdict/log/rule.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <set>

#include "verdict/log/recogniser.h"

namespace muster::verdict::log {
namespace {

using testing::HasSubstr;

TEST(BuiltinRules, EveryPatternHasAnExampleAndEveryExampleAPattern) {
  for (const Rule& rule : builtin_rules()) {
    const auto checked = check_examples(rule);
    EXPECT_TRUE(checked) << rule.name << ": " << checked.error().cause;
  }
}

TEST(BuiltinRules, NoRuleLosesItsExampleToAnother) {
  const Rules rules = builtin_rules();
  Recogniser recogniser(rules);
  for (const Rule& rule : rules) {
    if (rule.role == Role::kLabel) continue;
    for (const std::string& example : rule.examples) {
      std::string taker;
      recogniser.scan(example, 1, [&](const RuleMatch& match) { taker = match.rule.name; });
      EXPECT_EQ(taker, rule.name) << example;
    }
  }
}

TEST(BuiltinRules, CoverEveryCause) {
  std::set<Cause> covered;
  for (const Rule& rule : builtin_rules()) covered.insert(rule.cause);
  for (const Cause cause : all_causes()) {
    EXPECT_TRUE(cause == Cause::kNone || covered.contains(cause)) << label(cause);
  }
}

constexpr std::string_view kGoodRule = R"([licence]
role = "fault"
cause = "app-exit"
says = "no licence was free"
match = 'licence checkout failed'
examples = 'solver: licence checkout failed'
)";

std::string complaint_with(std::string_view old_text, std::string_view new_text) {
  std::string text(kGoodRule);
  text.replace(text.find(old_text), old_text.size(), new_text);
  const auto rules = parse_site_rules({"site.toml", text});
  return rules ? "accepted" : rules.error().text();
}

TEST(SiteRules, MistakesGetTheirLineAndARemedy) {
  EXPECT_EQ(complaint_with("fault", "fault"), "accepted");
  EXPECT_EQ(complaint_with("fault", "falt"),
            "site.toml:2: there is no role 'falt'; did you mean 'fault'?");
  EXPECT_THAT(complaint_with("app-exit", "licence"),
              HasSubstr(":3: there is no cause 'licence'; use one of"));
  EXPECT_THAT(complaint_with("fault", "verdict"), HasSubstr("only for Muster's own lines"));
  EXPECT_THAT(complaint_with("says", "say"), HasSubstr("did you mean 'says'?"));
  EXPECT_THAT(complaint_with("says", "#"), HasSubstr("has no says"));
  EXPECT_THAT(complaint_with("failed'", "(failed'"), HasSubstr("is malformed"));
  EXPECT_THAT(complaint_with("failed'", "(?P<how>failed)'"), HasSubstr("which is no field"));
  EXPECT_THAT(complaint_with("failed'", "denied'"), HasSubstr("matches none of the examples"));
  EXPECT_THAT(complaint_with("'licence", "'(?i)LICENCE"), HasSubstr("case always counts"));
  EXPECT_THAT(complaint_with("failed'", "failed|x'"), HasSubstr("plain characters"));
  EXPECT_THAT(complaint_with("[licence]", ""), HasSubstr("is not a rule"));
  EXPECT_THAT(complaint_with("\"fault\"", "fault"), HasSubstr("site.toml:2: "));
}

RC_GTEST_PROP(SiteRules, ADamagedFileIsReadOrRefused, (const std::string& junk)) {
  std::string text(kGoodRule);
  text.insert(*rc::gen::inRange<std::size_t>(0, text.size()), junk);
  const auto rules = parse_site_rules({"site.toml", text});
  if (!rules) RC_ASSERT(rules.error().place.starts_with("site.toml:"));
}

}  // namespace
}  // namespace muster::verdict::log

#include "base/text.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;

TEST(Text, SavedFilesBecomePlain) {
  EXPECT_EQ(as_plain_text("\uFEFFn[1\u20133]\u00A0slots=2\r\nb\r"), "n[1-3] slots=2\nb\n");
  EXPECT_EQ(as_plain_text("\xFF\xFEn\0\x13\x20\xE9\0\r\0\n\0"sv), "n-\u00E9\n");
  EXPECT_EQ(as_plain_text("\xFE\xFF\0n\xD8\x3D\xDE\x00"sv), "n\U0001F600");
}

TEST(Text, DamagedUtf16LosesOnlyTheDamagedCharacter) {
  EXPECT_EQ(as_unix_text(std::string("\xFF\xFEx\0\x3D\xD8y\0\x00\xDEz\0\n"sv)), "x\uFFFDy\uFFFDz");
}

TEST(Text, MalformedUtf8IsEscaped) {
  EXPECT_EQ(printable("\xC0\x80\xED\xA0\x80\xF4\x90\x80\x80\U0001F600\xE2\x82"),
            "\\xc0\\x80\\xed\\xa0\\x80\\xf4\\x90\\x80\\x80\U0001F600\\xe2\\x82");
}

TEST(Text, ControlCharactersAreShownNotSent) {
  EXPECT_EQ(printable("\x1B[2J\u00E9\xFF\xC2\x9B\n"), "\\x1b[2J\u00E9\\xff\\xc2\\x9b\\x0a");
  EXPECT_EQ(printable("a\xE2\x80\xAEz"), "a\\xe2\\x80\\xaez");
}

RC_GTEST_PROP(Text, PrintableIsIdempotent, (const std::string& bytes)) {
  RC_ASSERT(printable(printable(bytes)) == printable(bytes));
}

TEST(Text, CommandsSplitAsInAShell) {
  EXPECT_THAT(*shell_words(R"(ssh -o 'A b' "c\"\d" e\ f '' $HOME)"),
              ElementsAre("ssh", "-o", "A b", "c\"\\d", "e f", "", "$HOME"));
  EXPECT_FALSE(shell_words("it's"));
}

RC_GTEST_PROP(Text, QuotedWordsComeBackUnchanged, (const Strings& original)) {
  Strings quoted;
  for (const std::string& word : original) quoted.push_back(shell_quote(word));
  RC_ASSERT(*shell_words(join(quoted, " ")) == original);
}

TEST(Text, SuggestsOnlyCloseNames) {
  const Strings commands{"run", "check", "stacks"};
  EXPECT_EQ(closest("chekc", commands), "check");
  EXPECT_EQ(closest("frobnicate", commands), std::nullopt);
}

}  // namespace
}  // namespace muster

#include "verdict/log/decoder.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace muster::verdict::log {
namespace {

using namespace std::string_literals;

std::string decode(std::string_view bytes, std::size_t piece = SIZE_MAX) {
  Decoder decoder;
  std::string text;
  for (; !bytes.empty(); bytes.remove_prefix(std::min(piece, bytes.size()))) {
    text += decoder.feed(bytes.substr(0, piece));
  }
  return text += decoder.finish();
}

TEST(Decoder, RemovesWhatWouldSplitAMessage) {
  EXPECT_EQ(decode("\uFEFFsrun: \x1B[1;31merror\x1B[0m:\u00A0x\0\0y\n"s), "srun: error: xy\n");
}

TEST(Decoder, LeavesOtherBytesAlone) {
  EXPECT_EQ(decode("caf\xE9 \u00A9 \x1B?\n"), "caf\xE9 \u00A9 \x1B?\n");
}

TEST(Decoder, TakesReturnsForLineEndsOnlyWhereThereAreNoOthers) {
  EXPECT_EQ(decode("a\rb\r"), "a\nb\n");
  EXPECT_EQ(decode("1%\r2%\n"), "1%\r2%\n");
}

TEST(Decoder, AsciiInUnmarkedUtf16IsReadOnceItsNulsAreGone) {
  EXPECT_EQ(decode("o\0k\0\n\0"s), "ok\n");
  EXPECT_EQ(decode("\0o\0k\0\n"s), "ok\n");
}

RC_GTEST_PROP(Decoder, ReadsUtf16InPiecesOfAnySize, (bool little)) {
  std::u16string wide = u"\uFEFF";
  std::string expected;
  for (int i = 0; i < 100; ++i) {
    wide += u"a line of the log of a job, with a \U0001F680 in it\n";
    expected += "a line of the log of a job, with a \U0001F680 in it\n";
  }
  std::string bytes;
  for (const char16_t unit : wide) {
    bytes += static_cast<char>(little ? unit : unit >> 8);
    bytes += static_cast<char>(little ? unit >> 8 : unit);
  }
  RC_ASSERT(decode(bytes, *rc::gen::inRange<std::size_t>(1, 5000)) == expected);
}

RC_GTEST_PROP(Decoder, HowTheBytesArriveMakesNoDifference, (const std::string& junk)) {
  std::string bytes = "start\n";
  while (bytes.size() < 9000) bytes += junk + "\x1B[31mred\n";
  RC_ASSERT(decode(bytes, *rc::gen::inRange<std::size_t>(1, 5000)) == decode(bytes));
}

TEST(BinaryFormat, TellsLogsFromData) {
  EXPECT_EQ(binary_format("\177ELF\2\1"), "a program or a core dump");
  EXPECT_EQ(binary_format(std::string(100, '\1')), "binary data");
  EXPECT_EQ(binary_format(std::string(1000, '\0') + "\x1B[0mtext \xFF\n"), std::nullopt);
}

}  // namespace
}  // namespace muster::verdict::log

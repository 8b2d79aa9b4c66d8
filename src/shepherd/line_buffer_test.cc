#include "shepherd/line_buffer.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::shepherd {
namespace {

RC_GTEST_PROP(LineBuffer, GivesWholeLinesAndLosesNoByte, ()) {
  const auto piece = rc::gen::container<std::string>(rc::gen::element('a', '\n', '\r', '\0'));
  LineBuffer buffer;
  std::string in;
  std::string out;
  for (const std::string& bytes : *rc::gen::container<std::vector<std::string>>(piece)) {
    in += bytes;
    out += buffer.add(bytes);
    RC_ASSERT(out.size() == in.rfind('\n') + 1);
    RC_ASSERT(buffer.holds_progress_bar() == (in.find('\r', out.size()) != std::string::npos));
  }
  RC_ASSERT(out + buffer.flush() == in);
}

TEST(LineBuffer, PassesOnALineThatIsTooLong) {
  LineBuffer buffer;
  EXPECT_EQ(buffer.add(std::string(LineBuffer::kMaxLineBytes, 'x')), "");
  EXPECT_EQ(buffer.add("x").size(), LineBuffer::kMaxLineBytes + 1);
}

}  // namespace
}  // namespace muster::shepherd

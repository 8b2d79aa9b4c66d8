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
    buffer.inbox() += bytes;
    out += buffer.take_lines();
    RC_ASSERT(out.size() == in.rfind('\n') + 1);
    RC_ASSERT(buffer.holds_progress_bar() == (in.find('\r', out.size()) != std::string::npos));
  }
  RC_ASSERT(out + buffer.flush() == in);
}

TEST(LineBuffer, PassesOnALineThatIsTooLong) {
  LineBuffer buffer;
  buffer.inbox().append(LineBuffer::kMaxLineBytes, 'x');
  EXPECT_EQ(buffer.take_lines(), "");
  buffer.inbox() += "x";
  EXPECT_EQ(buffer.take_lines().size(), LineBuffer::kMaxLineBytes + 1);
}

}  // namespace
}  // namespace muster::shepherd

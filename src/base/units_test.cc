#include "base/units.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace muster {
namespace {

TEST(Units, ReadsEveryFormOfDuration) {
  EXPECT_EQ(*parse_duration("90"), 90s);
  EXPECT_EQ(*parse_duration("0.5"), 500ms);
  EXPECT_EQ(*parse_duration("250ms"), 250ms);
  EXPECT_EQ(*parse_duration("1h30m"), 90min);
  EXPECT_EQ(*parse_duration("10 min"), 10min);
  EXPECT_EQ(*parse_duration("1:30"), 90s);
  EXPECT_EQ(*parse_duration("01:30:00"), 90min);
}

TEST(Units, RefusesWhatIsNotADuration) {
  for (const char* text : {"", "s", "-1s", "1h30", "1.2.3", "soon", "1:2:3:4", "99999d"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
}

RC_GTEST_PROP(Units, DurationsSurviveFormatting, (std::uint32_t milliseconds)) {
  const Duration duration(milliseconds);
  RC_ASSERT(parse_duration(format_duration(duration))->count() == duration.count());
}

TEST(Units, ReadsBytesInAnyUnit) {
  EXPECT_EQ(parse_bytes("1k"), 1024U);
  EXPECT_EQ(parse_bytes(" 1.5 GiB "), 1536 * kMiB);
  EXPECT_EQ(parse_bytes("0.0001KB"), 1U);
  EXPECT_EQ(parse_bytes("3", "M"), 3 * kMiB);
  EXPECT_EQ(parse_bytes("0"), 0U);
  for (const char* text : {"", "3", "G", "-1G", "1Gx", "1B", "1e3M", "nanM", "infM", "9999999T"}) {
    EXPECT_FALSE(parse_bytes(text)) << text;
  }
}

TEST(Units, FormatsBytes) {
  EXPECT_EQ(format_bytes(1), "1 byte");
  EXPECT_EQ(format_bytes(1536 * kMiB), "1.5 GiB");
}

}  // namespace
}  // namespace muster

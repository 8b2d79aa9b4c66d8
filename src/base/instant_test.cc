#include "base/instant.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <ctime>

namespace muster {
namespace {

TEST(Instant, IsReadInTheLocalZoneAcrossSummerTime) {
  setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
  tzset();
  const Instant saturday = *parse_instant("2031-03-29T19:00", {});
  EXPECT_EQ(format_utc(saturday), "2031-03-29T18:00:00.000Z");
  EXPECT_EQ(*parse_instant("19:30", saturday) - saturday, 30min);
  EXPECT_EQ(*parse_instant("19:00", saturday) - saturday, 23h);
  EXPECT_EQ(*parse_instant("+2h", saturday) - saturday, 2h);
  EXPECT_EQ(format_local(*parse_instant("2031-07-01", saturday)), "2031-07-01 00:00:00");
}

TEST(Instant, RefusesWhatIsNoTime) {
  for (const char* text : {"", "soon", "25:00", "2031-02-30", "2031-03-09T", "+", "18:30x"}) {
    EXPECT_FALSE(parse_instant(text, {})) << text;
  }
}

}  // namespace
}  // namespace muster

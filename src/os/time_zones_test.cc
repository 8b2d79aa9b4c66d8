#include "os/time_zones.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::os {
namespace {

constexpr Duration kSpringDay = 1'932'595'200s;  // 2031-03-30
constexpr Duration kAutumnDay = 1'950'739'200s;  // 2031-10-26

TEST(TimeZones, KnowTheHourThatIsSkippedAndTheOneThatComesTwice) {
  const TimeZone berlin = load_time_zone("Europe/Berlin").value();
  EXPECT_EQ(berlin.format({kSpringDay + 1h - 1s}), "2031-03-30 01:59:59");
  EXPECT_EQ(berlin.format({kSpringDay + 1h}), "2031-03-30 03:00");
  EXPECT_EQ(berlin.instant_of(kSpringDay + 150min), Instant{kSpringDay + 1h});
  EXPECT_EQ(berlin.instant_of(kAutumnDay + 150min), Instant{kAutumnDay + 30min});
  EXPECT_EQ(berlin.instant_of(kAutumnDay + 3h), Instant{kAutumnDay + 2h});
  EXPECT_EQ(berlin.start_of_next_month({kSpringDay}), Instant{kSpringDay + 46h});
  EXPECT_EQ(berlin.month_of({kSpringDay + 46h}), "2031-04");
}

TEST(TimeZones, RefuseANameThatIsNoZone) {
  for (const char* name : {"Europe/Berlim", "Europe", "../zoneinfo/UTC", "zone.tab"})
    EXPECT_FALSE(load_time_zone(name)) << name;
}

RC_GTEST_PROP(TimeZones, GiveTheFirstMomentOfEachReading, ()) {
  static const TimeZone zone = load_time_zone("Australia/Lord_Howe").value();
  const Instant instant{kSpringDay + *rc::gen::resize(100, rc::gen::inRange(0, 600'000)) * 1min};
  const Instant first = zone.instant_of(zone.reading_at(instant));
  RC_ASSERT(zone.reading_at(first) == zone.reading_at(instant));
  RC_ASSERT((first == instant || first + 30min == instant));
}

}  // namespace
}  // namespace muster::os

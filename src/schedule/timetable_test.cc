#include "schedule/timetable.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::schedule {
namespace {

constexpr Duration kSunday = 1'932'595'200s;  // 2031-03-30, when Berlin's clocks go forward.

Policy day_and_night() {
  return {.zone = {"Berlin", {{{}, 1h}, {{kSunday + 1h}, 2h}}},
          .periods = {{.name = "day", .from = 8h, .until = 18h, .max_time = 1h, .priority = 3},
                      {.name = "night", .days = 0x1f, .from = 18h, .until = 32h, .max_time = 6h}}};
}

TEST(Timetable, FollowsTheClocksAcrossSummerTime) {
  const Policy policy = day_and_night();
  EXPECT_EQ(priority_at(policy, "main", {kSunday - 24h + 6h}), 0);
  EXPECT_EQ(priority_at(policy, "main", {kSunday + 6h}), 3);
  // From 18:00 to 09:00, less the hour that is skipped.
  EXPECT_EQ(allowance_at(policy, "main", {kSunday - 7h}).longest, 14h);
  EXPECT_EQ(next_start(policy, "main", 14h + 30min, {kSunday - 12h}), Instant{kSunday + 16h});
  EXPECT_EQ(next_start(policy, "main", 16h, {kSunday}), std::nullopt);
  EXPECT_EQ(longest_ever(policy, "main", {kSunday}), 15h);
}

RC_GTEST_PROP(Timetable, LetsAJobStartJustIfItNeverHasMoreLeftThanIsAllowed, ()) {
  const Policy policy = day_and_night();
  const auto half_hours = [](int least, int end) {
    return *rc::gen::resize(100, rc::gen::inRange(least, end)) * 30min;
  };
  const Instant start{kSunday + half_hours(-150, 150)};
  const Duration limit = half_hours(1, 40);
  bool is_allowed = true;
  for (Duration run = 0s; run < limit; run += 30min) {
    const Duration since_monday = policy.zone.reading_at(start + run) - kSunday + 6 * 24h;
    const Duration hour = since_monday % 24h;
    const bool is_week_night = (since_monday - 18h) / 24h % 7 < 5;
    if (limit - run > (hour >= 8h && hour < 18h ? 1h : is_week_night ? 6h : 999h))
      is_allowed = false;
  }
  RC_ASSERT((next_start(policy, "main", limit, start) == start) == is_allowed);
}

}  // namespace
}  // namespace muster::schedule

#include "agent/login/admission.h"

#include <gtest/gtest.h>

#include "agent/assignment_fixture.h"

namespace muster::agent {
namespace {

TEST(Logins, GoToTheLatestOfTheUsersRunningJobs) {
  std::vector<AttemptFile> files(5, {{start_of({})}, /*has_begun=*/true});
  for (std::size_t i = 0; i < files.size(); ++i) {
    files[i].assignment.token = std::to_string(i);
    files[i].assignment.start.allocated = {Duration(i)};
  }
  files[2].assignment.start.user = UserId{1001};
  files[3].outcome.emplace();
  files[4].has_begun = false;
  Strings tokens;
  for (const Assignment& one : attempts_of(UserId{1000}, files)) tokens.push_back(one.token);
  EXPECT_EQ(tokens, (Strings{"1", "0"}));
}

TEST(Logins, NeedABookingThatIsTheirsForThisNodeAndForNow) {
  const model::Booking own{.owner = UserId{1000}, .nodes = {"n1"}, .from = {1h}, .until = {3h}};
  const auto admits = [](const model::Booking& booking, const char* node, Duration now) {
    return has_booking(UserId{1000}, node, {.bookings = {booking}, .groups = {"chem"}}, {now});
  };
  EXPECT_TRUE(admits(own, "n1", 1h));
  EXPECT_FALSE(admits(own, "n2", 2h));
  EXPECT_FALSE(admits(own, "n1", 59min));
  EXPECT_FALSE(admits(own, "n1", 3h));

  model::Booking other = own;
  other.owner = UserId{1001};
  EXPECT_FALSE(admits(other, "n1", 2h));
  other.group = "chem";
  EXPECT_TRUE(admits(other, "n1", 2h));
  other.state = model::Booking::State::kReleased;
  EXPECT_FALSE(admits(other, "n1", 2h));
}

}  // namespace
}  // namespace muster::agent

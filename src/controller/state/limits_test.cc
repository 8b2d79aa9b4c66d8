#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "controller/cluster_fixture.h"

namespace muster::controller {
namespace {

class SubmittedLimitTest : public ClusterTest {
 protected:
  void allow(int for_user, int for_small) {
    const auto config = config::parse_config(
        fmt::format("controller = 'h'\n[[nodes]]\nnames = 'n[1-3]'\n[[queue]]\nname = 'main'\n"
                    "[[queue]]\nname = 'small'\nper_user.submitted = {}\n"
                    "[[limit]]\nper = 'user'\nsubmitted = {}\n",
                    for_small, for_user),
        "t", "/");
    ASSERT_TRUE(cluster_.reconfigure(config.value(), now_));
    for_user_ = for_user;
    for_small_ = for_small;
  }

  /// Counted afresh, from the saved jobs.
  bool has_room(int more, int more_in_small) const {
    int all = 0;
    int in_small = 0;
    for (const auto& [id, one] : archive_.jobs) {
      all += is_over(one.state) ? 0 : 1;
      in_small += !is_over(one.state) && one.spec().queue == "small" ? 1 : 0;
    }
    return (more == 0 || all + more <= for_user_) &&
           (more_in_small == 0 || in_small + more_in_small <= for_small_);
  }

  int for_user_ = 0;
  int for_small_ = 0;
};

RC_GTEST_FIXTURE_PROP(SubmittedLimitTest, CountsFollowSubmissionsChangesEndsAndReloads, ()) {
  allow(6, 3);
  for (int step = 0; step < 40; ++step) {
    const int choice = *rc::gen::inRange(0, 8);
    const std::string queue = *rc::gen::element<std::string>("main", "small");
    const JobId id{*rc::gen::inRange<std::uint64_t>(1, archive_.jobs.size() + 2)};
    const bool is_waiting =
        archive_.jobs.contains(id) && job(id).state == model::JobState::kPending;
    if (choice < 4) {
      model::JobSpec spec;
      spec.queue = queue;
      spec.account = fmt::format("project{}", step);
      if (choice == 0) spec.array = {1, 2};
      const int count = choice == 0 ? 2 : 1;
      const bool fits = has_room(count, queue == "small" ? count : 0);
      RC_ASSERT(try_submit(spec).has_value() == fits);
    } else if (choice == 4 && is_waiting && !job(id).name.index) {
      const bool fits = queue == job(id).spec().queue || has_room(0, queue == "small" ? 1 : 0);
      const protocol::ChangeJobs change{{{id}}, model::SpecChange::of({.queue = queue})};
      RC_ASSERT(call(kAda, change).has_value() == fits);
    } else if (choice == 5) {
      allow(*rc::gen::inRange(1, 12), *rc::gen::inRange(1, 6));
    } else if (is_waiting) {
      RC_ASSERT(call(kAda, protocol::CancelJobs{{{id}}}).has_value());
    }
    archive_.save(cluster_.changes());
    cluster_.on_saved();
  }
}

}  // namespace
}  // namespace muster::controller

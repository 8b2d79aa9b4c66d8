#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <numeric>

#include "controller/calls/job_page.h"
#include "controller/cluster_fixture.h"

namespace muster::controller {
namespace {

class ListingTest : public ClusterTest {
 protected:
  /// The entries of all the pages, none of which may be much larger than a page should be.
  std::vector<protocol::JobView> list(protocol::ListJobs query = {}) {
    std::vector<protocol::JobView> entries;
    for (pages_ = 1;; ++pages_) {
      const protocol::JobPage page = call(kBob, query).value();
      EXPECT_LT(protocol::encode_reply(page).size(), 2 * kPageBytes);
      entries.insert(entries.end(), page.jobs.begin(), page.jobs.end());
      if (!page.more_after) return entries;
      query.after = *page.more_after;
    }
  }

  /// "2 3-9": the ids for which each entry stands.
  std::string ids(const protocol::ListJobs& query = {}) {
    Strings all;
    for (const protocol::JobView& entry : list(query)) {
      std::uint64_t last = number(entry.job.id) - 1;
      for (const protocol::IndexRange& range : entry.elements) last += range.count;
      all.push_back(fmt::format("{}", number(entry.job.id)) +
                    (entry.elements.empty() ? "" : fmt::format("-{}", last)));
    }
    return join(all, " ");
  }

  static std::vector<std::uint32_t> indices(std::size_t count) {
    std::vector<std::uint32_t> all(count);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  std::size_t pages_ = 0;
};

TEST_F(ListingTest, CarriesAnArraysWaitingElementsAsOneEntry) {
  const JobId array = submit({.array = indices(1000), .array_limit = 2});
  settle();
  EXPECT_EQ(ids(), "2 3 4-1001");
  ASSERT_TRUE(call(kAda, protocol::HoldJobs{{{array, 500}}}));
  ASSERT_TRUE(
      call(kAda, protocol::ChangeJobs{{{array, 700}}, model::SpecChange::of({.name = "x"})}));
  settle();
  EXPECT_EQ(ids(), "2 3 4-501 502 503-701 702 703-1001");
  EXPECT_EQ(ids({.after = JobId{900}}), "901-1001");
}

TEST_F(ListingTest, PagesBulkyHistoryByItsBytes) {
  const model::JobSpec bulky{.components = {{.excluded_nodes = Strings(1000, "n1")}}, .held = true};
  for (int i = 0; i < 300; ++i) ASSERT_TRUE(call(kAda, protocol::CancelJobs{{{submit(bulky)}}}));
  settle();
  EXPECT_EQ(list({.ended_since = Instant{}}).size(), 300U);
  EXPECT_GT(pages_, 3U);
}

TEST_F(ListingTest, FiltersJobsInMemoryAndInTheArchiveAlike) {
  for (const char* name : {"a", "b", "a", "b"})
    submit({.name = name, .components = {{.exclusive = true}}});
  settle();
  now_ = now_ + 1min;
  report(JobId{1}, "n1", exited(1));
  const Instant since = now_;
  EXPECT_EQ(ids({.filter = {.names = {"a"}}}), "3");
  EXPECT_EQ(ids({.ended_since = since, .filter = {.names = {"a"}}}), "1 3");
  EXPECT_EQ(ids({.ended_since = since + 1s, .filter = {.names = {"a"}}}), "3");
  EXPECT_EQ(ids({.ended_since = since, .filter = {.nodes = {"n1"}}}), "1 4");
  EXPECT_EQ(ids({.ended_since = since, .filter = {.states = {model::JobState::kFailed}}}), "1");
  EXPECT_EQ(ids({.ended_since = since, .filter = {.users = {kBob.user}}}), "");
  EXPECT_EQ(ids({.ended_since = since, .last = 2}), "3 4");
}

RC_GTEST_FIXTURE_PROP(ListingTest, FoldsAnyIndicesWithoutLoss, ()) {
  const auto wanted =
      *rc::gen::nonEmpty(rc::gen::container<std::set<std::uint32_t>>(rc::gen::inRange(0U, 200U)));
  submit({.held = true, .array = {wanted.begin(), wanted.end()}});
  const auto entries = list();
  RC_ASSERT(entries.size() == 1U);
  std::set<std::uint32_t> listed{*entries[0].job.name.index};
  for (const auto& [first, step, count] : entries[0].elements) {
    for (std::uint32_t i = 0; i < count; ++i) listed.insert(first + i * step);
  }
  RC_ASSERT(listed == wanted);
}

TEST_F(ListingTest, CountsInputFilesAndOptionsForStepsInAPagesSize) {
  model::JobSpec spec{.held = true, .stdin_path = std::string(4000, 'i')};
  spec.first().step_defaults["DISTRIBUTION"] = std::string(4000, 'd');
  for (int i = 0; i < 100; ++i) submit(spec);
  EXPECT_EQ(list().size(), 100U);
}

}  // namespace
}  // namespace muster::controller

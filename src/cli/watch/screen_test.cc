#include "cli/watch/screen.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::cli {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

client::Overview cluster_of(std::size_t nodes, std::uint32_t cpus) {
  client::Overview overview;
  for (std::size_t i = 1; i <= nodes; ++i)
    overview.nodes.push_back({.name = fmt::format("n{}", i), .state = "idle", .total = {cpus}});
  return overview;
}

void start_on(client::Overview& overview, std::size_t node, std::uint32_t cpus) {
  const JobId id{overview.started.size() + 1};
  const model::Allocation allocation{{.node = overview.nodes.at(node).name, .resources = {cpus}}};
  const model::Job job{.id = id,
                       .name = {id},
                       .revision = {.current = std::make_shared<model::JobSpec>()},
                       .state = model::JobState::kRunning,
                       .attempts = {{.allocation = allocation}}};
  overview.started.push_back({job});
}

Strings plain_screen(const client::Overview& overview, Viewport viewport) {
  Legend legend(Colours::kNone);
  legend.update(overview.started);
  return draw_screen(overview, legend, viewport);
}

TEST(Top, GivesEachCoreACellWhereThereIsRoom) {
  client::Overview overview = cluster_of(3, 4);
  start_on(overview, 0, 1);
  start_on(overview, 0, 2);
  start_on(overview, 1, 1);
  overview.nodes[1].state = "drained";
  overview.nodes[2].state = "down";
  EXPECT_THAT(plain_screen(overview, {80, 24}), Contains("n1 ABB.  n2 C~~~  n3 !!!!"));
}

TEST(Top, ShowsEachOfAThousandNodesOnASmallTerminal) {
  client::Overview overview = cluster_of(1000, 64);
  for (std::size_t i = 0; i < 990; ++i) start_on(overview, i, 64);
  overview.nodes[998].state = "down";
  const Strings roomy = plain_screen(overview, {132, 43});
  EXPECT_THAT(roomy, Contains(HasSubstr("a cell is 1 node")));
  EXPECT_THAT(roomy, Contains("n991  ........!."));
  const Strings small = plain_screen(overview, {80, 24});
  EXPECT_THAT(small, Contains(HasSubstr("a cell is 2 nodes")));
  EXPECT_THAT(small, Contains(testing::EndsWith("....!")));
}

TEST(Top, AJobKeepsItsLetter) {
  client::Overview overview = cluster_of(1, 4);
  start_on(overview, 0, 1);
  start_on(overview, 0, 1);
  Legend legend(Colours::kNone);
  legend.update(overview.started);
  start_on(overview, 0, 2);
  overview.started.erase(overview.started.begin());
  legend.update(overview.started);
  EXPECT_THAT(draw_grid(overview, legend, 80, 5).lines, ElementsAre("n1 BAA."));
}

TEST(Top, CutsByColumnsAndEscapesControls) {
  EXPECT_EQ(fitted("計算機", 5), "計算 ");
  EXPECT_EQ(fitted("\x1b[2J", 8), "\\x1b[2J ");
}

RC_GTEST_PROP(Top, FitsAnyTerminal, ()) {
  const auto up_to = [](std::size_t most) { return *rc::gen::inRange<std::size_t>(1, most + 1); };
  client::Overview overview = cluster_of(up_to(2000), static_cast<std::uint32_t>(up_to(300) - 1));
  for (std::size_t jobs = up_to(80); jobs > 1; --jobs)
    start_on(overview, up_to(overview.nodes.size()) - 1, static_cast<std::uint32_t>(up_to(99)));
  const Viewport viewport{up_to(250), up_to(70), up_to(200)};
  const Strings lines = plain_screen(overview, viewport);
  RC_ASSERT(lines.size() == *viewport.rows);
  for (const std::string& line : lines) RC_ASSERT(line.size() <= viewport.columns);
}

}  // namespace
}  // namespace muster::cli

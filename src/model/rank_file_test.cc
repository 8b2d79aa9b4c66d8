#include "model/rank_file.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "base/text.h"

namespace muster::model {
namespace {

using resource::Level;
using resource::ListedCpus;

TEST(RankFile, GivesEachRankItsHostAndCores) {
  const RankFile file =
      parse_rank_file("\uFEFF# two\r\nrank 1=+n2 slot=1:0,2\r\nrank 0 = a slot=0-1\r\n", "f")
          .value();
  EXPECT_TRUE(file.hosts.at(0).name == "a" && file.hosts.at(1).name == "+n2");
  EXPECT_THAT(file.cpus, testing::ElementsAre(ListedCpus{Level::kCore, {0, 1}},
                                              ListedCpus{Level::kCore, {0, 2}, 1}));
}

TEST(RankFile, AMistakeIsShownWithItsLine) {
  EXPECT_THAT(parse_rank_file("rank 0=a slot=0\nrank 0=b slot=0", "f").error().text(),
              testing::HasSubstr("f:2"));
  EXPECT_THAT(parse_rank_file("rank 1=a slot=0", "f").error().text(), testing::HasSubstr("rank 0"));
}

RC_GTEST_PROP(RankFile, AnyTextGivesRanksOrAReason, ()) {
  const auto piece = rc::gen::oneOf(
      rc::gen::element<std::string>("\nrank 0=a slot=", "\nrank ", "=", " slot=", "0", "1",
                                    "4294967295", "-", ":", ",", "*", "+n", "#"),
      rc::gen::scale(0.05, rc::gen::arbitrary<std::string>()));
  for (int tries = 0; tries < 50; ++tries) {
    const auto pieces = *rc::gen::container<Strings>(*rc::gen::inRange(1U, 9U), piece);
    const auto file = parse_rank_file(join(pieces, ""), "f");
    RC_ASSERT((file ? !file->hosts.empty() && file->hosts.size() == file->cpus.size()
                    : !file.error().cause.empty()));
  }
}

}  // namespace
}  // namespace muster::model

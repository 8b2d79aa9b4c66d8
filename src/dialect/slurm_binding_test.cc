#include "dialect/slurm_binding.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "base/text.h"

namespace muster::dialect::slurm {
namespace {

using resource::Level;
using Over = Distribution::Over;

resource::Binding cpu_binding(std::string_view text) {
  resource::Binding binding;
  EXPECT_TRUE(read_cpu_binding(text, binding)) << text;
  return binding;
}

TEST(Distribution, NamesNodesThenSocketsThenPacking) {
  const Distribution all = parse_distribution("cyclic:cyclic:block,Pack").value();
  EXPECT_TRUE(all.nodes == Over::kCyclic && all.is_cyclic_over_sockets && all.packs);
  EXPECT_EQ(parse_distribution("plane=4")->plane_size, 4U);
  EXPECT_EQ(parse_distribution("*:block")->nodes, Over::kBlock);
  for (const char* bad : {"round", "plane=0", "block:plane", "block,tight"})
    EXPECT_FALSE(parse_distribution(bad)) << bad;
}

TEST(CpuBind, TakesLevelsMapsAndMasks) {
  EXPECT_EQ(cpu_binding("verbose,ldoms").to, Level::kNuma);
  EXPECT_TRUE(cpu_binding("v,cores").show);
  using Listed = std::vector<resource::ListedCpus>;
  EXPECT_EQ(cpu_binding("map_cpu:3*2,0x10").listed,
            (Listed{{.numbers = {3}}, {.numbers = {3}}, {.numbers = {16}}}));
  EXPECT_EQ(cpu_binding("mask_cpu:0x5,10000000000000000").listed,
            (Listed{{.numbers = {0, 2}}, {.numbers = {64}}}));
}

TEST(GpuBind, TakesMapsMasksAndCounts) {
  using Listed = std::vector<resource::GpuPositions>;
  EXPECT_EQ(parse_gpu_binding("map_gpu:1,0")->listed, (Listed{{1}, {0}}));
  EXPECT_EQ(parse_gpu_binding("verbose,mask_gpu:0xC")->listed, (Listed{{2, 3}}));
  EXPECT_EQ(parse_gpu_binding("single:2")->ranks_per_gpu, 2U);
  EXPECT_FALSE(parse_gpu_binding("none")->is_set());
  EXPECT_FALSE(parse_gpu_binding("per_task:0"));
}

RC_GTEST_PROP(Binding, AnyTextGivesABindingThatCanBeAppliedOrAReason, ()) {
  const auto piece = rc::gen::oneOf(
      rc::gen::element<std::string>("map_cpu:", "mask_cpu:", "map_ldom:", "mask_gpu:", "map_gpu:",
                                    "map_mem:", "single:", "per_task:", "plane=", "cyclic", "v,",
                                    "0", "1", "0x", "f", "4294967295", "*", ",", ":", "-"),
      rc::gen::scale(0.05, rc::gen::arbitrary<std::string>()));
  const auto host = resource::Topology::flat(4);
  const resource::Gpus gpus{{"0"}, {"1"}};
  const auto is_explained = [](const auto& result) {
    return result || !result.error().cause.empty();
  };
  for (int tries = 0; tries < 50; ++tries) {
    const std::string text =
        join(*rc::gen::container<Strings>(*rc::gen::inRange(1U, 6U), piece), "");
    resource::Binding binding;
    RC_ASSERT(is_explained(read_cpu_binding(text, binding).and_then([&] {
      return bind_ranks(binding, host, std::vector<resource::LocalRank>(3));
    })));
    RC_ASSERT(is_explained(parse_gpu_binding(text).and_then([&](const auto& found) {
      return bind_gpus(found, gpus, std::vector<resource::CpuSet>(3));
    })));
    RC_ASSERT(is_explained(parse_memory_binding(text)) && is_explained(parse_distribution(text)));
  }
}

}  // namespace
}  // namespace muster::dialect::slurm

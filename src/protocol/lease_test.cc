#include "protocol/lease.h"

#include <gtest/gtest.h>

#include <random>

namespace muster::protocol {
namespace {

LeaseHolder holder_of(const Strings& witnesses) {
  Lease lease{.from = 100s, .length = 24s};
  for (const std::string& host : witnesses) lease.witnesses.push_back({host});
  LeaseHolder holder(7);
  holder.on(lease);
  return holder;
}

TEST(Lease, IsNotHeldBeforeItIsGrantedAndHasNoEndWithoutWitnesses) {
  EXPECT_FALSE(LeaseHolder(1).holds(0s));
  EXPECT_TRUE(holder_of({}).holds(1000h));
  EXPECT_FALSE(holder_of({}).begin_round("n1", 1000h));
}

TEST(Lease, IsExtendedFromWhenMostWitnessesWereAsked) {
  LeaseHolder holder = holder_of({"a", "b", "c"});
  EXPECT_FALSE(holder.begin_round("n1", 107s));
  const std::uint64_t round = holder.begin_round("n1", 110s).value().round;
  holder.on_answer(round, "a", 111s);
  holder.on_answer(round, "a", 111s);
  holder.on_answer(round - 1, "b", 111s);
  EXPECT_FALSE(holder.holds(124s));
  holder.on_answer(round, "b", 120s);
  holder.on({.from = 101s, .length = 24s, .witnesses = holder.witnesses()});
  EXPECT_TRUE(holder.holds(133s)) << "a grant that came late has shortened it";
  EXPECT_FALSE(holder.holds(134s));
}

TEST(Lease, ThatHasRunOutIsNotRevivedByWitnesses) {
  LeaseHolder holder = holder_of({"a", "b"});
  const std::uint64_t round = holder.begin_round("n1", 123s).value().round;
  for (const char* witness : {"a", "b"}) holder.on_answer(round, witness, 124s);
  EXPECT_FALSE(holder.holds(124s));
  EXPECT_FALSE(holder.begin_round("n1", 130s).value().is_probe);
  EXPECT_TRUE(holder.begin_round("n1", 131s).value().is_probe);
}

TEST(Renewal, OpensOnlyUnchangedAndWithItsNodesKey) {
  const auto key_of = [](const std::string& node) { return witness_key("secret", node); };
  const std::string sealed = seal({"n1", 5}, key_of("n1"));
  EXPECT_EQ(unseal(sealed, key_of).value().round, 5U);
  EXPECT_FALSE(unseal(seal({"n2", 5}, key_of("n1")), key_of));

  std::minstd_rand random(1);
  for (int i = 0; i < 2000; ++i) {
    std::string damaged = sealed;
    char& byte = damaged[random() % damaged.size()];
    byte = static_cast<char>(static_cast<unsigned char>(byte) ^ (1 + random() % 127));
    damaged.resize(i % 2 == 0 ? damaged.size() : random() % (2 * damaged.size()));
    EXPECT_FALSE(unseal(damaged, key_of));
  }
}

}  // namespace
}  // namespace muster::protocol

#include "shepherd/pmi/process_mapping.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <cstdio>
#include <vector>

namespace muster::shepherd::pmi {
namespace {

using Hosts = std::vector<std::uint32_t>;

/// As MPICH reads it.
Hosts decode(const std::string& text, std::size_t ranks) {
  Hosts once;
  for (std::size_t at = 0; (at = text.find(",(", at + 1)) != std::string::npos;) {
    unsigned first = 0, count = 0, each = 0;
    std::sscanf(text.c_str() + at, ",(%u,%u,%u)", &first, &count, &each);
    for (unsigned i = 0; i < count; ++i) once.insert(once.end(), each, first + i);
  }
  Hosts all;
  while (all.size() < ranks) all.push_back(once[all.size() % once.size()]);
  return all;
}

RC_GTEST_PROP(ProcessMapping, IsShortAndRightOrElseAbsent, ()) {
  const auto hosts = *rc::gen::nonEmpty(rc::gen::container<Hosts>(rc::gen::inRange(0U, 5U)));
  const auto mapping = process_mapping(hosts);
  RC_ASSERT(mapping || hosts.size() > 80);
  RC_ASSERT((!mapping || (mapping->size() < 674 && decode(*mapping, hosts.size()) == hosts)));
}

TEST(ProcessMapping, ALongRoundRobinIsGivenOnce) {
  Hosts hosts;
  for (std::uint32_t rank = 0; rank < 128'000; ++rank) hosts.push_back(rank % 1000);
  EXPECT_EQ(process_mapping(hosts), "(vector,(0,1000,1))");
}

}  // namespace
}  // namespace muster::shepherd::pmi

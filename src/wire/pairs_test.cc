#include "wire/pairs.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <map>

namespace muster::wire {
namespace {

RC_GTEST_PROP(Pairs, ASearchFindsTheLastValueOfEachKeyAndNothingElse, ()) {
  const auto text = rc::gen::resize(
      3, rc::gen::container<std::string>(rc::gen::element('a', 'n', ' ', '\n', '%', '\xff')));
  std::map<std::string, std::string> expected;
  std::string lines;
  for (int left = *rc::gen::inRange(0, 40); left > 0; --left) {
    const std::string key = *text;
    expected[key] = *text;
    lines += pair_line(key, expected[key]);
  }
  const std::string sorted = sorted_pairs(lines);
  for (const auto& [key, value] : expected)
    RC_ASSERT(find_pair(sorted, key).value_or("?") == value);
  const std::string other = *text;
  RC_ASSERT(find_pair(sorted, other).has_value() == expected.contains(other));
}

}  // namespace
}  // namespace muster::wire

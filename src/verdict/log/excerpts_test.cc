#include "verdict/log/excerpts.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <set>

#include "base/text.h"

namespace muster::verdict::log {
namespace {

RC_GTEST_PROP(Excerpts, HoldTheEndAndWhatIsAroundAMarkAndLittleElse, ()) {
  const auto count = *rc::gen::inRange<std::uint64_t>(1, 30'000).as("lines");
  const auto mark = *rc::gen::inRange<std::uint64_t>(1, count + 1).as("mark");
  const auto piece = *rc::gen::inRange<std::uint64_t>(1, 5'000).as("lines in a piece");
  Excerpts excerpts;
  for (std::uint64_t first = 1; first <= count; first += piece) {
    std::string text;
    for (std::uint64_t n = first; n < first + piece && n <= count; ++n) {
      text += fmt::format("{:>24}\n", n);
      if (n == mark) excerpts.mark(n);
    }
    excerpts.add(text, first);
  }
  std::set<std::uint64_t> kept;
  for (const Excerpt& excerpt : excerpts.finish(count)) {
    std::uint64_t number = excerpt.first_line;
    for (const std::string_view line : words(excerpt.text)) {
      RC_ASSERT(parse_integer<std::uint64_t>(line) == number);
      RC_ASSERT(kept.insert(number++).second);
    }
  }
  for (const std::uint64_t wanted :
       {mark - std::min<std::uint64_t>(mark - 1, 400), mark, std::min(mark + 200, count), count})
    RC_ASSERT(kept.contains(wanted));
  RC_ASSERT(kept.size() <= 1002U);
}

}  // namespace
}  // namespace muster::verdict::log

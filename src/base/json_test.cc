#include "base/json.h"

#include <gtest/gtest.h>

namespace muster {
namespace {

TEST(Json, KeepsKeyOrderAndWritesAbsentValuesAsNull) {
  const Json json = Json::Object{{"z", std::optional<int>()}, {"a", std::vector<int>{1}}};
  EXPECT_EQ(json.text(), "{\n  \"z\": null,\n  \"a\": [\n    1\n  ]\n}\n");
}

TEST(Json, SurvivesBytesThatAreNotUtf8) {
  EXPECT_EQ(Json("a\xFF\x1B").text(), "\"a\\ufffd\\u001b\"\n");
}

}  // namespace
}  // namespace muster

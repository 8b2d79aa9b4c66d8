#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "web/fields.h"
#include "web/guard.h"
#include "web/metrics.h"

namespace muster::web {
namespace {

using testing::HasSubstr;

TEST(Guard, OnLoopbackKnowsOnlyItsOwnNames) {
  const Guard guard{.url = "https://HPC.example.org/muster/"};
  const auto knows = [&](const char* host) {
    return guard.check_host({.headers = {{"host", host}}}).has_value();
  };
  for (const char* host : {"localhost:9000", "127.0.0.1:8433", "[::1]:8433", "hpc.example.org"})
    EXPECT_TRUE(knows(host)) << host;
  for (const char* host : {"example.org", "127.0.0.1.example.org", "localhost.example.org:8433"})
    EXPECT_FALSE(knows(host)) << host;
}

TEST(Guard, TakesAnotherPortForAnotherSite) {
  const auto admits = [](Texts headers) {
    headers["host"] = "localhost:8433";
    return Guard{}.check_origin({.headers = headers}).has_value();
  };
  EXPECT_TRUE(admits({}));
  EXPECT_TRUE(admits({{"origin", "http://localhost:8433"}}));
  EXPECT_TRUE(admits({{"origin", "https://a.proxy"}, {"sec-fetch-site", "same-origin"}}));
  EXPECT_FALSE(admits({{"origin", "http://localhost:9000"}}));
  EXPECT_FALSE(admits({{"origin", "null"}}));
  EXPECT_FALSE(admits({{"sec-fetch-site", "same-site"}}));
}

TEST(Parameters, ReadsTheQueryAndTheBody) {
  Parameters fields(
      {.query = {{"mine", "1"}},
       .body = R"({"count": 2, "on": ["a", "b"], "at": "1970-01-01T02:00:00.5+01:00"})"});
  EXPECT_TRUE(fields.flag("mine"));
  EXPECT_EQ(fields.number("count"), 2);
  EXPECT_EQ(fields.instant("at"), Instant{1h});
  EXPECT_THAT(fields.check().error().cause, HasSubstr("'on'"));
  EXPECT_EQ(fields.text("on"), "a,b");
  EXPECT_TRUE(fields.check());
}

TEST(Parameters, RefusesATimeThatIsNotOneMoment) {
  for (const char* text :
       {"2031-03-09T13:05:00", "2031-02-30T00:00:00Z", "2031-03-09T13:05:00Zx"}) {
    Parameters fields({.query = {{"at", text}}});
    EXPECT_FALSE(fields.instant("at")) << text;
    EXPECT_FALSE(fields.check());
  }
}

RC_GTEST_PROP(Parameters, ReadsEveryTimeThatItIsSent, (std::uint32_t seconds)) {
  const Instant at{std::chrono::seconds(seconds)};
  Parameters fields({.body = Json(Json::Object{{"at", format_utc(at)}}).text()});
  RC_ASSERT(fields.instant("at").value().since_epoch.count() == at.since_epoch.count());
}

RC_GTEST_PROP(Parameters, RefusesNoise, (const std::string& noise)) {
  RC_ASSERT(!Parameters({.body = R"({"a":)" + noise}).check().has_value());
}

TEST(Metrics, EscapeTheirLabels) {
  const protocol::NodeList nodes{{{.name = "n\"1\n", .state = "busy", .millidegrees = 61500}}};
  const std::string text = metrics_of(nodes, {}, {});
  EXPECT_THAT(text, HasSubstr(R"(muster_node_temperature_celsius{node="n\"1\\x0a"} 61.5)"));
  EXPECT_THAT(text, HasSubstr(R"(muster_nodes{state="down"} 0)"));
}

}  // namespace
}  // namespace muster::web

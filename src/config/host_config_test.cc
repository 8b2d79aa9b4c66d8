#include "config/host_config.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "wire/codec.h"

namespace muster::config {
namespace {

TEST(HostSettings, HoldNoSecretOfAnotherHostOrOfTheController) {
  const auto config = parse_config(R"(
controller = 'head'
login_hosts = 'login'
[[nodes]]
names = 'n[1-2]'
bmc = '{node}-SECRET'
[jobs]
submit_filter = 'SECRET'
[mail]
sendmail = ['SECRET']
[alerts]
command = 'SECRET'
[power]
ipmitool = ['ipmitool', '-P', 'SECRET']
[room]
hosts = 'login'
command = 'SECRET'
[[service]]
unit = 'db'
test = 'SECRET'
hosts = 'n2'
[[check]]
name = 'theirs'
command = 'SECRET'
hosts = 'n2,login'
[[check]]
name = 'ours'
command = 'for-nodes'
)",
                                   "m.toml", "/d");
  ASSERT_TRUE(config) << config.error().text();
  const auto sent_to = [&](const char* host) {
    return wire::encode(*host_config(*config, host).settings);
  };
  EXPECT_THAT(sent_to("n1"), testing::Not(testing::HasSubstr("SECRET")));
  EXPECT_THAT(sent_to("n1"), testing::HasSubstr("for-nodes"));
  EXPECT_THAT(sent_to("login"), testing::Not(testing::HasSubstr("for-nodes")));
  EXPECT_EQ(host_config(*config, "login").settings->checks->room.command.back(), "SECRET");
}

TEST(Contact, IsAllOnlyIfTheFileHasNothingElse) {
  const auto is_all = [](std::string_view text) {
    return parse_contact(text, "m.toml", "/d").value().is_all;
  };
  EXPECT_TRUE(is_all("\xEF\xBB\xBF# Ours.\r\ncontroller = 'head'\r\nport = 9\r\nstate = 's'"));
  EXPECT_FALSE(is_all("controller = 'head'\nprot = 9"));
  EXPECT_FALSE(is_all("controller = 'head'\n[[nodes]\n"));
  EXPECT_EQ(parse_contact("controller = 'h'\nport = 0", "m.toml", "/d").error().place,
            "m.toml:2: port");
}

RC_GTEST_PROP(Contact, IsReadWhateverFollowsTheFirstTable, (const std::string& rest)) {
  const auto contact =
      parse_contact(fmt::format("controller = 'head'\nstate = '/s'\n[jobs]\n{}", rest), "m", "/d");
  RC_ASSERT(contact.has_value());
  RC_ASSERT(contact->config.controller == "head" && contact->config.state_folder == "/s");
  RC_ASSERT(!contact->is_all);
}

TEST(Digest, IgnoresHowAnEditorSavedTheFile) {
  EXPECT_EQ(digest_of("a = 1\nb = 2\n"), digest_of("\xEF\xBB\xBF"
                                                   "a = 1\r\nb = 2"));
  EXPECT_NE(digest_of("a = 1\nb = 2\n"), digest_of("a = 1\nb = 3\n"));
}

}  // namespace
}  // namespace muster::config

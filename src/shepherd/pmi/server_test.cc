#include "shepherd/pmi/server.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::shepherd::pmi {
namespace {

using testing::ElementsAre;

constexpr ProcessId kFirst{};
constexpr ProcessId kSecond{{}, Rank{1}};

Server server_of_two_in_three() {
  Server server("launch", "a");
  server.add_world(
      {.layout = {.hosts = {"a", "b"}, .host_of_rank = {0, 0, 1}, .program_sizes = {3}}});
  return server;
}

template <class Message>
Message message_in(const Effects& effects) {
  return std::get<Message>(std::get<wire::Message>(effects.at(0)));
}

std::string reply_in(const Effects& effects) { return std::get<Reply>(effects.at(0)).bytes; }

TEST(PmiServer, ABarrierSharesWhatEachHostHasPut) {
  Server server = server_of_two_in_three();
  static_cast<void>(server.on_line(kFirst, "cmd=put kvsname=w key=mine value=a=1"));
  EXPECT_TRUE(server.on_line(kFirst, "cmd=barrier_in").empty());
  const auto fence = message_in<wire::Fence>(server.on_line(kSecond, "cmd=barrier_in"));
  EXPECT_THAT(reply_in(server.on_line(kFirst, "cmd=get key=theirs")), testing::HasSubstr("rc=-1"));
  EXPECT_EQ(server.on({fence.question, true, fence.data + "theirs 2\n"}).size(), 2U);
  EXPECT_TRUE(reply_in(server.on_line(kSecond, "cmd=get key=mine")).ends_with(" value=a=1\n"));
  EXPECT_TRUE(reply_in(server.on_line(kSecond, "cmd=get key=theirs")).ends_with(" value=2\n"));
}

TEST(PmiServer, AServiceNameMayHoldSpaces) {
  const auto publish = message_in<wire::Publish>(
      server_of_two_in_three().on_line(kFirst, "cmd=publish_name service=a b port=p q"));
  EXPECT_EQ(publish.entries.at(0).key, "a b");
  EXPECT_EQ(publish.entries.at(0).value, "p q");
}

TEST(PmiServer, ASpawnOfSeveralProgramsIsOneRequest) {
  Server server = server_of_two_in_three();
  Effects effects;
  for (const char* line : {"mcmd=spawn", "nprocs=2", "execname=x", "totspawns=2", "arg1=a b=c",
                           "argcnt=1", "endcmd", "mcmd=spawn", "nprocs=1", "execname=y",
                           "totspawns=2", "info_key_0=host", "info_val_0=b", "endcmd"}) {
    EXPECT_TRUE(effects.empty());
    effects = server.on_line(kFirst, line);
  }
  const auto spawn = message_in<wire::Spawn>(effects);
  EXPECT_THAT(spawn.programs.at(0).program.arguments, ElementsAre("x", "a b=c"));
  EXPECT_EQ(spawn.programs.at(1).host, "b");
}

RC_GTEST_PROP(PmiServer, EveryReplyToAnyWordsIsOneLineOfPmi, ()) {
  const auto word = rc::gen::oneOf(
      rc::gen::element<std::string>("cmd=get", "cmd=put", "cmd=init", "cmd=barrier_in", "endcmd",
                                    "mcmd=spawn", "cmd=abort", "key=", "value=", "exitcode=x"),
      rc::gen::container<std::string>(rc::gen::element('=', ' ', 'k', '\0')));
  Server server = server_of_two_in_three();
  for (int lines = 0; lines < 20; ++lines) {
    const auto words = *rc::gen::container<Strings>(*rc::gen::inRange(1U, 4U), word);
    for (const Effect& effect : server.on_line(kFirst, join(words, " "))) {
      const auto* reply = std::get_if<Reply>(&effect);
      RC_ASSERT((!reply || (reply->bytes.starts_with("cmd=") &&
                            reply->bytes.find('\n') + 1 == reply->bytes.size())));
    }
  }
}

}  // namespace
}  // namespace muster::shepherd::pmi

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <random>

#include "shepherd/pmi/server.h"
#include "wire/pairs.h"

namespace muster::shepherd::pmi {
namespace {

ProcessId rank_of(std::size_t rank) { return {{}, id_at<Rank>(rank)}; }

/// Ranks 0 and 2 are on the host a, and rank 1 on b.
Server server_on(const char* host) {
  Server server("launch", host);
  server.add_world(
      {.layout = {.hosts = {"a", "b"}, .host_of_rank = {0, 1, 0}, .program_sizes = {3}}});
  return server;
}

Effects request(Server& server, std::size_t rank, const Command& command) {
  return server.on_frame(rank_of(rank), frame_of(command).substr(6));
}

Command response_in(const Effect& effect) {
  std::string_view bytes = std::get<Reply>(effect).bytes;
  const Request frame = take_request(bytes).value_or(Request{});
  return frame.is_frame && bytes.empty() ? parse_command(frame.text).value_or(Command{})
                                         : Command{};
}

template <class Message>
Message last_message(const Effects& effects) {
  return std::get<Message>(std::get<wire::Message>(effects.back()));
}

rc::Gen<std::string> awkward_text() {
  return rc::gen::container<std::string>(
      rc::gen::element(';', '=', ' ', '\n', '%', 'n', 's', 'p', '1'));
}

RC_GTEST_PROP(Pmi2, CommandsSurviveBeingCutAnywhere, ()) {
  const auto field = rc::gen::pair(rc::gen::element<std::string>("key", "cmd"), awkward_text());
  const Command command{"kvs-put",
                        *rc::gen::resize(20, rc::gen::container<Command::Fields>(field))};
  const std::string stream = "cmd=init\n" + frame_of(command) + frame_of(command);
  std::string unread;
  std::vector<Command> commands;
  for (std::size_t at = 0, step = 0; at < stream.size(); at += step) {
    step = *rc::gen::inRange<std::size_t>(1, 30);
    unread += stream.substr(at, step);
    std::string_view rest = unread;
    while (const auto taken = take_request(rest)) {
      if (taken->is_frame) commands.push_back(parse_command(taken->text).value_or(Command{}));
    }
    unread.erase(0, unread.size() - rest.size());
  }
  RC_ASSERT(unread.empty());
  RC_ASSERT((commands == std::vector{command, command}));
}

RC_GTEST_PROP(Pmi2, AnyValueCrossesAFenceUnchanged, ()) {
  const std::string key = "k" + *awkward_text();
  const std::string value = *awkward_text();
  Server a = server_on("a");
  Server b = server_on("b");
  request(b, 1, {"kvs-put", {{"key", key}, {"value", value}}});
  const auto theirs = last_message<wire::Fence>(request(b, 1, {"kvs-fence"}));
  RC_ASSERT(request(a, 0, {"kvs-fence"}).empty());
  const auto ours = last_message<wire::Fence>(request(a, 2, {"kvs-fence"}));
  RC_ASSERT(a.on({ours.question, true, wire::sorted_pairs(ours.data + theirs.data)}).size() == 2U);
  const Command got = response_in(request(a, 0, {"kvs-get", {{"key", key}}}).at(0));
  RC_ASSERT(got["found"] == "TRUE");
  RC_ASSERT(got["value"] == value);
}

TEST(Pmi2, ANodeAttributeCanBeAwaitedByAThread) {
  Server server = server_on("a");
  EXPECT_EQ(response_in(request(server, 0, {"info-getnodeattr", {{"key", "k"}}}).at(0))["found"],
            "FALSE");
  EXPECT_TRUE(
      request(server, 0, {"info-getnodeattr", {{"thrid", "0x7"}, {"key", "k"}, {"wait", "TRUE"}}})
          .empty());
  const Effect woken =
      request(server, 2, {"info-putnodeattr", {{"key", "k"}, {"value", "v"}}}).at(1);
  EXPECT_EQ(std::get<Reply>(woken).to, rank_of(0));
  EXPECT_EQ(response_in(woken)["value"], "v");
  EXPECT_EQ(response_in(woken)["thrid"], "0x7");
}

TEST(Pmi2, ASpawnHasEachProgramsArgumentsAndHost) {
  Server server = server_on("a");
  const auto spawn = last_message<wire::Spawn>(server.on_frame(
      rank_of(0),
      "cmd=spawn;ncmds=2;preputcount=1;ppkey0=k;ppval0=v;subcmd=x;maxprocs=2;argc=1;argv0=a;;b;"
      "subcmd=y;maxprocs=1;argc=0;infokeycount=1;infokey0=host;infoval0=b;"));
  EXPECT_THAT(spawn.programs.at(0).program.arguments, testing::ElementsAre("x", "a;b"));
  EXPECT_EQ(spawn.programs.at(0).program.ranks, 2U);
  EXPECT_EQ(spawn.programs.at(1).host, "b");
  EXPECT_EQ(spawn.preput.at(0).value, "v");
}

TEST(Pmi2, AnUnknownRequestIsRefusedAndNotLeftToWait) {
  Server server = server_on("a");
  const Command refusal = response_in(request(server, 0, {"job-connect"}).at(0));
  EXPECT_EQ(refusal.name, "job-connect-response");
  EXPECT_EQ(refusal["rc"], "-1");
}

TEST(Pmi2, FuzzedStreamsGetOnlyWholeReplies) {
  const Strings names{"fullinit",         "kvs-put",          "kvs-get",         "kvs-fence",
                      "info-putnodeattr", "info-getnodeattr", "info-getjobattr", "ring",
                      "name-lookup",      "name-publish",     "spawn",           "abort"};
  const Strings keys{"key",   "value",    "wait", "thrid", "subcmd",
                     "argv0", "infoval0", "msg",  "jobid"};
  const Strings values{"", "TRUE", ";", "MPI_Abort(", "k", "universeSize"};
  std::mt19937 random(1);
  const auto any_of = [&](const Strings& some) { return some[random() % some.size()]; };
  Server server = server_on("a");
  int replies = 0;
  for (int round = 0; round < 10'000; ++round) {
    Command command{any_of(names)};
    while (random() % 4 != 0) command.fields.emplace_back(any_of(keys), any_of(values));
    std::string bytes = frame_of(command);
    while (random() % 2 != 0) bytes[random() % bytes.size()] = static_cast<char>(random());
    std::string_view rest = bytes;
    const auto taken = take_request(rest);
    if (!taken || !taken->is_frame) continue;
    for (const Effect& effect : server.on_frame(rank_of(2 * (random() % 2)), taken->text)) {
      if (!std::holds_alternative<Reply>(effect)) continue;
      ++replies;
      ASSERT_NE(response_in(effect)["rc"], "") << printable(bytes);
    }
  }
  EXPECT_GT(replies, 1000);
}

}  // namespace
}  // namespace muster::shepherd::pmi

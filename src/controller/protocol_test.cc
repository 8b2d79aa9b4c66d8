// Fuzzes the decoders, and the cluster behind them. The sanitisers are the judges of most of it.
#include <gmock/gmock.h>

#include <random>

#include "controller/cluster.h"
#include "controller/replay/memory_archive.h"

namespace muster::controller {
namespace {

std::string mutated(std::string bytes, std::minstd_rand& random) {
  const Strings telling{"\xC0",
                        "\x90",
                        "\x01",
                        "\xFF",
                        "\xDD\xFF\xFF\xFF\xFF",
                        "\xC6\xFF\xFF\xFF\xFF",
                        "\xCE\xFF\xFF\xFF\xFF",
                        "\xCF\x7F\xFF\xFF\xFF\xFF\xFF\xFF\xFF",
                        "\xD3\x80\x01\x01\x01\x01\x01\x01\x01",
                        "\xDF\xFF\xFF\xFF\xFF",
                        "\xC9\xFF\xFF\xFF\xFF",
                        std::string(300, '\x91')};
  for (auto edits = random() % 3; edits-- > 0 && !bytes.empty();) {
    const std::size_t at = random() % bytes.size();
    const auto kind = random() % 8;
    if (kind == 0) bytes.resize(at);
    if (kind == 1) bytes[at] = static_cast<char>(random());
    if (kind == 2 || kind == 3) bytes[at] = static_cast<char>(random() % 8);
    if (kind > 3) bytes.replace(at, 1, telling[random() % telling.size()]);
  }
  return bytes;
}

Strings sample_calls() {
  const request::Job job{.name = "a",
                         .nodes = 1,
                         .tasks = 2,
                         .cpus_per_task = 1,
                         .memory_per_cpu_mib = 5,
                         .gpus_per_node = 0,
                         .time_limit = 100ms,
                         .warning = {{10, 1ms}},
                         .begin = Instant{1ms},
                         .workdir = "/"};
  request::Job array = job;
  array.array = {1, 2};
  array.array_limit = 1;
  array.dependencies = {{.job = {JobId{1}}}};
  const client::JobNames names{{JobId{1}}, {JobId{2}, 1}};
  Strings frames;
  for (const client::Call& call : std::vector<client::Call>{
           client::Submit{"t", job, {"x"}}, client::Submit{"u", array, {"x"}},
           client::ListJobs{{}, true, {}, 3}, client::ListJobs{names},
           client::Act{client::Act::Verb::kRequeue, {{JobId{1}}}, 1, {}, {"n1"}},
           client::Act{client::Act::Verb::kHold, names, 1}, client::Change{{{JobId{2}}}, job, 1},
           client::Explain{{JobId{2}}}, client::ShowScript{{JobId{1}}},
           client::MarkNodes{{}, {"n2"}, "r"}, client::RunStep{"t", {JobId{1}}, {}, "n1", {"c"}}}) {
    frames.push_back(encode_call(call));
  }
  return frames;
}

TEST(Protocol, NoBytesFromAClientOrAnAgentBreakTheCluster) {
  const Report report{
      {JobId{1}, store::Attempt{1}},
      true,
      Outcome{.status = ExitStatus{1}, .from_log = {{}, "x"}, .ended = Instant{1ms}}};
  const Strings calls = sample_calls();
  const Strings reports{encode_up(report), encode_up(Hello{"b", {4, 100, 1}, "", {report}}),
                        encode_up(Hello{"b", {4, 100, 1}})};
  const std::string order =
      encode_down(Start{.seats = {{"n1"}}, .payload = {"x", {"y"}, {{"A", "b"}}}});
  const std::string reply = encode_reply(client::JobPage{{{}}});
  std::minstd_rand random(1);
  std::size_t decoded = 0;
  std::size_t refused = 0;
  for (int round = 0; round < 150; ++round) {
    MemoryArchive archive;
    Cluster cluster({.nodes = {{"n1"}, {"n2"}}}, archive, {}, {});
    for (Instant now; now < Instant{60s}; now = now + 1s) {
      const Caller caller{store::UserId{1}, random() % 2 == 0};
      const auto call = client::decode_call(mutated(calls[random() % calls.size()], random));
      ++(call ? decoded : refused);
      std::visit(
          [&](const auto& one) {
            if constexpr (requires { cluster.on(caller, one, now); })
              static_cast<void>(cluster.on(caller, one, now));
            if constexpr (requires { cluster.admit_step(caller, one); })
              static_cast<void>(cluster.admit_step(caller, one));
          },
          call.value_or(client::ListNodes{}));
      const auto up =
          decode_up(mutated(reports[random() % reports.size()], random)).value_or(Heartbeat{});
      if (const auto* hello = std::get_if<Hello>(&up)) cluster.on_hello("n1", *hello, now);
      if (const auto* one = std::get_if<Report>(&up)) cluster.on_report("n1", *one, now);
      static_cast<void>(decode_down(mutated(order, random)));
      static_cast<void>(client::decode_reply(mutated(reply, random)));
      cluster.on_tick(1s, now);
      cluster.run_pass(now);
      archive.save(cluster.changes());
      cluster.on_saved();
      ASSERT_EQ(cluster.books().count(), archive.load().jobs.size());
    }
  }
  EXPECT_GT(decoded, 2000U);
  EXPECT_GT(refused, 2000U);
}

TEST(Protocol, RefusesAnotherVersionAndAnUnknownKind) {
  std::string frame = encode_up(Heartbeat{});
  ASSERT_TRUE(decode_up(frame));
  EXPECT_FALSE(decode_up("\x02" + frame.substr(1)));
  EXPECT_FALSE(decode_up(frame + "\x01"));
  frame[1] = 99;
  EXPECT_FALSE(decode_up(frame));
}

}  // namespace
}  // namespace muster::controller

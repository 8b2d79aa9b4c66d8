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
  const model::JobSpec job{.name = "a",
                           .components = {{.nodes = 1,
                                           .tasks = 2,
                                           .cpus_per_task = 1,
                                           .per_node = {.gpus = 0},
                                           .memory_per_cpu_mib = 5}},
                           .time_limit = 100ms,
                           .warning = {{10, 1ms}},
                           .begin = Instant{1ms},
                           .workdir = "/"};
  model::JobSpec array = job;
  array.array = {1, 2};
  array.array_limit = 1;
  array.dependencies = {{.job = {JobId{1}}}};
  const model::JobNames names{{JobId{1}}, {JobId{2}, 1}};
  Strings frames;
  for (const protocol::Call& call : std::vector<protocol::Call>{
           protocol::Submit{"t", job, {"x"}}, protocol::Submit{"u", array, {"x"}},
           protocol::ListJobs{.ended_since = Instant{}, .last = 3}, protocol::ListJobs{names},
           protocol::RequeueJobs{{{JobId{1}}}, {"n1"}}, protocol::HoldJobs{names},
           protocol::CancelJobs{names}, protocol::EndAllocation{{JobId{1}}},
           protocol::ChangeJobs{{{JobId{2}}}, model::SpecChange::of(job)},
           protocol::Explain{{JobId{2}}}, protocol::ShowScript{{JobId{1}}},
           protocol::ShowProfile{{JobId{1}}}, protocol::MarkNodes{{}, {"n2"}, "r"},
           protocol::RunCommand{"t", {JobId{1}}, {}, "n1", {"c"}}}) {
    frames.push_back(encode_call(call));
  }
  return frames;
}

TEST(Protocol, NoBytesFromAClientOrAnAgentBreakTheCluster) {
  const protocol::Report report{{JobId{1}, model::AttemptNumber{1}},
                                true,
                                protocol::Outcome{.status = ExitStatus{1},
                                                  .first_failure = {{{.summary = "x"}, true, 0}},
                                                  .ended = Instant{1ms}}};
  const Strings calls = sample_calls();
  protocol::UsageSample sample{report.id, {1s}, {.tasks = {{.name = {0, "w", 1}}}}};
  sample.profile.series.extend(3s, {2s, 9});
  const Strings reports{protocol::encode_up(report), protocol::encode_up(sample),
                        protocol::encode_up(protocol::Hello{"b", {4, 100, 1}, "", {report}}),
                        protocol::encode_up(protocol::Hello{"b", {4, 100, 1}})};
  const std::string message = protocol::encode_down(
      protocol::StartAttempt{.allocation = {{"n1"}}, .payload = {"x", {"y"}, {{"A", "b"}}}});
  const std::string reply = encode_reply(
      protocol::JobPage{{{.job = {.revision = {.current = std::make_shared<model::JobSpec>()}}}}});
  std::minstd_rand random(1);
  std::size_t decoded = 0;
  std::size_t refused = 0;
  for (int round = 0; round < 150; ++round) {
    MemoryArchive archive;
    Cluster cluster({.nodes = {{"n1"}, {"n2"}}}, archive, {}, {});
    for (Instant now; now < Instant{60s}; now = now + 1s) {
      const Caller caller{UserId{1}, random() % 2 == 0};
      const auto call =
          protocol::decode_call(mutated(calls[random() % calls.size()], random)).message;
      ++(call ? decoded : refused);
      std::visit(
          [&](const auto& one) {
            if constexpr (requires { cluster.on(caller, one, now); })
              static_cast<void>(cluster.on(caller, one, now));
            if constexpr (requires { cluster.admit_command(one); })
              static_cast<void>(cluster.admit_command(one));
          },
          call && authorise(caller, *call, cluster.state()) ? *call : protocol::ListNodes{});
      const auto up = protocol::decode_up(mutated(reports[random() % reports.size()], random))
                          .message.value_or(protocol::Heartbeat{});
      if (const auto* hello = std::get_if<protocol::Hello>(&up))
        cluster.on_hello("n1", *hello, now);
      if (const auto* one = std::get_if<protocol::Report>(&up)) cluster.on_report("n1", *one, now);
      if (std::holds_alternative<protocol::UsageSample>(up)) cluster.on_message("n1", up, now);
      static_cast<void>(protocol::decode_down(mutated(message, random)));
      static_cast<void>(protocol::decode_reply(mutated(reply, random)));
      cluster.on_tick(1s, now);
      cluster.run_pass(now);
      archive.save(cluster.changes());
      cluster.on_saved();
      ASSERT_EQ(cluster.state().count(), archive.load().jobs.size());
    }
  }
  EXPECT_GT(decoded, 2000U);
  EXPECT_GT(refused, 2000U);
}

}  // namespace
}  // namespace muster::controller

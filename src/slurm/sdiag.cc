#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <ctime>

#include "command/session.h"
#include "slurm/commands.h"
#include "slurm/selection.h"

namespace muster::slurm {
namespace {

using protocol::Timing;

enum class CallOrder : std::uint8_t { kByCount, kByName, kByTotalTime, kByMeanTime };

std::uint64_t mean_us(const Timing& timing) {
  return timing.count == 0 ? 0 : timing.total_us / timing.count;
}

std::string stamp_of(Instant moment) {
  const std::tm parts = local_time(moment);
  std::array<char, 64> text{};
  const std::size_t size = std::strftime(text.data(), text.size(), "%a %b %d %T %Y", &parts);
  return fmt::format("{} ({})", std::string_view(text.data(), size), moment.since_epoch / 1s);
}

void print_jobs(const protocol::Statistics& counted, const protocol::JobSurvey& survey) {
  const std::string rule(55, '*');
  fmt::print("{0}\nsdiag output at {1}\nData since      {2}\n{0}\n", rule, stamp_of(counted.now),
             stamp_of(counted.since));
  const protocol::Statistics::Jobs& jobs = counted.jobs;
  fmt::print(
      "Jobs submitted: {}\nJobs started:   {}\nJobs completed: {}\nJobs canceled:  {}\n"
      "Jobs failed:    {}\n\n",
      jobs.submitted, jobs.started, jobs.completed, jobs.cancelled, jobs.failed);
  std::uint64_t pending = 0;
  std::uint64_t running = 0;
  for (const protocol::JobSurvey::Queue& queue : survey.queues) {
    pending += queue.pending;
    running += queue.running;
  }
  fmt::print("Job states ts:  {}\nJobs pending:   {}\nJobs running:   {}\n\n",
             stamp_of(counted.now), pending, running);
}

void print_work(const protocol::Statistics& counted) {
  const Timing& passes = counted.passes;
  fmt::print(
      "Main schedule statistics (microseconds):\n\tLast cycle:   {}\n\tMax cycle:    {}\n"
      "\tTotal cycles: {}\n\tMean cycle:   {}\n",
      passes.last_us, passes.longest_us, passes.count, mean_us(passes));
  if (const auto minutes = (counted.now - counted.since) / 1min; minutes > 0)
    fmt::print("\tCycles per minute: {}\n", passes.count / static_cast<std::uint64_t>(minutes));
  fmt::print("\tLast queue length: {}\n\n", counted.last_queue_length);
  fmt::print(
      "Backfilling stats\n\tTotal backfilled jobs (since last stats cycle start): {}\n"
      "\tLast cycle when: {}\n\n",
      counted.jobs.backfilled, counted.last_pass ? stamp_of(*counted.last_pass) : "N/A");
  const Timing& saves = counted.saves;
  fmt::print(
      "Database statistics (microseconds):\n\tLast save:   {}\n\tMax save:    {}\n"
      "\tTotal saves: {}\n\tMean save:   {}\n",
      saves.last_us, saves.longest_us, saves.count, mean_us(saves));
}

void print_calls(std::string_view by, std::vector<std::pair<std::string, Timing>> lines,
                 CallOrder order) {
  std::ranges::stable_sort(lines, std::greater(), [&](const auto& line) {
    return order == CallOrder::kByCount       ? line.second.count
           : order == CallOrder::kByTotalTime ? line.second.total_us
           : order == CallOrder::kByMeanTime  ? mean_us(line.second)
                                              : 0;
  });
  fmt::print("\nRemote Procedure Call statistics by {}\n", by);
  for (const auto& [name, timing] : lines) {
    fmt::print("\t{} count:{:<6} ave_time:{:<6} total_time:{}\n", name, timing.count,
               mean_us(timing), timing.total_us);
  }
}

void print_calls(const protocol::Statistics& counted, CallOrder order) {
  std::vector<std::pair<std::string, Timing>> lines;
  for (auto [kind, timing] : counted.calls) {
    for (char& c : kind) c = c == '-' ? '_' : static_cast<char>(std::toupper(c));
    lines.emplace_back(fmt::format("{:<47}", printable(kind)), timing);
  }
  print_calls("message type", std::exchange(lines, {}), order);
  for (const auto& [user, timing] : counted.callers)
    lines.emplace_back(fmt::format("{:<16}({:>8})", client::name_of(user), number(user)), timing);
  print_calls("user", std::move(lines), order);
}

Result<void> diagnose(const command::Shim& shim, const Strings& arguments) {
  bool resets = false;
  Strings clusters;
  CallOrder order = CallOrder::kByCount;
  const auto sort = [&](CallOrder by) {
    return dialect::then([&order, by](std::string_view) { order = by; });
  };
  const dialect::Flags flags{{"a all"},
                             {"r reset", dialect::set_flag(resets)},
                             {"i sort-by-id", sort(CallOrder::kByName)},
                             {"t sort-by-time", sort(CallOrder::kByTotalTime)},
                             {"T sort-by-time2", sort(CallOrder::kByMeanTime)},
                             {"M cluster clusters=", dialect::collect(clusters)}};
  if (auto read = shim.read_only_flags(flags, arguments); !read) return read;
  auto connection = Connection::open(shim, clusters, /*must_exist=*/true);
  if (!connection) return fail(connection.error());
  if (resets) {
    return connection->cluster.call(protocol::ResetStatistics{}).map([](const protocol::Done&) {
      fmt::print("Reset scheduling statistics\n");
    });
  }
  const auto counted = connection->cluster.call(protocol::ShowStatistics{});
  if (!counted) return fail(counted.error());
  const auto survey = connection->cluster.call(protocol::SurveyJobs{});
  if (!survey) return fail(survey.error());
  print_jobs(*counted, *survey);
  print_work(*counted);
  print_calls(*counted, order);
  return {};
}

}  // namespace

int sdiag(const Strings& arguments) {
  const command::Shim shim("sdiag", "[OPTIONS]");
  const auto done = diagnose(shim, arguments);
  return done ? 0 : shim.fail(done.error());
}

}  // namespace muster::slurm

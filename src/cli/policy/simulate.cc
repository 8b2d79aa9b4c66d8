#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "cli/cluster/table.h"
#include "cli/policy/commands.h"
#include "cli/policy/past.h"
#include "command/session.h"
#include "os/files.h"
#include "os/self.h"

namespace muster::cli {
namespace {

using config::Config;
using controller::ReplayScore;

struct Trial {
  std::string title;
  Config config;
  ReplayScore score;
};

/// Gives the configuration the nodes that the jobs ran on, as far as it does not describe its own.
void add_past_nodes(Config& config, const Past& past, bool keeps_pool) {
  const auto is_declared = [](const config::NodeConfig& node) {
    return node.declared.cpus.has_value();
  };
  if (config.nodes.empty() ||
      (past.is_trace && (keeps_pool || !std::ranges::all_of(config.nodes, is_declared)))) {
    config.nodes = past.nodes;
    for (schedule::QueuePolicy& queue : config.policy.queues) queue.nodes.clear();
    for (model::Booking& window : config.maintenance) window.nodes = {past.nodes.front().name};
  }
  for (config::NodeConfig& node : config.nodes) {
    const auto real = std::ranges::find(past.nodes, node.name, &config::NodeConfig::name);
    const config::NodeConfig found =
        real != past.nodes.end() ? *real : config::NodeConfig{.declared = {.cpus = 0}};
    if (!node.declared.cpus) node.declared.cpus = found.declared.cpus;
    if (!node.declared.memory_mib) node.declared.memory_mib = found.declared.memory_mib;
    if (!node.declared.gpus) node.declared.gpus = found.declared.gpus;
  }
}

Result<Config> read_config(const std::string& path) {
  return os::read_file(path, 4 * kMiB).and_then([&](const std::string& text) {
    return config::parse_config(text, path, ".");
  });
}

double mean_seconds(Duration sum, std::size_t count) {
  return count == 0 ? 0 : in_seconds(sum) / static_cast<double>(count);
}

/// Gives an integer if the length is a whole number of seconds.
Json exact_seconds(Duration length) {
  return length % 1s == 0ms ? Json(length / 1s) : Json(in_seconds(length));
}

Json score_as_json(const Trial& trial, std::size_t unusable) {
  const ReplayScore& score = trial.score;
  Json::Array groups;
  for (const auto& [name, group] : score.groups) {
    groups.emplace_back(Json::Object{{"group", name},
                                     {"jobs", group.jobs},
                                     {"cpu_hours", group.cpu_hours},
                                     {"mean_wait_s", mean_seconds(group.sum_wait, group.jobs)}});
  }
  return Json::Object{{"policy", label(trial.config.policy.order)},
                      {"title", trial.title},
                      {"jobs", score.jobs},
                      {"jobs_left_out", score.left_out + unusable},
                      {"sum_wait_s", exact_seconds(score.sum_wait)},
                      {"mean_wait_s", mean_seconds(score.sum_wait, score.jobs)},
                      {"max_wait_s", exact_seconds(score.max_wait)},
                      {"bounded_slowdown", score.bounded_slowdown},
                      {"utilisation", score.utilisation},
                      {"wide_jobs", score.wide_jobs},
                      {"wide_mean_wait_s", mean_seconds(score.wide_sum_wait, score.wide_jobs)},
                      {"wide_max_wait_s", exact_seconds(score.wide_max_wait)},
                      {"preemptions", score.preemptions},
                      {"groups", groups}};
}

std::string wait_text(double seconds) {
  const std::chrono::seconds rounded(std::llround(seconds));
  if (rounded == 0s) return "0s";
  return format_duration(rounded < 1h ? rounded
                                      : std::chrono::round<std::chrono::minutes>(rounded));
}

void print_scores(const std::vector<Trial>& trials) {
  Strings headings{""};
  for (const Trial& trial : trials) headings.push_back(trial.title);
  Table table(headings);
  const auto add = [&](std::string what, const auto& text_of) {
    Strings row{std::move(what)};
    for (const Trial& trial : trials) row.push_back(text_of(trial.score));
    table.add(std::move(row));
  };
  using S = const ReplayScore&;
  add("jobs", [](S s) { return std::to_string(s.jobs); });
  add("mean wait", [](S s) { return wait_text(mean_seconds(s.sum_wait, s.jobs)); });
  add("longest wait", [](S s) { return wait_text(in_seconds(s.max_wait)); });
  add("mean wait of wide jobs",
      [](S s) { return wait_text(mean_seconds(s.wide_sum_wait, s.wide_jobs)); });
  add("bounded slowdown", [](S s) { return fmt::format("{:.2f}", s.bounded_slowdown); });
  add("utilisation", [](S s) { return fmt::format("{:.1f}%", 100 * s.utilisation); });
  std::set<std::string> groups;
  for (const Trial& trial : trials) {
    for (const schedule::Group& group : trial.config.policy.groups) groups.insert(group.name);
  }
  for (const std::string& name : groups) {
    add("group " + name, [&](S s) -> std::string {
      if (!s.groups.contains(name)) return "";
      const ReplayScore::GroupScore& group = s.groups.at(name);
      return fmt::format("{:.0f} CPU-hours, mean wait {}", group.cpu_hours,
                         wait_text(mean_seconds(group.sum_wait, group.jobs)));
    });
  }
}

/// One for each configuration and policy.
Result<std::vector<Trial>> plan_trials(const Strings& files,
                                       const std::vector<schedule::QueueOrder>& orders) {
  std::vector<Trial> trials;
  for (const std::string& file : files.empty() ? Strings{""} : files) {
    const auto config = file.empty() ? Config{} : read_config(file);
    if (!config) return fail(config.error());
    for (const schedule::QueueOrder order :
         orders.empty() ? std::vector{config->policy.order} : orders) {
      Strings title;
      if (!file.empty()) title.push_back(file);
      if (file.empty() || !orders.empty()) title.emplace_back(label(order));
      trials.emplace_back(Trial{join(title, ", "), *config}).config.policy.order = order;
    }
  }
  return trials;
}

}  // namespace

int simulate(const Strings& arguments) {
  std::vector<schedule::QueueOrder> orders;
  Strings files;
  std::optional<std::uint32_t> cpus;
  bool replays_history = false;
  std::optional<Duration> last;
  bool as_json = false;
  const auto add_orders = [&](std::string_view list) -> Result<void> {
    for (const std::string_view name : split(list, ',')) {
      const auto order = schedule::parse_order(name);
      if (!order) return fail(order.error());
      orders.push_back(*order);
    }
    return {};
  };
  const auto add_file = [&](std::string_view file) {
    files.emplace_back(file);
    return Result<void>();
  };
  const auto operands = command::parse_options(
      {.command = "muster simulate",
       .usage = "[OPTIONS] TRACE.swf[.gz] | --history",
       .about =
           "Replays past jobs through the controller's own scheduler, to compare policies before\n"
           "changing one. It changes nothing on the cluster.",
       .options = {{"policy", 0, "NAME", "default, easy or fcfs; name several to compare them",
                    add_orders},
                   {"config", 0, "FILE", "a muster.toml to follow; may be given more than once",
                    add_file},
                   {"cpus", 0, "N", "the size of a trace's machine (default: its MaxProcs)",
                    command::set_count(cpus, 1, 100'000'000)},
                   {"history", 0, "",
                    "replay this cluster's own jobs (default: under its muster.toml)",
                    command::set_flag(replays_history)},
                   {"last", 0, "TIME", "only the jobs of the last 30d, say",
                    command::set_parsed(last, parse_duration)},
                   {"json", 0, "", "print JSON: an object, or an array for a comparison",
                    command::set_flag(as_json)}},
       .examples = "muster simulate --policy easy,default KTH-SP2-1996-2.1-cln.swf.gz\n"
                   "muster simulate --history --config /etc/muster/muster.toml --config new.toml"},
      arguments);
  if (!operands) return command::complain(operands.error());
  if (operands->size() != (replays_history ? 0 : 1) ||
      (replays_history ? cpus.has_value() : last.has_value())) {
    return command::complain(
        {.cause = "muster simulate takes one trace, with --cpus if need be, or else --history",
         .remedy = "see muster simulate --help"});
  }

  Result<Past> past;
  if (replays_history) {
    auto cluster = command::open_cluster();
    if (!cluster) return command::complain(cluster.error(), command::kRefused);
    if (files.empty() && !cluster->location().is_personal())
      files = {cluster->location().config_file};
    past = read_history(*cluster, last ? os::now() + -*last : Instant{});
  } else {
    past = read_trace(operands->front(), cpus);
  }
  auto trials = past.and_then([&](const Past&) { return plan_trials(files, orders); });
  if (!trials) return command::complain(trials.error(), command::kRefused);

  Json::Array scores;
  for (Trial& trial : *trials) {
    add_past_nodes(trial.config, *past, cpus.has_value());
    trial.score = replay(trial.config, past->jobs);
    scores.push_back(score_as_json(trial, past->unusable));
    if (trial.score.left_out == 0) continue;
    command::say(fmt::format("{}: {} left out; the first, as {}", trial.title,
                             count_of(trial.score.left_out, "job"), trial.score.why_left_out));
  }
  if (as_json) {
    fmt::print("{}", (scores.size() == 1 ? scores.front() : Json(scores)).text());
    return 0;
  }
  print_scores(*trials);
  if (past->unusable != 0)
    command::say(count_of(past->unusable, "job") + " had no length, limit or width to replay");
  return 0;
}

}  // namespace muster::cli

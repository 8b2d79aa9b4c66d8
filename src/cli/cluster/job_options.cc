#include "cli/cluster/job_options.h"

#include <fmt/core.h>

#include <utility>

#include "base/host_list.h"
#include "command/session.h"
#include "model/launch.h"
#include "model/spec_text.h"
#include "os/self.h"

namespace muster::cli {
namespace {

constexpr std::uint32_t kMaxNice = 1'000'000;
constexpr std::uint32_t kMaxContinuations = 10'000;

Result<Strings> parse_features(std::string_view text) {
  Strings features;
  for (const std::string_view feature : split(text, ',')) features.emplace_back(trim(feature));
  return features;
}

Result<Duration> parse_time_limit(std::string_view text) {
  static bool has_warned = false;  // muster submit reads its options twice.
  auto limit = parse_duration(text);
  if (limit && *limit != 0ms && parse_integer<std::uint64_t>(text) &&
      !std::exchange(has_warned, true))
    command::say(
        fmt::format("warning: --time {0} is {0} seconds; for sbatch's minutes, write {0}m", text));
  return limit;
}

/// Each option about checkpoints also turns them on.
command::Setter set_checkpoint(model::JobSpec& job,
                               std::function<command::Setter(model::CheckpointRequest&)> part) {
  return [&job, part = std::move(part)](std::string_view text) {
    if (!job.checkpoint) job.checkpoint.emplace();
    return part(*job.checkpoint)(text);
  };
}

}  // namespace

std::vector<command::Option> demand_options(model::JobSpec& job) {
  using model::kMaxRanks;
  const auto add_dependencies = [&job](std::string_view text) {
    return model::parse_dependencies(text).map([&](const auto& more) {
      job.dependencies.insert(job.dependencies.end(), more.begin(), more.end());
    });
  };
  return {
      {"name", 'J', "NAME", "what to call it (default: the script's name)",
       command::set_text(job.name)},
      {"queue", 'q', "QUEUE", "the queue to wait in, or several with commas between",
       [&job](std::string_view list) {
         model::read_queues(list, job);
         return Result<void>();
       }},
      {"nodes", 'N', "N", "how many nodes (default: as few as will do)",
       command::set_count(job.first().nodes, 1, kMaxRanks)},
      {"tasks", 'n', "N", "how many tasks, or MPI ranks, in all",
       command::set_count(job.first().tasks, 1, kMaxRanks)},
      {"tasks-per-node", 0, "K", "how many on each node",
       command::set_count(job.first().tasks_per_node, 1, kMaxRanks)},
      {"cpus-per-task", 'c', "K", "how many CPUs for each (default: 1)",
       command::set_count(job.first().cpus_per_task, 1, kMaxRanks)},
      {"mem", 0, "SIZE", "memory on each node, like 16G; 0 for all of it",
       command::set_parsed(job.first().per_node.memory_mib, model::parse_memory_mib)},
      {"mem-per-cpu", 0, "SIZE", "or memory for each CPU",
       command::set_parsed(job.first().memory_per_cpu_mib, model::parse_memory_mib)},
      {"gpus", 0, "[TYPE:]K", "GPUs on each node",
       [&job](std::string_view text) { return model::read_gpus_per_node(text, job.first()); }},
      {"resources", 0, "NAME:K", "the site's own resources, on each node",
       [&job](std::string_view text) {
         return model::parse_named_amounts(text).map([&](const resource::NamedAmounts& named) {
           for (const auto& [name, count] : named)
             resource::add_amount(job.first().per_node.named, name, count);
         });
       }},
      {"tmp", 0, "SIZE", "local disk space on each node",
       command::set_parsed(job.first().per_node.tmp_mib, model::parse_memory_mib)},
      {"licences", 0, "NAME:K", "licences, for the whole job",
       command::set_parsed(job.licences, model::parse_named_amounts)},
      {"features", 'C', "A,B", "what every node must have",
       command::set_parsed(job.first().features, parse_features)},
      {"on", 0, "NODES", "choose only among these nodes",
       command::set_parsed(job.first().only_nodes, expand_hosts)},
      {"exclude", 0, "NODES", "keep off these",
       command::set_parsed(job.first().excluded_nodes, expand_hosts)},
      {"exclusive", 0, "", "share no node with another job",
       command::set_flag(job.first().exclusive)},
      {"time", 't', "TIME", "the time limit, like 90m or 01:30:00",
       command::set_parsed(job.time_limit, parse_time_limit)},
      {"begin", 0, "WHEN", "start no sooner than 18:30, 2031-03-09T18:30 or +2h",
       command::set_parsed(job.begin,
                           [](std::string_view text) { return parse_instant(text, os::now()); })},
      {"after", 0, "[HOW:]JOB",
       "wait until JOB is ok (default), failed, started,\nor has ended in any way",
       add_dependencies},
      {"nice", 0, "N", "lower its priority by N", command::set_count(job.nice, 0, kMaxNice)},
      {"booking", 0, "NAME", "start only in this booking", command::set_text(job.booking)},
      {"account", 'A', "GROUP", "the group to charge it to", command::set_text(job.account)},
      {"qos", 0, "NAME", "one of the site's qualities of service", command::set_text(job.qos)},
      {"comment", 0, "TEXT", "a note to keep with it", command::set_text(job.comment)},
  };
}

std::vector<command::Option> behaviour_options(model::JobSpec& job) {
  return {
      {"array", 'a', "LIST[%K]", "a job for each index in 1-100 or 0,4-20:4; K at a time",
       [&job](std::string_view text) { return model::parse_array(text, job); }},
      {"hold", 0, "", "wait for muster release", command::set_flag(job.held)},
      {"workdir", 'D', "DIR", "start in DIR, and not in the current directory",
       command::set_text(job.workdir)},
      {"output", 'o', "FILE",
       "for its output (default: muster-%j.out); %j is the id,\n%A the array, %a the index, %x the "
       "name",
       command::set_text(job.stdout_path)},
      {"error", 'e', "FILE", "for its stderr (default: the same file)",
       command::set_text(job.stderr_path)},
      {"append", 0, "", "add to those files, and do not empty them", command::set_flag(job.append)},
      {"mail-on", 0, "WHEN", "any of begin,end,fail, or all",
       command::set_parsed(job.mail_on, model::parse_mail_on)},
      {"mail-to", 0, "ADDRESS", "where to send it (default: to you)",
       command::set_text(job.mail_to)},
      {"warn", 0, "SIGNAL@TIME", "signal the script so long before its limit: USR1@5m",
       command::set_parsed(job.warning, model::parse_warning)},
      {"continue", 0, "K", "at its time limit, let it checkpoint and requeue it, up to K times",
       command::set_count(job.continuations, 0, kMaxContinuations)},
      {"checkpoint", 0, "", "save its processes when it must leave its node, and restore them",
       set_checkpoint(job, [](auto&) { return [](std::string_view) { return Result<void>(); }; })},
      {"checkpoint-every", 0, "TIME", "also save them this often, in case its node is lost",
       set_checkpoint(job, [](auto& to) { return command::set_parsed(to.every, parse_duration); })},
      {"checkpoint-dir", 0, "DIR", "save them under DIR (default: where it starts)",
       set_checkpoint(job, [](auto& to) { return command::set_text(to.folder); })},
      {"switches", 0, "K[@TIME]", "wait up to TIME for nodes under at most K switches",
       [&job](std::string_view text) { return model::parse_switches(text, parse_duration, job); }},
      {"no-requeue", 0, "", "fail if a node is lost, and do not run again",
       command::set_flag(job.requeue, false)},
      {"outlive-nodes", 0, "", "go on if any node but the first is lost",
       command::set_flag(job.outlives_nodes)},
      {"core-dumps", 0, "", "let it write core files", command::set_flag(job.core_dumps)},
  };
}

}  // namespace muster::cli

#include "dialect/slurm_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/host_list.h"
#include "dialect/slurm_values.h"
#include "model/spec_text.h"

namespace muster::dialect::slurm {
namespace {

constexpr std::string_view kBySlots = "CPUs are handed out one by one, with no regard to layout";

Flags flags_without_effect() {
  return {
      {"v verbose"},
      {"M clusters cluster="},
      {"s oversubscribe", nullptr, "no CPU is given to two jobs"},
      {"L licenses=", nullptr, "licences are not counted"},
      {"tmp=", nullptr, "disk space is not counted"},
      {"priority=", nullptr, "use --nice"},
      {"time-min deadline=", nullptr, "a job keeps the time limit that it asked for"},
      {"B extra-node-info sockets-per-node cores-per-socket threads-per-core=", nullptr, kBySlots},
      {"ntasks-per-core ntasks-per-socket gpus-per-socket hint=", nullptr, kBySlots},
      {"S core-spec thread-spec=", nullptr, kBySlots},
      {"gres-flags gpu-bind mem-bind=", nullptr, "a task may use all of its job's GPUs and memory"},
      {"cpu-freq gpu-freq power=", nullptr, "frequencies are left as they are"},
      {"network prefer cluster-constraint=", nullptr, "the scheduler chooses the nodes"},
      {"contiguous spread-job use-min-nodes", nullptr, "the scheduler chooses the nodes"},
      {"reboot", nullptr, "nodes are not restarted for a job"},
      {"delay-boot wait-all-nodes="},
      {"profile acctg-freq=", nullptr, "only a job's totals are recorded"},
      {"wckey mcs-label="},
      {"propagate[=]", nullptr, "a job gets its node's resource limits"},
      {"get-user-env[=]", nullptr, "start the script with #!/bin/bash -l"},
      {"bb bbf=", refuse("there are no burst buffers; copy the files in the script")},
      {"container=", refuse("start the container in the script")},
      {"uid gid=", refuse("submit the job as that user")},
      {"F nodefile=", refuse("name the nodes with --nodelist")},
      {"x11[=]", refuse("use ssh -X")},
  };
}

}  // namespace

Flags Options::flags() {
  model::JobSpec& job = request_.spec;
  const auto parse_nice = [](std::string_view text) {
    return parse_count(text.empty() ? "100" : text, 0, INT32_MAX);
  };
  const auto parse_start = [this](std::string_view text) {
    return parse_begin(text, context_.now);
  };
  Flags all{
      {"J job-name=", store(job.name)},
      {"p partition=", then([this](std::string_view list) {
         request_.spec.queue = cut(list, ',').first;
         if (contains(list, ","))
           request_.warnings.emplace_back("only the first partition is used");
       })},
      {"A account=", store(job.account)},
      {"q qos=", store(job.qos), "limits belong to partitions"},
      {"comment=", store(job.comment)},
      {"reservation=", store(job.booking)},
      {"switches=",
       [&job](std::string_view text) { return model::parse_switches(text, parse_time, job); }},
      {"N nodes=", store(job.first().nodes, parse_nodes)},
      {"n ntasks=", store(job.first().tasks, parse_amount)},
      {"ntasks-per-node tasks-per-node=", store(job.first().tasks_per_node, parse_amount)},
      {"c cpus-per-task=", store(job.first().cpus_per_task, parse_amount)},
      {"mincpus=", store(least_cpus_, parse_amount)},
      {"mem=", set_memory("--mem", job.first().per_node.memory_mib)},
      {"mem-per-cpu=", set_memory("--mem-per-cpu", job.first().memory_per_cpu_mib)},
      {"mem-per-gpu=", set_memory("--mem-per-gpu", memory_per_gpu_)},
      {"gres=", [this](std::string_view text) { return read_gres(text, request_); }},
      {"gpus-per-node=", store(job.first().per_node.gpus, parse_gpus)},
      {"G gpus=", store(gpus_, parse_gpus)},
      {"gpus-per-task=", store(gpus_per_task_, parse_gpus)},
      {"cpus-per-gpu=", store(cpus_per_gpu_, parse_amount)},
      {"ntasks-per-gpu=", store(tasks_per_gpu_, parse_amount)},
      {"C constraint=", store(job.first().features, parse_constraint)},
      {"w nodelist=", store(job.first().only_nodes, expand_hosts)},
      {"x exclude=", store(job.first().excluded_nodes, expand_hosts)},
      {"exclusive[=]", set_flag(job.first().exclusive)},
      {"t time=", store(job.time_limit, parse_time)},
      {"signal=", store(job.warning, parse_signal_option)},
      {"b begin=", store(job.begin, parse_start)},
      {"d dependency=", [this](std::string_view text) { return read_dependency(text, request_); }},
      {"H hold", set_flag(job.held)},
      {"nice[=]", store(job.nice, parse_nice)},
      {"D chdir workdir=", store(job.workdir)},
      {"o output=", store(job.stdout_path)},
      {"e error=", store(job.stderr_path)},
      {"open-mode=", store(job.append,
                           [](std::string_view mode) -> Result<bool> {
                             if (mode != "append" && mode != "truncate")
                               return not_valid("mode", mode, "append");
                             return mode == "append";
                           })},
      {"mail-user=", store(job.mail_to)},
      {"mail-type=", [this](std::string_view text) { return read_mail_type(text, request_); }},
      {"export=", then([this](std::string_view text) { read_export(text, request_); })},
      {"k no-kill[=]", then([&job](std::string_view text) { job.outlives_nodes = text != "off"; })},
      {"Q quiet", set_flag(request_.is_quiet)},
      {"test-only", set_flag(request_.is_test)},
      {"m distribution=", nullptr, "give it to srun"},
      {"O overcommit", nullptr, "give it to srun"},
  };
  const Flags more = flags_without_effect();
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

Flag::Apply Options::set_memory(std::string_view option, std::optional<std::uint64_t>& target) {
  return [this, option, &target](std::string_view text) -> Result<void> {
    const std::string_view earlier = std::exchange(memory_option_, option);
    if (!earlier.empty() && earlier != option) {
      return fail({.cause = fmt::format("{} and {} are mutually exclusive", earlier, option),
                   .remedy = "keep one",
                   .kind = Error::Kind::kContradiction});
    }
    request_.spec.first().per_node.memory_mib = request_.spec.first().memory_per_cpu_mib =
        memory_per_gpu_ = std::nullopt;
    return store(target, parse_memory)(text);
  };
}

Result<void> Options::read_variables(std::string_view prefix) {
  constexpr auto kVariables = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"ACCOUNT", "account"},
       {"CONSTRAINT", "constraint"},
       {"ERROR", "error"},
       {"EXCLUSIVE", "exclusive"},
       {"EXPORT", "export"},
       {"GPUS", "gpus"},
       {"GRES", "gres"},
       {"GPUS_PER_NODE", "gpus-per-node"},
       {"JOB_NAME", "job-name"},
       {"MEM_PER_CPU", "mem-per-cpu"},
       {"MEM_PER_NODE", "mem"},
       {"NO_KILL", "no-kill"},
       {"OPEN_MODE", "open-mode"},
       {"OUTPUT", "output"},
       {"PARTITION", "partition"},
       {"QOS", "qos"},
       {"SIGNAL", "signal"},
       {"TIMELIMIT", "time"}});
  begin_source();
  const Flags known = flags();
  for (const auto& [suffix, option] : kVariables) {
    const std::string name = fmt::format("{}{}", prefix, suffix);
    const std::string_view value = value_of(context_.environment, name);
    if (value.empty()) continue;
    auto read = read_flags(known, {fmt::format("--{}={}", option, value)}, Operands::kEndFlags,
                           request_.warnings);
    if (!read) return fail({read.error().cause, name, read.error().remedy});
  }
  begin_source();
  return {};
}

/// A request here is the same on each node, so what is asked in all must be shared out.
void Options::share_out_gpus() {
  model::JobSpec& job = request_.spec;
  if ((gpus_ || gpus_per_task_) && !job.first().nodes &&
      !(job.first().tasks_per_node && job.first().tasks)) {
    if (job.first().tasks > 1U || gpus_ > 1U) {
      request_.warnings.emplace_back(
          "the GPUs will all be on one node; give --nodes to spread them");
    }
    job.first().nodes = 1;
  }
  const std::uint64_t nodes = job.first().nodes.value_or(
      share_of(job.first().tasks.value_or(1), job.first().tasks_per_node.value_or(1)));
  if (gpus_ && gpus_per_task_ > 0U && !job.first().tasks && !job.first().tasks_per_node) {
    job.first().tasks = std::max(*gpus_ / *gpus_per_task_, 1U);
  }
  if (gpus_) job.first().per_node.gpus = share_of(*gpus_, nodes);
  if (tasks_per_gpu_ && job.first().per_node.gpus > 0U && !job.first().tasks &&
      !job.first().tasks_per_node) {
    job.first().tasks_per_node = *tasks_per_gpu_ * *job.first().per_node.gpus;
  }
  const std::uint64_t tasks_each =
      job.first().tasks_per_node.value_or(share_of(job.first().tasks.value_or(1), nodes));
  if (gpus_per_task_ && !gpus_) job.first().per_node.gpus = *gpus_per_task_ * tasks_each;

  const std::uint64_t gpus = job.first().per_node.gpus.value_or(0);
  if (memory_per_gpu_ && gpus > 0) job.first().per_node.memory_mib = *memory_per_gpu_ * gpus;
  const std::uint64_t cpus =
      std::max<std::uint64_t>(gpus * cpus_per_gpu_.value_or(0), least_cpus_.value_or(0));
  if (cpus > 0 && !job.first().cpus_per_task)
    job.first().cpus_per_task = share_of(cpus, tasks_each);
}

Result<Request> Options::finish() {
  model::JobSpec& job = request_.spec;
  job.dialect = model::Dialect::kSlurm;
  const auto named = static_cast<std::uint32_t>(job.first().only_nodes.size());
  if (named != 0 && !job.first().nodes)
    job.first().nodes = std::min(named, job.first().tasks.value_or(named));
  if (job.first().nodes && job.first().tasks && job.first().tasks < job.first().nodes) {
    request_.warnings.push_back(
        fmt::format("can't run {0} processes on {1} nodes, setting nnodes to {0}",
                    *job.first().tasks, *job.first().nodes));
    job.first().nodes = job.first().tasks;
  }
  share_out_gpus();
  return model::validate(job).map([this] { return request_; });
}

}  // namespace muster::dialect::slurm

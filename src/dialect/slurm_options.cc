#include "dialect/slurm_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/host_list.h"
#include "dialect/pyxis_options.h"
#include "dialect/slurm_binding.h"
#include "dialect/slurm_values.h"
#include "model/spec_text.h"

namespace muster::dialect::slurm {
namespace {

Result<std::uint16_t> parse_small(std::string_view text) {
  return parse_count(cut(text, '-').first, 1, UINT16_MAX).map([](auto count) {
    return static_cast<std::uint16_t>(count);
  });
}

/// For an option that only a job's steps act on. It is checked now, and not when the job has run.
template <class Parse>
Flag::Apply pass_to_steps(model::Component& component, const char* name, Parse parse) {
  return [&component, name, parse](std::string_view text) {
    return parse(text).map([&](const auto&) { component.step_defaults[name] = text; });
  };
}

/// A list of as many nodes as the job needs, or more, is one to choose from. A shorter one must be
/// included.
void settle_nodes(Request& request) {
  model::Component& job = request.spec.first();
  drop_repeats(job.only_nodes);
  const auto named = static_cast<std::uint32_t>(job.only_nodes.size());
  const bool may_need_more = job.nodes ? named < job.most_nodes.value_or(*job.nodes)
                                       : job.tasks > named || job.gpus.in_all > named;
  if (named != 0 && may_need_more) {
    job.required_nodes = std::exchange(job.only_nodes, {});
    if (job.nodes) job.nodes = std::max(*job.nodes, named);
  } else if (named != 0 && !job.nodes) {
    job.nodes = std::min(named, job.tasks.value_or(named));
  }
  cut_nodes_to_tasks(request);
  if (job.most_nodes) job.most_nodes = std::min(*job.most_nodes, job.tasks.value_or(UINT32_MAX));
  if (job.most_nodes <= job.nodes) job.most_nodes.reset();
}

Flags flags_without_effect() {
  return {
      {"v verbose"},
      {"M clusters cluster="},
      {"s oversubscribe", nullptr, "no CPU is given to two jobs"},
      {"priority=", nullptr, "use --nice"},
      {"S core-spec thread-spec=", nullptr, "no CPU is kept for the system"},
      {"gres-flags="},
      {"cpu-freq gpu-freq power=", nullptr, "frequencies are left as they are"},
      {"network prefer cluster-constraint=", nullptr, "the scheduler chooses the nodes"},
      {"contiguous", nullptr, "the scheduler chooses the nodes"},
      {"reboot", nullptr, "nodes are not restarted for a job"},
      {"delay-boot wait-all-nodes="},
      {"profile acctg-freq=", nullptr, "only a job's totals are recorded"},
      {"wckey mcs-label="},
      {"get-user-env[=]", nullptr, "start the script with #!/bin/bash -l"},
      {"bb bbf=", refuse("there are no burst buffers; copy the files in the script")},
      {"uid gid=", refuse("submit the job as that user")},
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
      {"p partition=", then([&job](std::string_view list) { model::read_queues(list, job); })},
      {"A account=", store(job.account)},
      {"q qos=", store(job.qos)},
      {"comment=", store(job.comment)},
      {"reservation=", store(job.booking)},
      {"switches=",
       [&job](std::string_view text) { return model::parse_switches(text, parse_time, job); }},
      {"N nodes=", [&job](std::string_view text) { return read_nodes(text, job.first()); }},
      {"use-min-nodes", set_flag(job.first().wants_fewest_nodes)},
      {"spread-job", set_flag(spreads_)},
      {"n ntasks=", store(job.first().tasks, parse_amount)},
      {"ntasks-per-node tasks-per-node=", store(job.first().tasks_per_node, parse_amount)},
      {"c cpus-per-task=", store(job.first().cpus_per_task, parse_amount)},
      {"mincpus=", store(job.first().per_node.cpus, parse_amount)},
      {"tmp=", store(job.first().per_node.tmp_mib, parse_memory)},
      {"L licenses=", store(job.licences, model::parse_named_amounts)},
      {"mem=", set_memory("--mem", job.first().per_node.memory_mib)},
      {"mem-per-cpu=", set_memory("--mem-per-cpu", job.first().memory_per_cpu_mib)},
      {"mem-per-gpu=", set_memory("--mem-per-gpu", job.first().gpus.memory_per_gpu_mib)},
      {"C constraint=", store(job.first().features, parse_constraint)},
      {"w nodelist=", store(job.first().only_nodes, read_node_list)},
      {"F nodefile=", store(job.first().only_nodes, read_node_file)},
      {"x exclude=", store(job.first().excluded_nodes, read_node_list)},
      {"exclusive[=]",
       [&job](std::string_view whom) -> Result<void> {
         if (!whom.empty() && whom != "user" && whom != "mcs" && whom != "topo" &&
             whom != "exclusive")
           return not_valid("kind of exclusive use", whom, "--exclusive or --exclusive=user");
         job.first().excludes_other_users = whom == "user";
         job.first().exclusive = whom != "user";
         return {};
       }},
      {"propagate[=]", store(request_.propagated_limits, parse_limit_names)},
      {"t time=", store(job.time_limit, parse_time)},
      {"signal=", store(job.warning, parse_signal_option)},
      {"time-min=", store(job.least_time, parse_time)},
      {"b begin=", store(job.begin, parse_start)},
      {"deadline=", store(job.deadline, parse_start)},
      {"d dependency=", [this](std::string_view text) { return read_dependency(text, request_); }},
      {"H hold", set_flag(job.held)},
      {"nice[=]", store(job.nice, parse_nice)},
      {"D chdir workdir=", store(job.workdir)},
      {"o output=", store(job.stdout_path)},
      {"e error=", store(job.stderr_path)},
      {"open-mode=", store(job.append,
                           [](std::string_view mode) -> Result<bool> {
                             const std::string typed = lower_case(mode);
                             const bool appends = std::string_view("append").starts_with(typed);
                             if (appends == std::string_view("truncate").starts_with(typed))
                               return not_valid("mode", mode, "append");
                             return appends;
                           })},
      {"mail-user=", store(job.mail_to)},
      {"mail-type=", [this](std::string_view text) { return read_mail_type(text, request_); }},
      {"export=", then([this](std::string_view text) { read_export(text, request_); })},
      {"k no-kill[=]", then([&job](std::string_view text) { job.outlives_nodes = text != "off"; })},
      {"Q quiet", set_flag(request_.is_quiet)},
      {"test-only", set_flag(request_.is_test)},
  };
  for (const Flags& more :
       {cpu_flags(), gpu_flags(), pyxis_flags(request_.container), flags_without_effect()})
    all.insert(all.end(), more.begin(), more.end());
  return all;
}

Flags Options::cpu_flags() {
  model::Component& job = request_.spec.first();
  model::CpuRequest& cpus = job.cpus;
  return {
      {"hint=", [&job](std::string_view text) { return read_hint(text, job); }},
      {"threads-per-core=", store(cpus.threads_per_core, parse_small)},
      {"ntasks-per-core=", store(cpus.tasks_per_core, parse_small)},
      {"ntasks-per-socket=", store(cpus.tasks_per_socket, parse_small)},
      {"sockets-per-node=", store(cpus.least.sockets, parse_small)},
      {"cores-per-socket=", store(cpus.least.cores_per_socket, parse_small)},
      {"B extra-node-info=",
       [&cpus](std::string_view text) {
         return parse_geometry(text).map([&](const resource::Geometry& least) {
           cpus.least = least;
           if (least.threads_per_core != 0) cpus.threads_per_core = least.threads_per_core;
         });
       }},
      {"O overcommit", set_flag(cpus.overcommits)},
      {"m distribution=", pass_to_steps(job, "DISTRIBUTION", parse_distribution)},
      {"mem-bind mem_bind=", pass_to_steps(job, "MEM_BIND", parse_memory_binding)},
  };
}

Flags Options::gpu_flags() {
  model::Component& job = request_.spec.first();
  model::GpuRequest& gpus = job.gpus;
  const auto typed = [&gpus](std::optional<std::uint32_t>& count) -> Flag::Apply {
    return [&](std::string_view text) {
      return model::parse_gpu_count(text).map([&](const model::TypedCount& found) {
        count = found.count;
        if (!found.type.empty()) gpus.type = found.type;
      });
    };
  };
  return {
      {"gres=", [this](std::string_view text) { return read_gres(text, request_); }},
      {"gpus-per-node=",
       [&job](std::string_view text) { return model::read_gpus_per_node(text, job); }},
      {"G gpus=", typed(gpus.in_all)},
      {"gpus-per-task=", typed(gpus.per_task)},
      {"gpus-per-socket=", typed(gpus.per_socket)},
      {"cpus-per-gpu=", store(gpus.cpus_per_gpu, parse_amount)},
      {"ntasks-per-gpu=", store(gpus.tasks_per_gpu, parse_amount)},
      {"gpu-bind=", pass_to_steps(job, "GPU_BIND", parse_gpu_binding)},
  };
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
        request_.spec.first().gpus.memory_per_gpu_mib = std::nullopt;
    return store(target, parse_memory)(text);
  };
}

Result<void> Options::read_variables(std::string_view prefix) {
  constexpr auto kVariables = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"ACCOUNT", "account"},
       {"CONSTRAINT", "constraint"},
       {"DISTRIBUTION", "distribution"},
       {"GPU_BIND", "gpu-bind"},
       {"GPUS_PER_TASK", "gpus-per-task"},
       {"HINT", "hint"},
       {"MEM_BIND", "mem-bind"},
       {"MEM_PER_GPU", "mem-per-gpu"},
       {"CPUS_PER_GPU", "cpus-per-gpu"},
       {"THREADS_PER_CORE", "threads-per-core"},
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

Result<Request> Options::finish() {
  request_.spec.dialect = model::Dialect::kSlurm;
  model::Component& job = request_.spec.first();
  model::GpuRequest& gpus = job.gpus;
  if (job.cpus_per_task) gpus.cpus_per_gpu.reset();
  if (gpus.in_all > 0U && !job.tasks && !job.tasks_per_node) {
    if (gpus.per_task > 0U) job.tasks = std::max(*gpus.in_all / *gpus.per_task, 1U);
    if (gpus.tasks_per_gpu)
      job.tasks =
          std::min<std::uint64_t>(std::uint64_t{*gpus.in_all} * *gpus.tasks_per_gpu, UINT32_MAX);
  }
  if (gpus.tasks_per_gpu && job.per_node.gpus > 0U && !job.tasks && !job.tasks_per_node)
    job.tasks_per_node =
        std::min<std::uint64_t>(*gpus.tasks_per_gpu * *job.per_node.gpus, UINT32_MAX);
  if (spreads_ && !job.nodes && job.tasks) {
    job.nodes = 1;
    job.most_nodes = job.tasks;
  }
  settle_nodes(request_);
  auto valid = model::validate(request_.spec);
  if (valid) return request_;
  // Each option has been read by now, so the fault is in what they ask together.
  valid.error().kind = Error::Kind::kContradiction;
  return fail(valid.error());
}

Result<void> add_component(Request& whole, const Request& part) {
  model::JobSpec& job = whole.spec;
  if (!job.array.empty() || !part.spec.array.empty())
    return fail({.cause = "a heterogeneous job cannot be an array"});
  job.components.push_back(part.spec.first());
  job.components.back().queue = part.spec.queue;
  if (job.time_limit != 0ms &&
      (part.spec.time_limit == 0ms || part.spec.time_limit > job.time_limit))
    job.time_limit = part.spec.time_limit;
  for (const resource::NamedAmount& one : part.spec.licences)
    resource::add_amount(job.licences, one.name, one.count);
  for (const std::string& warning : part.warnings) {
    if (std::ranges::count(whole.warnings, warning) == 0) whole.warnings.push_back(warning);
  }
  return model::validate(job);
}

}  // namespace muster::dialect::slurm

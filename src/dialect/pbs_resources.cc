#include "dialect/pbs_resources.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "dialect/flags.h"
#include "model/launch.h"

namespace muster::dialect::pbs {
namespace {

/// One part of "2:ppn=4+1:ppn=8", in either form.
struct Chunk {
  std::uint32_t count = 1;
  std::optional<std::uint32_t> tasks;
  std::optional<std::uint32_t> cpus;
  std::optional<std::uint32_t> gpus;
  std::optional<std::uint64_t> memory_mib;

  auto shape() const { return std::tie(tasks, cpus, gpus, memory_mib); }
};

Result<std::uint32_t> parse_gpus(std::string_view text) { return parse_count(text, 0, UINT16_MAX); }

Result<void> named(std::string_view name, Result<void> result) {
  if (!result) result.error().cause = fmt::format("{}: {}", name, result.error().cause);
  return result;
}

void warn_of(std::string_view setting, std::string_view reason, Request& request) {
  request.warnings.push_back(fmt::format("{} has no effect here: {}", setting, reason));
}

Result<void> read_property(std::string_view property, Chunk& chunk, Request& request) {
  const auto [name, value] = cut(property, '=');
  if (name == "ppn" || name == "mpiprocs") return store(chunk.tasks, parse_amount)(value);
  if (name == "ncpus") return store(chunk.cpus, parse_amount)(value);
  if (name == "gpus" || name == "ngpus") return store(chunk.gpus, parse_gpus)(value);
  if (name == "mem") return store(chunk.memory_mib, parse_size)(value);
  if (name == "ompthreads") {
    return parse_amount(value).map(
        [&](auto count) { request.exports.settings["OMP_NUM_THREADS"] = std::to_string(count); });
  }
  const bool is_gpu_mode = name == "shared" || name == "default" || name.starts_with("exclusive_");
  if (name == "host" || name == "vnode") {
    request.spec.first().only_nodes.emplace_back(value);
  } else if (is_gpu_mode && chunk.gpus) {
    warn_of(name, "a job has its GPUs to itself, in the mode that they are in", request);
  } else if (contains(property, "=") && lower_case(value) != "true") {
    warn_of(property, "choose nodes by their features, as in nodes=2:xeon", request);
  } else if (!name.empty() && std::ranges::count(request.spec.first().features, name) == 0) {
    request.spec.first().features.emplace_back(name);
  }
  return {};
}

Result<Chunk> read_chunk(std::string_view text, Request& request) {
  Chunk chunk;
  auto properties = split(text, ':');
  const std::string_view first = properties.front();
  if (!contains(first, "=")) {
    properties.erase(properties.begin());
    if (!first.empty() && std::isalpha(static_cast<unsigned char>(first.front())) != 0) {
      request.spec.first().only_nodes.emplace_back(first);
    } else if (auto counted = store(chunk.count, parse_amount)(first); !counted) {
      return fail(counted.error());
    }
  }
  for (const std::string_view property : properties) {
    if (property.starts_with("walltime=")) {
      // The colons of a time would be taken for further properties.
      return fail({.cause = "walltime follows a colon", .remedy = "put a comma before it"});
    }
    const auto read = named(cut(property, '=').first, read_property(property, chunk, request));
    if (!read) return fail(read.error());
  }
  return chunk;
}

/// The value of nodes= or of select=.
Result<void> read_nodes(std::string_view text, bool is_select, Request& request) {
  model::JobSpec& job = request.spec;
  job.first().features.clear();
  job.first().only_nodes.clear();
  std::optional<Chunk> all;
  bool differ = false;
  for (const std::string_view part : split(text, '+')) {
    const auto chunk = read_chunk(part, request);
    if (!chunk) return fail(chunk.error());
    differ = differ || (all && all->shape() != chunk->shape());
    all = !all ? *chunk
               : Chunk{std::min(all->count + chunk->count, model::kMaxRanks + 1),
                       std::max(all->tasks, chunk->tasks), std::max(all->cpus, chunk->cpus),
                       std::max(all->gpus, chunk->gpus),
                       std::max(all->memory_mib, chunk->memory_mib)};
  }
  if (differ) request.warnings.emplace_back("the parts differ, so every node gets the largest");
  job.first().nodes = all->count;
  if (all->tasks || is_select) job.first().tasks_per_node = all->tasks.value_or(1);
  if (all->cpus || is_select) {
    job.first().cpus_per_task = share_of(all->cpus.value_or(1), all->tasks.value_or(1));
  }
  if (all->gpus) job.first().per_node.gpus = all->gpus;
  if (all->memory_mib) {
    job.first().per_node.memory_mib = all->memory_mib;
    job.first().memory_per_cpu_mib.reset();
  }
  return {};
}

}  // namespace

Result<Duration> parse_time(std::string_view text) {
  constexpr std::array<Duration, 4> kUnits{1s, 1min, 1h, 24h};
  const auto parts = split(cut(text, '.').first, ':');
  Duration total{};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const auto count = parse_integer<std::uint32_t>(parts[parts.size() - 1 - i]);
    if (!count || i >= kUnits.size() || contains(cut(text, '.').second, ":")) {
      return not_valid("time", text, "01:30:00");
    }
    total += *count * kUnits.at(i);
  }
  return total;
}

Result<std::uint64_t> parse_size(std::string_view text) {
  constexpr std::uint64_t kWordBytes = 8;
  const std::string typed = lower_case(text);
  const std::size_t digits = std::min(typed.find_first_not_of("0123456789"), typed.size());
  const auto count = parse_integer<std::uint64_t>(std::string_view(typed).substr(0, digits));
  std::string_view unit = std::string_view(typed).substr(digits);
  std::uint64_t bytes_each = unit.ends_with('w') ? kWordBytes : 1;
  if (unit.ends_with('b') || unit.ends_with('w')) unit.remove_suffix(1);
  const std::size_t power = unit.empty() ? 0 : std::string_view("bkmgt").find(unit);
  if (unit.size() > 1 || power == std::string_view::npos || !count ||
      *count > (1ULL << 62) / (bytes_each <<= 10 * power)) {
    return not_valid("size", text, "1500mb or 16gb");
  }
  return share_of(*count * bytes_each, kMiB);
}

Result<void> Resources::read(std::string_view list, Request& request) {
  for (const std::string_view item : split(list, ',')) {
    const auto [name, value] = cut(trim(item), '=');
    if (name.empty() && value.empty()) continue;
    if (auto read = named(name, read_one(lower_case(name), value, request)); !read) return read;
  }
  return {};
}

Result<void> Resources::read_one(const std::string& name, std::string_view value,
                                 Request& request) {
  model::JobSpec& job = request.spec;
  if (name == "nodes" || name == "select") return read_nodes(value, name == "select", request);
  if (name == "walltime") return store(job.time_limit, parse_time)(value);
  if (name == "procs") return store(job.first().tasks, parse_amount)(value);
  if (name == "ppn" || name == "mpiprocs")
    return store(job.first().tasks_per_node, parse_amount)(value);
  if (name == "ncpus") return store(job_cpus_, parse_amount)(value);
  if (name == "gpus" || name == "ngpus") return store(job.first().per_node.gpus, parse_gpus)(value);
  if (name == "mem") return store(job_memory_mib_, parse_size)(value);
  if (name == "pmem") {
    job.first().per_node.memory_mib.reset();
    return store(job.first().memory_per_cpu_mib, parse_size)(value);
  }
  if (name == "nice") return store(job.nice, parse_gpus)(value);

  if (name == "place") {
    job.first().exclusive = contains(value, "excl");
  } else if (name == "naccesspolicy") {
    job.first().exclusive = lower_case(value) == "singlejob";
  } else if (name == "feature" || name == "features") {
    for (const std::string_view feature : split(value, ':'))
      job.first().features.emplace_back(feature);
  } else if (name == "host") {
    job.first().only_nodes = {std::string(value)};
  } else if (name == "vmem" || name == "pvmem") {
    warn_of(name, "real memory is limited, by mem or pmem", request);
    return parse_size(value).map([](auto) {});
  } else if (name == "cput" || name == "pcput") {
    warn_of(name, "only walltime is limited", request);
    return parse_time(value).map([](auto) {});
  } else {
    const auto meant = closest(name, Strings{"nodes", "select", "walltime", "ncpus"});
    if (meant)
      return fail({.cause = "there is no such resource", .remedy = "is " + *meant + " meant?"});
    warn_of("the resource " + name, "it is not one that Muster hands out", request);
  }
  return {};
}

void Resources::finish(model::JobSpec& job) const {
  // Beside ppn or procs, ncpus only says the same again.
  if (job_cpus_ && !job.first().tasks && job.first().tasks_per_node.value_or(1) == 1) {
    job.first().cpus_per_task = share_of(*job_cpus_, job.first().nodes.value_or(1));
  }
  if (!job_memory_mib_) return;
  if (job.first().tasks && !job.first().nodes) {
    job.first().memory_per_cpu_mib =
        job.first().memory_per_cpu_mib.value_or(share_of(*job_memory_mib_, *job.first().tasks));
    job.first().per_node.memory_mib.reset();
  } else {
    job.first().per_node.memory_mib = share_of(*job_memory_mib_, job.first().nodes.value_or(1));
    job.first().memory_per_cpu_mib.reset();
  }
}

}  // namespace muster::dialect::pbs

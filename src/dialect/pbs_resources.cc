#include "dialect/pbs_resources.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "dialect/flags.h"
#include "model/launch.h"
#include "model/spec_text.h"

namespace muster::dialect::pbs {
namespace {

/// One part of "2:ppn=4+1:ppn=8", in either form.
struct Chunk {
  std::uint32_t count = 1;
  std::optional<std::uint32_t> tasks;
  std::optional<std::uint32_t> cpus;
  std::optional<std::uint32_t> threads;
  resource::StatedAmounts amounts;
  Strings features;
  Strings hosts;

  auto shape() const { return std::tie(tasks, cpus, threads, amounts, features); }

  /// Chunks of one shape are one component, unless that would lose which host each is on.
  bool can_take(const Chunk& next) const {
    const bool are_on_own_hosts = hosts.size() == count && next.hosts.size() == 1 &&
                                  next.count == 1 &&
                                  std::ranges::count(hosts, next.hosts.front()) == 0;
    return shape() == next.shape() && ((hosts.empty() && next.hosts.empty()) || are_on_own_hosts);
  }
};

Result<std::uint32_t> parse_short_count(std::string_view text) {
  return parse_count(text, 0, UINT16_MAX);
}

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
  if (name == "gpus" || name == "ngpus") return store(chunk.amounts.gpus, parse_short_count)(value);
  if (name == "mem") return store(chunk.amounts.memory_mib, parse_size)(value);
  if (name == "file" || name == "tmp") return store(chunk.amounts.tmp_mib, parse_size)(value);
  if (name == "ompthreads") return store(chunk.threads, parse_amount)(value);
  const bool is_gpu_mode = name == "shared" || name == "default" || name.starts_with("exclusive_");
  if (name == "host" || name == "vnode") {
    chunk.hosts.emplace_back(value);
  } else if (is_gpu_mode && chunk.amounts.gpus) {
    warn_of(name, "a job has its GPUs to itself, in the mode that they are in", request);
  } else if (const auto count = parse_integer<std::uint32_t>(value)) {
    resource::add_amount(chunk.amounts.named, lower_case(name), *count);
  } else if (contains(property, "=") && lower_case(value) != "true") {
    warn_of(property, "choose nodes by their features, as in nodes=2:xeon", request);
  } else if (!name.empty() && std::ranges::count(chunk.features, name) == 0) {
    chunk.features.emplace_back(name);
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
      chunk.hosts.emplace_back(first);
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

/// Changes only what the chunk states, since other resources may have come before it.
void apply_chunk(const Chunk& chunk, bool is_select, model::Component& part) {
  part.nodes = chunk.count;
  part.features = chunk.features;
  part.only_nodes = chunk.hosts;
  if (chunk.tasks || is_select) part.tasks_per_node = chunk.tasks.value_or(1);
  if (chunk.cpus || is_select)
    part.cpus_per_task = divide_up(chunk.cpus.value_or(1), chunk.tasks.value_or(1));
  part.threads_per_chunk =
      is_select ? std::optional(chunk.threads.value_or(chunk.cpus.value_or(1))) : std::nullopt;
  if (chunk.amounts.gpus) part.per_node.gpus = chunk.amounts.gpus;
  if (chunk.amounts.tmp_mib) part.per_node.tmp_mib = chunk.amounts.tmp_mib;
  part.per_node.named = chunk.amounts.named;
  if (chunk.amounts.memory_mib) {
    part.per_node.memory_mib = chunk.amounts.memory_mib;
    part.memory_per_cpu_mib.reset();
  }
}

/// The value of nodes= or of select=.
Result<void> read_chunks(std::string_view text, bool is_select, Request& request) {
  std::vector<Chunk> chunks;
  for (const std::string_view part : split(text, '+')) {
    const auto chunk = read_chunk(part, request);
    if (!chunk) return fail(chunk.error());
    if (chunks.empty() || !chunks.back().can_take(*chunk)) {
      chunks.push_back(*chunk);
      continue;
    }
    chunks.back().count = std::min(chunks.back().count + chunk->count, model::kMaxRanks + 1);
    chunks.back().hosts.insert(chunks.back().hosts.end(), chunk->hosts.begin(), chunk->hosts.end());
  }
  std::vector<model::Component>& parts = request.spec.components;
  parts.assign(chunks.size(), model::Component(parts.front()));
  for (std::size_t i = 0; i < chunks.size(); ++i) apply_chunk(chunks[i], is_select, parts[i]);
  return {};
}

void read_place(std::string_view value, model::JobSpec& job) {
  using model::Arrangement;
  job.first().exclusive = contains(value, "excl");
  job.arrangement = contains(value, "scatter") ? Arrangement::kScatter
                    : contains(value, "pack")  ? Arrangement::kPack
                                               : Arrangement::kFree;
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
  return divide_up(*count * bytes_each, kMiB);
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
  if (name == "nodes" || name == "select") return read_chunks(value, name == "select", request);
  if (name == "walltime") return store(job.time_limit, parse_time)(value);
  if (name == "procs") return store(job.first().tasks, parse_amount)(value);
  if (name == "ppn" || name == "mpiprocs")
    return store(job.first().tasks_per_node, parse_amount)(value);
  if (name == "ncpus") return store(job_cpus_, parse_amount)(value);
  if (name == "gpus" || name == "ngpus")
    return store(job.first().per_node.gpus, parse_short_count)(value);
  if (name == "mem") return store(job_memory_mib_, parse_size)(value);
  if (name == "pmem") {
    job.first().per_node.memory_mib.reset();
    return store(job.first().memory_per_cpu_mib, parse_size)(value);
  }
  if (name == "file" || name == "tmp")
    return store(job.first().per_node.tmp_mib, parse_size)(value);
  if (name == "software") return store(job.licences, model::parse_named_amounts)(value);
  if (name == "nice") return store(job.nice, parse_short_count)(value);

  if (name == "place") {
    read_place(value, job);
  } else if (name == "naccesspolicy") {
    job.first().exclusive = lower_case(value) == "singlejob";
    job.first().excludes_other_users = lower_case(value) == "singleuser";
  } else if (name == "feature" || name == "features") {
    for (const std::string_view feature : split(value, ':')) features_.emplace_back(feature);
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
    if (const auto count = parse_integer<std::uint32_t>(value)) {
      resource::add_amount(job.licences, name, *count);
      return {};
    }
    warn_of("the resource " + name, "it is not one that Muster hands out", request);
  }
  return {};
}

void Resources::finish(model::JobSpec& job) const {
  model::Component& first = job.first();
  std::uint64_t chunks = 0;
  for (model::Component& part : job.components) {
    chunks += part.nodes.value_or(1);
    part.features.insert(part.features.end(), features_.begin(), features_.end());
    part.exclusive = first.exclusive;
    part.excludes_other_users = first.excludes_other_users;
    if (!part.per_node.memory_mib) part.memory_per_cpu_mib = first.memory_per_cpu_mib;
  }
  // Beside ppn or procs, ncpus only says the same again.
  if (job_cpus_ && job.components.size() == 1 && !first.tasks &&
      first.tasks_per_node.value_or(1) == 1)
    first.cpus_per_task = divide_up(*job_cpus_, chunks);
  if (!job_memory_mib_) return;
  if (first.tasks && !first.nodes) {
    first.memory_per_cpu_mib =
        first.memory_per_cpu_mib.value_or(divide_up(*job_memory_mib_, *first.tasks));
    first.per_node.memory_mib.reset();
    return;
  }
  for (model::Component& part : job.components) {
    part.per_node.memory_mib = divide_up(*job_memory_mib_, chunks);
    part.memory_per_cpu_mib.reset();
  }
}

}  // namespace muster::dialect::pbs

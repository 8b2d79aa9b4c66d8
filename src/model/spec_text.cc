#include "model/spec_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>
#include <set>

#include "base/arithmetic.h"
#include "base/ids.h"
#include "base/signals.h"
#include "resource/gpus.h"

namespace muster::model {
namespace {

struct KindName {
  Dependency::Kind kind;
  std::string_view name;
};

// Slurm's names. Ours are the labels.
constexpr auto kKindNames = std::to_array<KindName>({
    {Dependency::Kind::kStarted, "after"},
    {Dependency::Kind::kSucceeded, "afterok"},
    {Dependency::Kind::kFailed, "afternotok"},
    {Dependency::Kind::kEnded, "afterany"},
    {Dependency::Kind::kCorresponding, "aftercorr"},
});

tl::unexpected<Error> not_a(std::string_view what, std::string_view text, std::string_view like) {
  return fail({.cause = fmt::format("'{}' is not {}", text, what),
               .remedy = fmt::format("write it like {}", like)});
}

}  // namespace

Result<JobName> parse_job_name(std::string_view text) {
  const auto [id_text, index_text] = cut(trim(text), '_');
  const auto id = parse_integer<std::int64_t>(id_text);
  const auto index = parse_integer<std::uint32_t>(index_text);
  if (!id || *id <= 0 || (contains(text, "_") && !index)) {
    return not_a("a job", text, "27, or 27_3 for an element of an array");
  }
  return JobName{JobId(*id), index};
}

std::string format_job_name(const JobName& name) {
  return name.index ? fmt::format("{}_{}", number(name.id), *name.index)
                    : std::to_string(number(name.id));
}

Result<void> parse_array(std::string_view text, JobSpec& job) {
  const auto malformed = [&] {
    return not_a("a list of indices", text, "1-100, 0,4-20:4 or 1-9%2");
  };
  const auto [ranges, limit_text] = cut(trim(text), '%');
  const auto limit = parse_integer<std::uint32_t>(limit_text);
  if (contains(text, "%") && limit.value_or(0) == 0) return malformed();

  std::set<std::uint32_t> indices;
  for (const std::string_view item : split(ranges, ',')) {
    const auto [range, step_text] = cut(item, ':');
    const auto first = parse_integer<std::uint32_t>(cut(range, '-').first);
    const auto last =
        contains(range, "-") ? parse_integer<std::uint32_t>(cut(range, '-').second) : first;
    const auto step = parse_integer<std::uint32_t>(contains(item, ":") ? step_text : "1");
    if (!first || !last || *last < *first || step.value_or(0) == 0) return malformed();
    for (std::uint64_t index = *first; index <= *last; index += *step) {
      indices.insert(static_cast<std::uint32_t>(index));
      if (indices.size() > kMaxArraySize) {
        return fail({.cause = fmt::format("an array may have at most {} elements", kMaxArraySize),
                     .remedy = "for many short tasks, use muster farm inside one job"});
      }
    }
  }
  job.array.assign(indices.begin(), indices.end());
  job.array_limit = limit;
  return {};
}

Result<std::uint64_t> parse_memory_mib(std::string_view text) {
  const auto bytes = parse_bytes(text, "M");
  if (!bytes) return not_a("an amount of memory", text, "512M or 16G");
  return divide_up(*bytes, kMiB);
}

Result<std::vector<Dependency>> parse_dependencies(std::string_view text) {
  std::vector<Dependency> dependencies;
  for (const std::string_view item : split(text, ',')) {
    const std::string_view word = cut(trim(item), ':').first;
    const auto* slurms = std::ranges::find(kKindNames, word, &KindName::name);
    const auto kind =
        slurms != kKindNames.end() ? slurms->kind : from_label<Dependency::Kind>(word);
    const bool is_bare = !kind;
    for (const std::string_view job : split(is_bare ? item : cut(item, ':').second, ':')) {
      const auto name = parse_job_name(cut(job, '+').first);
      const auto minutes =
          parse_integer<std::uint32_t>(contains(job, "+") ? cut(job, '+').second : "0");
      if (!name || !minutes)
        return not_a("a dependency", item, "ok:12, failed:12, any:12 or started:12");
      dependencies.push_back({kind.value_or(Dependency::Kind::kSucceeded), *name, *minutes * 1min});
    }
  }
  return dependencies;
}

std::string format_dependency(const Dependency& dependency) {
  return fmt::format("{}:{}{}", label(dependency.kind), format_job_name(dependency.job),
                     dependency.delay == 0ms ? "" : fmt::format("+{}", dependency.delay / 1min));
}

void read_queues(std::string_view list, JobSpec& job) {
  const auto names = split(list, ',');
  job.queue = names.front();
  job.queue_choices = names.size() > 1 ? Strings(names.begin(), names.end()) : Strings{};
}

Result<TypedCount> parse_gpu_count(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const std::string_view type = colon == std::string_view::npos ? "" : text.substr(0, colon);
  return parse_count(text.substr(colon + 1), 0, UINT16_MAX).map([&](std::uint32_t count) {
    return TypedCount{lower_case(type), count};
  });
}

void set_gpus_per_node(Component& component, std::span<const TypedCount> gpus) {
  resource::StatedAmounts& per_node = component.per_node;
  std::erase_if(per_node.named,
                [](const auto& one) { return !resource::gpu_type_in(one.name).empty(); });
  resource::Amounts all{.named = per_node.named};
  for (const auto& [type, count] : gpus) all += resource::gpu_amounts(type, count);
  per_node.gpus = gpus.empty() ? std::nullopt : std::optional(all.gpus);
  per_node.named = all.named;
}

Result<void> read_gpus_per_node(std::string_view text, Component& component) {
  std::vector<TypedCount> gpus;
  for (const std::string_view item : split(text, ',')) {
    auto one = parse_gpu_count(item);
    if (!one) return fail(one.error());
    gpus.push_back(std::move(*one));
  }
  set_gpus_per_node(component, gpus);
  return {};
}

Result<resource::NamedAmounts> parse_named_amounts(std::string_view text) {
  resource::NamedAmounts named;
  for (const std::string_view item : split(text, ',')) {
    const std::size_t sign = item.find_last_of(":*=");
    const std::string_view name = trim(item.substr(0, sign));
    const auto count =
        parse_integer<std::uint32_t>(sign == std::string_view::npos ? "1" : item.substr(sign + 1));
    if (name.empty() || !count)
      return not_a("a name with a count", item, "ansys:4, or ansys for one");
    resource::add_amount(named, lower_case(name), *count);
  }
  return named;
}

Result<int> parse_signal(std::string_view text) {
  const std::string typed = lower_case(trim(text));
  for (int signal = 1; signal < NSIG; ++signal) {
    const std::string name = lower_case(signal_name(signal));
    if (typed == name || "sig" + typed == name || typed == std::to_string(signal)) return signal;
  }
  return not_a("a signal", text, "USR1, SIGTERM or 15");
}

Result<Warning> parse_warning(std::string_view text) {
  Warning warning;
  if (text.starts_with("all:")) {
    warning.target = SignalTarget::kEveryProcess;
    text = cut(text, ':').second;
  }
  const auto signal = parse_signal(cut(text, '@').first);
  if (!signal) return fail(signal.error());
  warning.signal = *signal;
  if (!contains(text, "@")) return warning;
  return parse_duration(cut(text, '@').second).map([&](Duration before) {
    warning.before = before;
    return warning;
  });
}

Result<MailOn> parse_mail_on(std::string_view text) {
  MailOn on;
  const std::string typed = lower_case(text);
  for (const std::string_view item : split(typed, ',')) {
    const std::string_view word = trim(item);
    if (word != "begin" && word != "end" && word != "fail" && word != "all" && word != "none") {
      return not_a("an occasion for mail", item, "begin,end,fail or all");
    }
    on.begin = on.begin || word == "begin" || word == "all";
    on.end = on.end || word == "end" || word == "all";
    on.fail = on.fail || word == "fail" || word == "all";
  }
  return on;
}

std::string replace_fields(std::string_view pattern,
                           const std::function<std::optional<std::string>(char)>& value_of) {
  constexpr std::size_t kMostWidth = 20;
  std::string text;
  while (!pattern.empty()) {
    const std::size_t letter = pattern.front() == '%' ? pattern.find_first_not_of("0123456789", 1)
                                                      : std::string_view::npos;
    const std::size_t length = letter == std::string_view::npos ? 1 : letter + 1;
    const auto value = length == 1 ? std::nullopt : value_of(pattern[letter]);
    if (value && parse_integer<std::uint64_t>(*value)) {
      const auto width = parse_integer<std::size_t>(pattern.substr(1, letter - 1)).value_or(1);
      text += fmt::format("{:0>{}}", *value, std::clamp<std::size_t>(width, 1, kMostWidth));
    } else {
      text += value.value_or(std::string(pattern.substr(0, length)));
    }
    pattern.remove_prefix(length);
  }
  return text;
}

std::string expand_output(std::string_view pattern, std::string_view workdir,
                          const OutputFields& fields) {
  const std::map<char, std::string> values{{'j', std::to_string(number(fields.id))},
                                           {'A', std::to_string(number(fields.name.id))},
                                           {'a', std::to_string(fields.name.index.value_or(0))},
                                           {'x', std::string(fields.job_name)},
                                           {'u', std::string(fields.user)},
                                           {'N', std::string(fields.node)},
                                           {'%', "%"}};
  const std::string folder =
      pattern.starts_with('/') ? "" : fmt::format("{}/", workdir == "/" ? "" : workdir);
  return folder + replace_fields(pattern, [&](char letter) -> std::optional<std::string> {
           if (!values.contains(letter)) return std::nullopt;
           std::string value = values.at(letter);
           std::ranges::replace(value, '/', '_');
           return value;
         });
}

Strings output_files(const JobSpec& job, const OutputFields& fields) {
  Strings files{expand_output(job.stdout_path, job.workdir, fields)};
  if (!job.stderr_path.empty())
    files.push_back(expand_output(job.stderr_path, job.workdir, fields));
  files.erase(std::unique(files.begin(), files.end()), files.end());
  return files;
}

std::string as_runnable_script(std::string_view saved) {
  if (utf16_byte_order(saved)) return as_unix_text(std::string(saved));
  if (saved.starts_with("\xEF\xBB\xBF")) saved.remove_prefix(3);
  // A script with plain line ends may hold CRLF on purpose, in a here-document.
  if (!cut(saved, '\n').first.ends_with('\r')) return std::string(saved);
  std::string script;
  for (std::size_t i = 0; i < saved.size(); ++i) {
    if (saved[i] != '\r' || (i + 1 < saved.size() && saved[i + 1] != '\n')) script += saved[i];
  }
  return script;
}

Result<void> parse_switches(std::string_view text, Result<Duration> (*parse_wait)(std::string_view),
                            JobSpec& job) {
  const auto count = parse_count(cut(text, '@').first, 1, UINT16_MAX);
  if (!count) return fail(count.error());
  job.switches = *count;
  if (!contains(text, "@")) return {};
  return parse_wait(cut(text, '@').second).map([&](Duration wait) { job.switch_wait = wait; });
}

}  // namespace muster::model

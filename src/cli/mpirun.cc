#include "cli/mpirun.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "command/launch_options.h"
#include "launch/site/enclosing_job.h"
#include "model/rank_file.h"
#include "os/files.h"
#include "os/self.h"
#include "resource/binding_text.h"

namespace muster::cli {
namespace {

using model::Mapping;
using resource::Level;
using Values = std::span<const std::string>;

struct MpirunFlag {
  std::string_view names;  ///< Separated by spaces. Each may be given with one dash or two.
  std::size_t values;
  std::function<Result<void>(Values)> apply;  ///< Null if the flag changes nothing here.
  std::string_view warning;                   ///< Why, if its user might be surprised at that.
};

Result<void> unsupported(std::string_view value) {
  return fail({.cause = fmt::format("'{}' is not supported", value),
               .remedy = "see mpirun --help, or use muster run"});
}

/// A line of the file has one program with its flags. One that has only flags sets them for all.
Result<std::vector<Strings>> parts_in_file(const std::string& saved) {
  std::string text = as_plain_text(saved);
  replace_all(text, "\\\n", " ");
  std::vector<Strings> parts;
  for (const std::string_view line : split(text, '\n')) {
    if (trim(line).empty() || trim(line).starts_with('#')) continue;
    const auto arguments = shell_words(line);
    if (!arguments) return fail(arguments.error());
    for (Strings& part : command::split_programs(*arguments)) {
      if (!part.empty()) parts.push_back(std::move(part));
    }
  }
  if (parts.empty()) return fail({.cause = "it names no program"});
  return parts;
}

class Translator {
 public:
  Result<Translation> translate(const Strings& arguments, const Environment& caller) {
    // Hydra and Intel's launcher never refuse a count of ranks.
    launch().oversubscribe = true;
    launch().per_host =
        parse_count(value_of(caller, "I_MPI_PERHOST"), 1, model::kMaxSlotsPerHost).value_or(0);
    if (auto read = read_parts(command::split_programs(arguments)); !read)
      return fail(read.error());
    // Hosts that only the first program names are those of all.
    if (hosts_of_program_.upper_bound(0) != hosts_of_program_.end()) join_hosts_of_programs(caller);
    if (!rank_file_.empty()) {
      if (auto followed = follow_rank_file(); !followed) return fail(followed.error());
    }
    // Hydra deals ranks out over bare names, and Open MPI counts one slot for each.
    const model::Hosts& hosts = launch().where.hosts;
    const bool all_bare = std::ranges::none_of(
        merge_repeats(hosts, model::BareLine::kOneSlotIfRepeated), &model::Host::slots);
    if (!mapping_given_ && launch().per_host == 0 && !hosts.empty() && all_bare &&
        !launch().where.is_sequential) {
      launch().mapping = Mapping::kRoundRobin;
      if (program().ranks == 0 && launch().programs.size() == 1) launch().per_host = 1;
    }
    // Asking for CPUs or for sockets means asking to be bound to them.
    resource::Binding& binding = launch().binding;
    if (!binding.to && (launch().cpus_per_rank || counts_threads_)) binding.to = Level::kCore;
    if (!binding.to && binding.across != Level::kNone) binding.to = binding.across;
    if (binding.to == Level::kCore && counts_threads_) binding.to = Level::kThread;
    return std::move(result_);
  }

  std::vector<MpirunFlag> flags() {
    const auto with = [](const command::Setter& set) {
      return [set](Values v) { return set(v.empty() ? "" : v[0]); };
    };
    const auto most = model::kMaxSlotsPerHost;
    return {
        {"n np c", 1, with(command::set_count(program().ranks, 1, model::kMaxRanks))},
        {"ppn perhost grr npernode N", 1, with(command::set_count(launch().per_host, 1, most))},
        {"pernode", 0, [this](Values) { return map_by("ppr:1:node"); }},
        {"npersocket", 1, [this](Values v) { return map_by(fmt::format("ppr:{}:socket", v[0])); }},
        {"rr bynode", 0, [this](Values) { return map_by("node"); }},
        {"byslot bycore", 0, [this](Values) { return map_by("slot"); }},
        {"bysocket", 0, [this](Values) { return map_by("socket"); }},
        {"map-by", 1, [this](Values v) { return map_by(v[0]); }},
        {"bind-to", 1, [this](Values v) { return bind_to(v[0]); }},
        {"bind-to-core", 0, [this](Values) { return bind_to("core"); }},
        {"bind-to-socket", 0, [this](Values) { return bind_to("socket"); }},
        {"cpu-bind", 1, [this](Values v) { return bind_as_pals(v[0]); }},
        {"cpu-set cpu-list", 1, [this](Values v) { return keep_to_cores(v[0]); }},
        {"use-hwthread-cpus", 0, with(command::set_flag(counts_threads_))},
        {"rankfile rf", 1, with(command::set_text(rank_file_))},
        {"configfile app", 1, with(command::set_text(programs_file_))},
        {"usize", 1, [this](Values v) { return set_universe_size(v[0]); }},
        {"cpus-per-proc cpus-per-rank depth d", 1,
         with(command::set_count(launch().cpus_per_rank, 1, most))},
        {"report-bindings display-map print-rank-map", 0,
         with(command::set_flag(launch().binding.show))},
        {"oversubscribe", 0, with(command::set_flag(launch().oversubscribe))},
        {"nooversubscribe", 0, with(command::set_flag(launch().oversubscribe, false))},
        {"host hosts hostlist H", 1, [this](Values v) { return add_hosts(v[0]); }},
        {"f hostfile machinefile machine default-hostfile", 1,
         with(command::set_text(launch().where.host_file))},
        {"launcher-exec bootstrap-exec", 1,
         with(command::set_parsed(launch().where.remote_shell, shell_words))},
        {"wdir wd gwdir", 1, with(command::set_text(program().directory))},
        {"x", 1, [this](Values v) { return command::add_variable(v[0], launch().variables); }},
        {"genv", 2,
         [this](Values v) { return command::add_variable(join(v, "="), launch().variables); }},
        {"env", 2,
         [this](Values v) { return command::add_variable(join(v, "="), program().variables); }},
        {"genvlist envlist", 1, [this](Values v) { return pass_on(v[0]); }},
        {"mca gmca omca", 2, [this](Values v) { return set_parameter(v[0], v[1]); }},
        {"l label prepend-rank tag-output", 0, with(command::set_flag(launch().output.label))},
        {"output-filename output-directory", 1, with(command::set_text(launch().output.directory))},
        {"timeout", 1, with(command::set_parsed(launch().time_limit, command::parse_period))},
        {"stdin s", 1, with(command::set_parsed(launch().input, command::parse_readers))},
        {"disable-auto-cleanup continuous", 0, with(command::set_flag(launch().keep_going))},
        {"allow-run-as-root genvall envall q quiet v verbose enable-x disable-x line-buffer "
         "no-transfer",
         0},
        {"launcher bootstrap rmk prefix", 1},
        {"genvnone envnone", 0,
         [this](Values) {
           launch().inherits_variables = false;
           return pass_on("HOME,PATH,LD_LIBRARY_PATH");
         }},
        {"timestamp-output merge-stderr-to-stdout print-all-exitcodes", 0, nullptr,
         "output is passed on as it is"},
        {"rank-by", 1, nullptr, "ranks are numbered in the order that they are placed"},
        {"iface", 1, nullptr, "Muster tries every address; set the library's own variable"},
        {"pmixmca prtemca", 2, nullptr, "Muster replaces that launcher"},
    };
  }

  model::Launch& launch() { return result_.launch; }

 private:
  model::Program& program() { return launch().programs.back(); }

  Result<void> read_parts(const std::vector<Strings>& parts) {
    for (const Strings& part : parts) {
      launch().programs.emplace_back();
      if (auto read = read_part(part); !read) return read;
      if (has_read_programs_file_ && program().arguments.empty() && &part != &parts.back())
        launch().programs.pop_back();
    }
    if (programs_file_.empty()) return {};
    if (std::exchange(has_read_programs_file_, true) || !program().arguments.empty()) {
      return fail({"the file of programs must name them all", programs_file_,
                   "name no program beside it, and no other file in it"});
    }
    const std::string path = std::exchange(programs_file_, "");
    const model::Program shared = std::move(program());
    launch().programs.pop_back();
    auto read = os::read_file(path).and_then(parts_in_file).and_then([this](const auto& more) {
      return read_parts(more);
    });
    if (!read) read.error().place = trim(path + " " + read.error().place);
    for (model::Program& one : launch().programs) {
      one.variables.insert(shared.variables.begin(), shared.variables.end());
      if (one.directory.empty()) one.directory = shared.directory;
    }
    return read;
  }

  Result<void> read_part(const Strings& part) {
    const std::vector<MpirunFlag> known = flags();
    Values rest = part;
    while (!rest.empty() && command::with_plain_dashes(rest[0]).starts_with('-')) {
      const std::string typed = command::with_plain_dashes(rest[0]);
      rest = rest.subspan(1);
      if (typed == "--") break;
      const auto [dashed, attached] = cut(typed, '=');
      const std::string_view name = dashed.substr(dashed.starts_with("--") ? 2 : 1);
      const auto flag = std::ranges::find_if(known, [&](const MpirunFlag& f) {
        return std::ranges::count(words(f.names), name) != 0;
      });
      if (flag == known.end()) {
        return fail({.cause = fmt::format("mpirun has no option {}", dashed),
                     .remedy = "see mpirun --help"});
      }
      Strings values;
      if (contains(typed, "=")) values.emplace_back(attached);
      // Hydra takes both "-genv A 1" and "-genv A=1".
      const auto is_whole = [&] {
        return name.ends_with("env") && !values.empty() && contains(values[0], "=");
      };
      for (; values.size() < flag->values && !is_whole(); rest = rest.subspan(1)) {
        if (rest.empty())
          return fail(
              {.cause = fmt::format("{} needs {}", dashed, count_of(flag->values, "value"))});
        values.push_back(rest[0]);
      }
      if (!flag->warning.empty()) {
        result_.warnings.push_back(fmt::format("{} has no effect: {}", dashed, flag->warning));
      }
      if (auto applied = flag->apply ? flag->apply(values) : Result<void>(); !applied) {
        applied.error().place = dashed;
        return applied;
      }
    }
    program().arguments.assign(rest.begin(), rest.end());
    return {};
  }

  /// "node", "socket:PE=4", "ppr:2:socket:OVERSUBSCRIBE" and the like.
  Result<void> map_by(const std::string& policy) {
    mapping_given_ = true;
    const std::string lower = lower_case(policy);
    std::vector<std::string_view> parts = split(lower, ':');
    std::uint32_t each = 0;
    if (parts.size() >= 3 && parts[0] == "ppr") {
      const auto count = parse_count(parts[1], 1, model::kMaxSlotsPerHost);
      if (!count) return fail(count.error());
      each = *count;
      parts.erase(parts.begin(), parts.begin() + 2);
    }
    const auto level = resource::parse_level(parts[0]);
    if (parts[0] == "rankfile") {
      rank_file_ = policy.substr(policy.find('=') + 1);
      return {};
    }
    if (parts[0].starts_with("pe-list=")) {
      if (auto kept = keep_to_cores(parts[0].substr(8)); !kept) return kept;
    } else if (parts[0] == "seq") {
      launch().where.is_sequential = true;
    } else if (parts[0] == "node") {
      launch().per_host = each;
      if (each == 0) launch().mapping = Mapping::kRoundRobin;
    } else if (level > Level::kCore || (level && each != 0)) {
      launch().binding.across = *level;
      launch().binding.ranks_each = each;
    } else if (!level && parts[0] != "slot" && !parts[0].empty()) {
      return unsupported(policy);
    }
    for (const std::string_view group : std::span(parts).subspan(1)) {
      for (const std::string_view modifier : split(group, ',')) {
        if (auto applied = modify_mapping(modifier); !applied) return applied;
      }
    }
    return {};
  }

  Result<void> modify_mapping(std::string_view modifier) {
    if (modifier.starts_with("pe=")) {
      return command::set_count(launch().cpus_per_rank, 1,
                                model::kMaxSlotsPerHost)(modifier.substr(3));
    }
    if (modifier == "hwtcpus" || modifier == "corecpus") {
      counts_threads_ = modifier == "hwtcpus";
      return {};
    }
    if (!modifier.ends_with("oversubscribe")) return unsupported(modifier);
    launch().oversubscribe = modifier == "oversubscribe";
    return {};
  }

  /// "core", Open MPI's "core:overload-allowed", or Hydra's "core:4" and "user:0+1,2+3".
  Result<void> bind_to(const std::string& policy) {
    const auto [name, qualifier] = cut(policy, ':');
    if (name == "user") {
      return bind_as_listed(resource::parse_entries(qualifier, ',', [](std::string_view entry) {
        std::string list(entry);
        replace_all(list, "+", ",");
        return resource::parse_numbers(list);
      }));
    }
    const auto level = name == "cpu-list" ? Level::kCore : resource::parse_level(name);
    if (!level) return unsupported(policy);
    launch().binding.to = *level;
    const auto width = parse_count(qualifier, 1, model::kMaxSlotsPerHost);
    if (width && (level == Level::kCore || level == Level::kThread))
      launch().cpus_per_rank = *width;
    return {};
  }

  /// HPE's "depth", "verbose,core", "list:0-3:4-7" or "mask:0xF:0xF0".
  Result<void> bind_as_pals(std::string_view policy) {
    if (cut(policy, ',').first == "verbose" || cut(policy, ',').first == "v") {
      launch().binding.show = true;
      policy = cut(policy, ',').second;
    }
    const auto [name, entries] = cut(policy, ':');
    if (name == "list")
      return bind_as_listed(resource::parse_entries(entries, ':', resource::parse_numbers));
    if (name == "mask")
      return bind_as_listed(resource::parse_entries(entries, ':', resource::parse_mask));
    if (name.empty()) return {};
    return bind_to(name == "depth" || name == "cores" ? "core" : std::string(policy));
  }

  Result<void> bind_as_listed(const Result<std::vector<resource::Numbers>>& entries) {
    if (!entries) return fail(entries.error());
    for (const resource::Numbers& cpus : *entries)
      launch().binding.listed.push_back({.numbers = cpus});
    return {};
  }

  Result<void> keep_to_cores(std::string_view list) {
    return resource::parse_numbers(list).map([this](const resource::Numbers& cores) {
      launch().binding.within = {Level::kCore, cores};
    });
  }

  Result<void> follow_rank_file() {
    const auto file = os::read_file(rank_file_).and_then([this](const std::string& saved) {
      return model::parse_rank_file(saved, rank_file_);
    });
    if (!file) return fail(file.error());
    std::uint64_t ranks = 0;
    for (const model::Program& one : launch().programs) ranks += one.ranks;
    if (ranks > file->hosts.size()) {
      return fail({fmt::format("rank {} has no line", file->hosts.size()), rank_file_,
                   "give each rank one, or start fewer"});
    }
    launch().where.hosts = file->hosts;
    launch().where.host_file.clear();
    launch().where.is_sequential = true;
    launch().binding.listed = file->cpus;
    launch().binding.is_listed_by_rank = true;
    return {};
  }

  Result<void> set_universe_size(const std::string& size) {
    if (lower_case(size) == "system" || lower_case(size) == "infinite") return {};
    return command::set_count(launch().universe_size, 1, model::kMaxRanks)(size);
  }

  /// In "-host a -n 1 x : -host b -n 3 y", each program's ranks are shared out over its own hosts.
  /// One that names none fills the enclosing job's slots, or runs here.
  void join_hosts_of_programs(const Environment& caller) {
    model::Hosts slots;
    if (const auto job = launch::find_enclosing_job(caller)) {
      const auto allocation = job->allocation().value_or(launch::EnclosingJob::Allocation{});
      for (const model::Host& host : allocation.tasks)
        slots.insert(slots.end(), std::max(host.slots / allocation.cpus_per_task, 1U), {host.name});
    }
    if (slots.empty()) slots = {{os::host_name()}};
    launch().where.hosts.clear();
    launch().where.is_sequential = true;
    std::size_t next_slot = 0;
    for (std::size_t i = 0; i < launch().programs.size(); ++i) {
      const model::Hosts& hosts = hosts_of_program_[i];
      const std::size_t ranks = std::max(launch().programs[i].ranks, 1U);
      for (std::size_t rank = 0; rank < ranks; ++rank) {
        launch().where.hosts.push_back(hosts.empty()
                                           ? slots[next_slot++ % slots.size()]
                                           : hosts[rank * std::min(hosts.size(), ranks) / ranks]);
      }
    }
  }

  Result<void> add_hosts(const std::string& list) {
    return model::mentions_in_list(list).map([this](const model::Hosts& hosts) {
      hosts_of_program_[launch().programs.size() - 1] = hosts;
      launch().where.hosts = hosts;
    });
  }

  Result<void> pass_on(const std::string& names) {
    for (const std::string_view name : split(names, ',')) {
      if (auto added = command::add_variable(name, launch().variables); !added) return added;
    }
    return {};
  }

  Result<void> set_parameter(const std::string& name, const std::string& value) {
    if (name == "plm_rsh_agent" || name == "plm_ssh_agent" || name == "orte_rsh_agent") {
      return command::set_parsed(launch().where.remote_shell, shell_words)(value);
    }
    if (name == "rmaps" && value == "seq") return map_by(value);
    if (name == "rmaps_base_mapping_policy") return map_by(value);
    if (name == "hwloc_base_binding_policy") return bind_to(value);
    return command::add_variable(fmt::format("OMPI_MCA_{}={}", name, value), launch().variables);
  }

  Translation result_;
  std::map<std::size_t, model::Hosts> hosts_of_program_;
  bool mapping_given_ = false;
  std::string rank_file_;
  std::string programs_file_;
  bool has_read_programs_file_ = false;
  bool counts_threads_ = false;
};

void print_mpirun_help() {
  fmt::print(
      "Usage: mpirun [FLAGS] PROGRAM [ARGUMENTS] [: [FLAGS] PROGRAM [ARGUMENTS]]...\n\n"
      "This is muster run, taking the flags of MPICH, Intel MPI and Open MPI.\n"
      "Each may have one dash or two:\n\n");
  Translator translator;
  translator.launch().programs.emplace_back();
  for (const MpirunFlag& flag : translator.flags()) {
    fmt::print("  {}{}{}\n", flag.names,
               flag.values == 0 ? "" : fmt::format("  ({})", count_of(flag.values, "value")),
               flag.apply ? "" : "  [no effect]");
  }
  fmt::print("\nExamples:\n  mpirun -np 8 -hostfile hosts ./solver\n");
}

}  // namespace

Result<Translation> translate_mpirun(const Strings& arguments, const Environment& caller) {
  return Translator().translate(arguments, caller);
}

int mpirun(const Strings& arguments) {
  const std::string first = arguments.empty() ? "" : arguments[0];
  if (first == "--help" || first == "-help" || first == "-h") {
    print_mpirun_help();
    return 0;
  }
  if (first == "--version" || first == "-version" || first == "-V") {
    fmt::print("mpirun (Muster) {}\n", MUSTER_VERSION);
    return 0;
  }
  auto translation = translate_mpirun(arguments, os::own_environment());
  if (!translation) return command::complain(translation.error());
  for (const std::string& warning : translation->warnings)
    command::complain({.cause = "warning: " + warning});
  return command::launch_job(std::move(translation->launch));
}

}  // namespace muster::cli

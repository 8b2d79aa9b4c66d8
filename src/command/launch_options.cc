#include "command/launch_options.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"
#include "launch/leader.h"
#include "model/container.h"
#include "os/self.h"
#include "verdict/log/diagnosis.h"

namespace muster::command {
namespace {

constexpr std::uint32_t kMaxRepeats = 1000;
constexpr auto kMaxSpares = static_cast<std::uint32_t>(kMaxHosts);

Result<resource::Level> parse_binding(std::string_view text) {
  if (const auto level = resource::parse_level(text)) return *level;
  return fail({.cause = fmt::format("'{}' is not a part of a host", text),
               .remedy = "choose none, thread, core, l2cache, l3cache, numa or socket"});
}

Result<model::Mapping> parse_mapping(std::string_view text) {
  if (text == "block") return model::Mapping::kBlock;
  if (text == "round-robin" || text == "cyclic") return model::Mapping::kRoundRobin;
  return fail({.cause = fmt::format("'{}' is not a placement", text),
               .remedy = "choose block or round-robin"});
}

std::vector<Option> program_options(model::Program& program, Environment& variables) {
  return {
      {"ranks", 'n', "N", "how many ranks to start (default: one for each slot)",
       set_count(program.ranks, 1, model::kMaxRanks)},
      {"gpus-per-rank", 0, "K", "show each rank K of the host's GPUs, near its CPUs",
       set_count(program.gpus.gpus_per_rank, 1, model::kMaxSlotsPerHost)},
      {"wdir", 0, "DIR", "start in DIR, and not in the current directory",
       set_text(program.directory)},
      {"env", 'x', "NAME[=VALUE]", "set a variable, or pass on one that would be hidden",
       [&variables](std::string_view setting) { return add_variable(setting, variables); }},
  };
}

std::vector<Option> job_options(model::Launch& launch) {
  return {
      {"per-host", 0, "K", "put K ranks on each host, whatever its slots",
       set_count(launch.per_host, 1, model::kMaxSlotsPerHost)},
      {"torch", 0, "",
       "give each rank the variables that torchrun would,\nand start one for each GPU if there are "
       "any",
       set_flag(launch.for_torch)},
      {"oversubscribe", 0, "", "allow more ranks than slots", set_flag(launch.oversubscribe)},
      {"place", 0, "HOW", "block (default) or round-robin",
       set_parsed(launch.mapping, parse_mapping)},
      {"cpus-per-rank", 'c', "K", "give each rank K slots, and K cores if it is bound",
       set_count(launch.cpus_per_rank, 1, model::kMaxSlotsPerHost)},
      {"bind", 0, "TO",
       "none, thread, core, l2cache, l3cache, numa or socket\n(default: the ranks divide each "
       "host's CPUs)",
       set_parsed(launch.binding.to, parse_binding)},
      {"show-binding", 0, "", "say where each rank runs", set_flag(launch.binding.show)},
      {"label", 'l', "", "start each line of output with its rank", set_flag(launch.output.label)},
      {"output-dir", 0, "DIR", "write DIR/rank.N.out and DIR/rank.N.err",
       set_text(launch.output.directory)},
      {"stdin", 0, "WHO", "give the input to this rank (default 0), all or none",
       set_parsed(launch.input, parse_readers)},
      {"no-stdin", 0, "", "the same as --stdin none",
       [&launch](std::string_view) { return set_parsed(launch.input, parse_readers)("none"); }},
      {"shrink", 0, "", "run with fewer ranks if hosts fail and no spare is left",
       set_flag(launch.shrink)},
      {"restarts", 0, "K",
       "start the ranks again, up to K times, if a host, a GPU\nor the network fails",
       set_count(launch.restarts, 0, kMaxRepeats)},
      {"restart-on-hang", 0, "", "with --restarts, do so after a hang too (see --hang-after)",
       set_flag(launch.restarts_on_hang)},
      {"requeue", 0, "K",
       "if the launch fails, requeue the enclosing job\nwithout the bad nodes, up to K times",
       set_count(launch.requeues, 0, kMaxRepeats)},
      {"skip-checks", 0, "", "do not check the program and /dev/shm on each host",
       set_flag(launch.skip_checks)},
      {"keep-going", 0, "", "let a program without MPI run on when a rank fails",
       set_flag(launch.keep_going)},
      {"time-limit", 0, "TIME", "end the job after TIME",
       set_parsed(launch.time_limit, parse_period)},
      {"hang-after", 0, "TIME",
       "end the job if it is silent for TIME and no rank\nis making progress",
       set_parsed(launch.hang_after, parse_period)},
      {"warn-after", 0, "TIME", "without --hang-after, only warn of that (default 30m)",
       set_parsed(launch.warn_after, parse_period)},
      {"no-stack", 0, "", "preload nothing, and show no stack for a crash",
       set_flag(launch.crash_stacks, false)},
      {"report", 0, "FILE", "write the verdict as JSON, after a success too",
       set_text(launch.report_file)},
  };
}

/// What the user has set for the ranks outranks what an image sets.
void keep_variables_in_image(model::Launch& launch) {
  const Environment caller = os::own_environment();
  for (model::Program& program : launch.programs) {
    Environment stated = launch.variables;
    override_with(stated, program.variables);
    if (model::image_in(stated).empty() && model::image_in(caller).empty()) continue;
    Strings names{std::string(value_of(caller, model::kContainerKept))};
    model::forget_container(stated);
    for (const auto& [name, value] : stated) names.push_back(name);
    program.variables[model::kContainerKept] = join(names, ",");
  }
}

Result<void> settle(model::Launch& launch) {
  if (launch.restarts_on_hang && launch.restarts == 0) {
    return fail({.cause = "--restart-on-hang does not say how often to start the ranks again",
                 .remedy = "add --restarts K"});
  }
  if (launch.restarts_on_hang && !launch.hang_after) launch.hang_after = launch.warn_after;
  if (launch.programs.size() == 1) return {};
  if (launch.shrink) {
    return fail({.cause = "--shrink cannot know which of several programs is to lose ranks"});
  }
  for (model::Program& program : launch.programs) program.ranks = std::max(program.ranks, 1U);
  return {};
}

}  // namespace

Result<model::InputOptions> parse_readers(std::string_view text) {
  using Readers = model::InputOptions::Readers;
  if (text == "none") return model::InputOptions{};
  if (text == "all") return model::InputOptions{Readers::kAll};
  if (const auto rank = parse_integer<std::uint32_t>(text))
    return model::InputOptions{Readers::kOne, *rank};
  return fail({.cause = fmt::format("'{}' is not a rank", text),
               .remedy = "give a rank's number, all or none"});
}

Result<Duration> parse_period(std::string_view text) {
  constexpr Duration kShortest = 100ms;
  auto period = parse_duration(text);
  if (!period || *period >= kShortest) return period;
  return fail({.cause = fmt::format("'{}' is too short; the least is {}", text,
                                    format_duration(kShortest))});
}

Result<void> add_variable(std::string_view setting, Environment& variables) {
  const auto [name, value] = cut(setting, '=');
  if (name.empty()) return fail({.cause = fmt::format("'{}' names no variable", setting)});
  if (contains(setting, "=")) {
    variables[std::string(name)] = value;
  } else if (const Environment caller = os::own_environment(); caller.contains(name)) {
    variables[std::string(name)] = value_of(caller, name);
  }
  return {};
}

std::vector<Option> host_options(model::HostOptions& where) {
  const auto parse_shell = [](std::string_view text) -> Result<Strings> {
    if (trim(text).empty()) return fail({.cause = "the command is empty"});
    return shell_words(text);
  };
  return {
      {"hosts", 'H', "LIST",
       "such as a,b:4,n[1-8] (default: the enclosing Muster,\nSlurm or PBS job's, or else this "
       "machine)",
       set_parsed(where.hosts, model::mentions_in_list)},
      {"hostfile", 'f', "FILE", "hosts in the form of MPICH, Open MPI or PBS",
       set_text(where.host_file)},
      {"rsh", 0, "COMMAND", "reach hosts with this in place of ssh",
       set_parsed(where.remote_shell, parse_shell)},
      {"spares", 0, "K", "hold back the last K hosts to replace failed ones",
       set_count(where.spares, 0, kMaxSpares)},
      {"launch-timeout", 0, "TIME",
       "how long to retry silent hosts (default 1m, or 10m\nfor a run in an allocation with no "
       "spare)",
       set_parsed(where.launch_timeout, parse_period)},
      {"lost-after", 0, "TIME", "give up a host that is silent for TIME (default 30s)",
       set_parsed(where.lost_after, parse_period)},
      {"fan-out", 0, "K", "connect at most K hosts to any one (default 32)",
       set_count(where.fan_out, 2, kMaxSpares)},
  };
}

std::vector<Option> container_options(Environment& variables) {
  const auto set_image = [&variables](std::string_view text) {
    return model::parse_image(text).map(
        [&](const std::string& image) { variables[model::kContainerImage] = image; });
  };
  const auto add_mounts = [&variables](std::string_view text) {
    return model::parse_mounts(text).map([&](const std::string& mounts) {
      std::string& all = variables[model::kContainerMounts];
      all += (all.empty() ? "" : ",") + mounts;
    });
  };
  return {
      {"container", 0, "IMAGE", "run in this Apptainer image, or in none", set_image},
      {"container-mounts", 0, "LIST", "more folders for it to see: /data,/from:/to:ro", add_mounts},
  };
}

std::vector<Strings> split_programs(const Strings& arguments) {
  std::vector<Strings> parts(1);
  for (const std::string& argument : arguments) {
    if (argument == ":") {
      parts.emplace_back();
    } else {
      parts.back().push_back(argument == "\\:" ? ":" : argument);
    }
  }
  return parts;
}

Result<model::Launch> parse_launch(const std::string& command, const std::string& about,
                                   const Strings& arguments) {
  model::Launch launch;
  for (const Strings& part : split_programs(arguments)) {
    const bool is_first = launch.programs.empty();
    model::Program& program = launch.programs.emplace_back();
    Environment& variables = is_first ? launch.variables : program.variables;
    Syntax syntax{.command = command,
                  .usage = "[OPTIONS] [--] PROGRAM [ARGUMENTS] [: [-n N] PROGRAM [ARGUMENTS]]...",
                  .about = about,
                  .options = program_options(program, variables) + container_options(variables) +
                             host_options(launch.where) + job_options(launch),
                  .examples = fmt::format(
                      "{0} -n 4 ./solver input.dat\n{0} --hosts 'n[1-10]' --spares 2 ./solver\n"
                      "{0} -n 1 ./manager : -n 7 ./worker\n"
                      "{0} --torch --spares 1 --restarts 3 python train.py",
                      command),
                  .operand_ends_options = true};

    auto operands = parse_options(syntax, part);
    if (!operands) return fail(operands.error());
    program.arguments = std::move(*operands);
  }
  keep_variables_in_image(launch);
  return launch;
}

int launch_job(Result<model::Launch> launch, const launch::Review& review) {
  if (!launch) return complain(launch.error());
  if (std::ranges::any_of(launch->programs, [](const auto& p) {
        return p.arguments.empty() || p.arguments[0].empty();
      })) {
    return complain(
        {.cause = "no program was named",
         .remedy = launch->programs.size() == 1
                       ? "try muster run -n 2 hostname"
                       : "a lone ':' starts another program; write '\\:' to pass one on"});
  }
  if (!launch->where.hosts.empty() && !launch->where.host_file.empty()) {
    return complain(
        {.cause = "both a list of hosts and a host file were given", .remedy = "keep one"});
  }
  const auto code = settle(*launch).and_then(
      [&] { return launch::lead(*launch, verdict::log::read_tails, review); });
  return code ? *code : complain(code.error());
}

}  // namespace muster::command

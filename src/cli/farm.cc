#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "cli/commands.h"
#include "command/launch_options.h"
#include "farm/journal/show.h"
#include "farm/leader.h"
#include "farm/list/load.h"
#include "farm/workers/batch_system.h"
#include "farm/workers/provider.h"
#include "os/files.h"
#include "verdict/log/diagnosis.h"

namespace muster::cli {
namespace {

using Kind = farm::Source::Kind;

constexpr std::uint32_t kMaxRetries = 1000;
constexpr std::uint32_t kMaxAllocations = 1000;

struct FarmCommand {
  farm::Request request;
  bool dry_run = false;
  std::optional<std::string> show;
  std::string ticket_file;
};

std::vector<command::Option> task_options(farm::Request& request) {
  const auto from = [&source = request.source](Kind kind) -> command::Setter {
    return [&source, kind](std::string_view name) -> Result<void> {
      if (source.kind != Kind::kCommands) {
        return fail({.cause = "the tasks can come from only one place",
                     .remedy = "to combine several parameters, list them in a CSV file"});
      }
      source = {kind, std::string(name)};
      return {};
    };
  };
  const auto need_option = [&request](const char* name) -> command::Setter {
    return [&request, name](std::string_view value) {
      return command::set_text(request.need_options[name])(value);
    };
  };
  return {
      {"range", 0, "RANGE", "a task for each number: 1-100, 001-100, 0-90:10", from(Kind::kRange)},
      {"files", 0, "PATTERN", "for each file that matches; put the pattern in quotes",
       from(Kind::kFiles)},
      {"values", 0, "FILE", "for each line of FILE (default: of stdin)", from(Kind::kValues)},
      {"csv", 0, "FILE", "for each row; {NAME} is the value in that column", from(Kind::kCsv)},
      {"slots", 'j', "K", "give each host K slots (default: one for each core)",
       command::set_count(request.slots_per_host, 1, model::kMaxSlotsPerHost)},
      {"cpus", 'c', "K", "give each task, or each of its ranks, K slots", need_option("cpus")},
      {"ranks", 'n', "N", "run each task as N MPI ranks, on one host", need_option("ranks")},
      {"memory", 0, "SIZE", "reserve SIZE for each task, and end one that uses more",
       need_option("memory")},
      {"gpus", 0, "K", "give each task K GPUs of its own", need_option("gpus")},
      {"time-limit", 0, "TIME", "end a task after TIME", need_option("time-limit")},
      {"retries", 0, "K", "run a task that fails up to K more times",
       command::set_count(request.retries, 0, kMaxRetries)},
  };
}

std::vector<command::Option> farm_options(FarmCommand& farm_command) {
  farm::Request& request = farm_command.request;
  const auto parse_submit = [](std::string_view text) -> Result<Strings> {
    auto command = shell_words(farm::without_typography(text));
    if (!command) return command;
    return farm::batch_system_for(*command, "").map([&](const auto&) { return *command; });
  };
  return {
      {"journal", 0, "FILE", "record what is done in FILE (default: in .muster/)",
       command::set_text(request.journal)},
      {"fresh", 0, "", "run every task, whatever the journal says",
       command::set_flag(request.fresh)},
      {"repair", 0, "", "pass over the damaged lines of the journal",
       command::set_flag(request.repair)},
      {"quiet", 'q', "", "keep the tasks' output, but do not print it",
       command::set_flag(request.quiet)},
      {"output-dir", 0, "DIR", "write it to DIR/N.out and DIR/N.err instead",
       command::set_text(request.output_directory)},
      {"show", 0, "TASKS", "print kept output: all, failed, or such as 3,10-12",
       command::set_text(farm_command.show)},
      {"report", 0, "FILE", "write the summary as JSON", command::set_text(request.report_file)},
      {"dry-run", 0, "", "print the commands, and run none",
       command::set_flag(farm_command.dry_run)},
      {"allocate", 0, "COMMAND", "get nodes by submitting jobs with this sbatch or qsub",
       command::set_parsed(request.submit_command, parse_submit)},
      {"max-allocations", 0, "K", "have at most K such jobs at once (default 4)",
       command::set_count(request.max_allocations, 1, kMaxAllocations)},
      {"join", 0, "FILE", "what such a job runs, to bring its nodes to the farm",
       command::set_text(farm_command.ticket_file)},
      {"skip-checks", 0, "", "do not check the directory and /dev/shm on each host",
       command::set_flag(request.skip_checks)},
  };
}

command::Syntax syntax_for(FarmCommand& farm_command) {
  command::Syntax syntax{
      .command = "muster farm",
      .usage = "[OPTIONS] TASK_FILE\n       muster farm [OPTIONS] [--] COMMAND...",
      .about =
          "Runs many independent tasks, on this machine or on many, and resumes where it stopped.\n"
          "A task is a line of TASK_FILE or stdin, or COMMAND with a value in place of each {}.",
      .options = task_options(farm_command.request) +
                 command::container_options(farm_command.request.container) +
                 farm_options(farm_command) + command::host_options(farm_command.request.where),
      .examples =
          "muster farm tasks.txt\n"
          "muster farm --hosts 'n[1-8]' --range 1-1000 ./simulate --seed {}\n"
          "muster farm --files 'data/*.fa' './align {} > {.}.out'\n"
          "muster farm --allocate 'sbatch -N 2 -t 60' --csv runs.csv ./solve {mesh} {dt}",
      .operand_ends_options = true};
  std::erase_if(syntax.options,
                [](const command::Option& option) { return option.name == "fan-out"; });
  return syntax;
}

/// Without an option that gives values, only a placeholder tells a command from a task file.
bool is_command(const Strings& operands) {
  if (operands.size() == 1 && os::exists(operands[0])) return false;
  return std::ranges::any_of(operands, [](const std::string& word) { return contains(word, "{"); });
}

Result<FarmCommand> parse_farm_command(const Strings& arguments) {
  FarmCommand farm_command;
  farm::Source& source = farm_command.request.source;
  const command::Syntax syntax = syntax_for(farm_command);
  auto operands = command::parse_options(syntax, arguments);
  if (!operands) return fail(operands.error());
  if (source.kind == Kind::kCommands && is_command(*operands)) source = {Kind::kValues, "-"};

  if (source.kind != Kind::kCommands) {
    if (operands->empty() || trim(operands->front()).empty()) {
      return fail(
          {.cause = "no command was given", .remedy = "try muster farm --range 1-3 echo {}"});
    }
    if (source.kind == Kind::kFiles && os::exists(source.name) && os::exists(operands->front()) &&
        access(operands->front().c_str(), X_OK) != 0) {
      return fail({"the shell has expanded the pattern", "--files", "put it in quotes"});
    }
    source.command = std::move(*operands);
  } else if (!operands->empty()) {
    const auto extra = command::parse_options(syntax, {operands->begin() + 1, operands->end()});
    if (!extra) return fail(extra.error());
    if (!extra->empty() || source.kind != Kind::kCommands) {
      return fail({.cause = fmt::format("'{}' is neither one task file nor a command with a {{}}",
                                        join(*operands, " ")),
                   .remedy = "put options before a command, and {} where each value is to go"});
    }
    source.name = operands->front();
  }

  const model::HostOptions& where = farm_command.request.where;
  const int places = static_cast<int>(!where.hosts.empty()) +
                     static_cast<int>(!where.host_file.empty()) +
                     static_cast<int>(!farm_command.request.submit_command.empty());
  if (places > 1) {
    return fail({.cause = "--hosts, --hostfile and --allocate each say where to run",
                 .remedy = "keep one"});
  }
  return farm_command;
}

Result<int> show_journal(const FarmCommand& farm_command) {
  const farm::Request& request = farm_command.request;
  std::optional<std::string> journal = request.journal;
  if (journal->empty() && !request.source.name.empty()) {
    const auto tasks = farm::load_tasks(request.source, request.need_options);
    if (!tasks) return fail(tasks.error());
    journal = farm::unnamed_journal(request.source, tasks->digest());
  } else if (journal->empty()) {
    journal = farm::latest_unnamed_journal();
  }
  if (journal) return farm::show_output(*journal, *farm_command.show);
  return fail({.cause = "no farm has run in this directory", .remedy = "name one with --journal"});
}

Result<int> print_commands(const farm::Request& request) {
  return farm::load_tasks(request.source, request.need_options)
      .map([](const farm::TaskList& tasks) {
        for (std::size_t i = 0; i < tasks.size(); ++i)
          fmt::print("{}\n", tasks.text_of(id_at<TaskId>(i)));
        return 0;
      });
}

Result<int> perform_farm(FarmCommand farm_command) {
  if (!farm_command.ticket_file.empty()) return farm::join_farm(farm_command.ticket_file);
  if (farm_command.show) return show_journal(farm_command);
  farm::Source& source = farm_command.request.source;
  if (source.name.empty() && source.kind == Kind::kCommands) {
    if (isatty(STDIN_FILENO) != 0) {
      return fail({.cause = "no tasks were given",
                   .remedy = "name a file with a command on each line, or see muster farm --help"});
    }
    source.name = "-";
  }
  if (farm_command.dry_run) return print_commands(farm_command.request);
  return farm::lead(farm_command.request, verdict::log::read_tails);
}

}  // namespace

int farm(const Strings& arguments) {
  const auto code = parse_farm_command(arguments).and_then(perform_farm);
  return code ? *code : command::complain(code.error());
}

}  // namespace muster::cli

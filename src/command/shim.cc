#include "command/shim.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "os/self.h"

namespace muster::command {
namespace {

struct Example {
  std::string_view command;
  std::string_view arguments;
};

constexpr auto kExamples = std::to_array<Example>({
    {"sbatch", "-N 2 --time 1:00:00 solve.sh"},
    {"salloc", "-N 2 --time 30"},
    {"srun", "-n 8 ./solver"},
    {"sbcast", "input.dat /tmp/input.dat"},
    {"squeue", "--me -o '%i %T %r'"},
    {"sinfo", "-N -l"},
    {"scancel", "27 30_3"},
    {"sacct", "-j 27 -o JobID,State,Elapsed,ExitCode"},
    {"sstat", "-j 27 -o JobID,MaxRSS"},
    {"seff", "27"},
    {"scontrol", "show job 27"},
    {"sacctmgr", "list user"},
    {"sshare", "-U"},
    {"sprio", "-l"},
    {"sreport", "-t hours cluster AccountUtilizationByUser start=2031-03-01 end=now"},
    {"sdiag", "--sort-by-time"},
    {"qsub", "-l nodes=2:ppn=8,walltime=1:00:00 solve.sh"},
    {"qstat", "-f 27"},
    {"qselect", "-u ada -s Q"},
    {"qdel", "27"},
    {"qrun", "27"},
    {"qhold", "27"},
    {"qrls", "27"},
    {"qalter", "-l walltime=30:00 27"},
    {"qsig", "-s USR1 27"},
    {"pbsnodes", "-a"},
    {"pbsdsh", "-u hostname"},
});

}  // namespace

Result<Strings> Shim::read(const dialect::Flags& flags, const Strings& arguments,
                           dialect::Operands operands) const {
  answer_questions(arguments, list_flags(flags));
  Strings warnings;
  auto read = read_flags(flags, arguments, operands, warnings);
  warn(warnings);
  return read;
}

Result<void> Shim::read_only_flags(const dialect::Flags& flags, const Strings& arguments) const {
  return read(flags, arguments).and_then([](const Strings& operands) -> Result<void> {
    if (operands.empty()) return {};
    return muster::fail({.cause = "Unrecognized option: " + operands.front()});
  });
}

void Shim::answer_questions(const Strings& arguments, const std::string& flag_list) const {
  const std::string_view first = arguments.empty() ? std::string_view() : arguments.front();
  if (first == "--version" || (is_slurm() && first == "-V")) {
    // Tools read this to learn which options there are.
    fmt::print("{}\n", is_slurm() ? "slurm 22.05.8" : "Version: 6.1.3");
  } else if (first == "--help" || first == "--usage") {
    fmt::print("Usage: {} {}\n\nThis is Muster's {}. Its options:\n{}", name_, usage_, name_,
               flag_list);
    fmt::print("\nHelp options:\n  --help, --usage\n  --version\n");
    const auto* example = std::ranges::find(kExamples, name_, &Example::command);
    if (example != kExamples.end()) fmt::print("\nExamples:\n  {} {}\n", name_, example->arguments);
  } else {
    return;
  }
  std::exit(0);
}

int Shim::fail(const Error& error, int exit_code) const {
  fmt::print(stderr, "{}: {}{}\n", name_, is_slurm() ? "error: " : "", error.text());
  return exit_code;
}

void Shim::say(std::string_view text) const {
  fmt::print(stderr, "{}: {}\n", name_, printable(text));
}

void Shim::warn(const Strings& warnings) const {
  for (const std::string& warning : warnings) say("warning: " + warning);
}

Result<client::Client> Shim::open_cluster() const {
  return client::Client::open(
      os::own_environment(), [name = name_](const std::string& note) { Shim(name, "").say(note); });
}

}  // namespace muster::command

#include "farm/workers/batch_system.h"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

namespace muster::farm {
namespace {

Strings joined(Strings first, const Strings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The command of that name from the same folder as `program`.
std::string beside(const std::string& program, std::string_view name) {
  return std::filesystem::path(program).replace_filename(name);
}

class Slurm final : public BatchSystem {
 public:
  Slurm(Strings command, std::string name) : command_(std::move(command)), name_(std::move(name)) {}

  Strings submit() const override {
    return joined(command_, {"--parsable", "--no-kill", "--no-requeue", "--output=/dev/null",
                             "--job-name=" + name_});
  }

  Strings list() const override {
    return {
        beside(command_[0], "squeue"),     "--noheader", "--all", "--format=%A", "--name=" + name_,
        fmt::format("--user={}", getuid())};
  }

  Strings cancel(const Strings& ids) const override {
    return joined({beside(command_[0], "scancel")}, ids);
  }

 private:
  Strings command_;
  std::string name_;
};

/// Uses only what TORQUE and OpenPBS have in common.
class Pbs final : public BatchSystem {
 public:
  Pbs(Strings command, std::string name) : command_(std::move(command)), name_(std::move(name)) {}

  Strings submit() const override {
    return joined(command_,
                  {"-S", "/bin/sh", "-r", "n", "-j", "oe", "-o", "/dev/null", "-N", name_});
  }

  // Without the states, TORQUE would list the jobs that it keeps after their end.
  Strings list() const override {
    return {beside(command_[0], "qselect"), "-N", name_, "-s", "HQRTW"};
  }

  Strings cancel(const Strings& ids) const override {
    return joined({beside(command_[0], "qdel")}, ids);
  }

 private:
  Strings command_;
  std::string name_;
};

}  // namespace

Result<std::unique_ptr<BatchSystem>> batch_system_for(const Strings& submit_command,
                                                      const std::string& job_name) {
  const std::string_view program = submit_command.empty() ? "" : base_name(submit_command[0]);
  if (program == "sbatch") return std::make_unique<Slurm>(submit_command, job_name);
  if (program == "qsub") return std::make_unique<Pbs>(submit_command, job_name);
  return fail({"the command must be sbatch or qsub, with its options and no script", "--allocate",
               "try --allocate 'sbatch --nodes 2 --time 1:00:00'"});
}

Strings job_ids_in(std::string_view output) {
  Strings ids;
  for (const std::string_view line : split(output, '\n')) {
    const std::string_view id = cut(trim(line), ';').first;  // Slurm may add the cluster's name.
    if (!contains(id, " ") && parse_integer<std::uint64_t>(job_number(id))) ids.emplace_back(id);
  }
  return ids;
}

std::string job_number(std::string_view id) { return std::string(cut(id, '.').first); }

}  // namespace muster::farm

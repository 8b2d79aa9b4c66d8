#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/spec.h"

/// The parts of a job's request, as Muster's own commands read and write them.
namespace muster::model {

Result<JobName> parse_job_name(std::string_view text);
std::string format_job_name(const JobName& name);

/// Reads "1,4-9:2%3" into `job.array` and `job.array_limit`.
Result<void> parse_array(std::string_view text, JobSpec& job);

/// Reads "512M", "1.5G" or "2TiB", rounding up. A bare number is in MiB.
Result<std::uint64_t> parse_memory_mib(std::string_view text);

/// Reads "12", "ok:12:13,any:14" and Slurm's "afterok:12". A bare job must succeed, and
/// "started:12+30" is met 30 minutes later.
Result<std::vector<Dependency>> parse_dependencies(std::string_view text);
std::string format_dependency(const Dependency& dependency);

/// Reads "short" or "short,long".
void read_queues(std::string_view list, JobSpec& job);

struct TypedCount {
  std::string type;  ///< Empty for any.
  std::uint32_t count = 0;
};

/// Reads "2" or "a100:2".
Result<TypedCount> parse_gpu_count(std::string_view text);

/// Both replace the GPUs that the component asks of each node. The text is a list of counts.
void set_gpus_per_node(Component& component, std::span<const TypedCount> gpus);
Result<void> read_gpus_per_node(std::string_view text, Component& component);

/// Reads "ansys:4,matlab", in any case.
Result<resource::NamedAmounts> parse_named_amounts(std::string_view text);

/// Reads "USR1", "SIGUSR1" or "10".
Result<int> parse_signal(std::string_view text);

/// Reads "USR1@5m". With "all:" in front it goes to every process.
Result<Warning> parse_warning(std::string_view text);

/// Reads "begin,end,fail", "all" or "none".
Result<MailOn> parse_mail_on(std::string_view text);

/// The pattern for the output of a job that names none.
inline std::string default_output(const JobSpec& job) {
  return job.array.empty() ? "muster-%j.out" : "muster-%A_%a.out";
}

struct OutputFields {
  JobId id{};
  JobName name;  ///< The array and the index, or the id alone.
  std::string_view job_name;
  std::string_view user;
  std::string_view node;
};

/// Replaces %j (id), %A (array), %a (index), %x (name), %u (user), %N (first node) and %%. A width,
/// as in %4a, pads a number with zeros. A relative result is put under `workdir`.
std::string expand_output(std::string_view pattern, std::string_view workdir,
                          const OutputFields& fields);

/// The job's file for stdout, then that for stderr if it is another.
Strings output_files(const JobSpec& job, const OutputFields& fields);

/// Undoes a byte order mark and CRLF line ends, either of which would break the #! line.
std::string as_runnable_script(std::string_view saved);

/// Reads "2" or "2@TIME" into the job.
Result<void> parse_switches(std::string_view text, Result<Duration> (*parse_wait)(std::string_view),
                            JobSpec& job);

/// Replaces each % and letter that `value_of` knows, padding a number to a width as in %3t.
std::string replace_fields(std::string_view pattern,
                           const std::function<std::optional<std::string>(char)>& value_of);

}  // namespace muster::model

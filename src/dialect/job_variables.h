#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/attempt.h"
#include "model/spec.h"

/// The environment variables that Slurm and PBS give a job.
namespace muster::dialect {

/// What is known only once the job has its nodes.
struct Started {
  JobId id{};
  model::JobName name;
  model::Allocation allocation;
  std::size_t own_position = 0;
  std::uint32_t restarts = 0;
  Instant at;
  std::string node_file;
  std::string gpu_file;
  std::string own_gpus;  ///< Their ids, with commas between.
};

/// Where and by whom it was submitted.
struct Origin {
  std::string directory;
  std::string server;
  std::string user;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
};

/// Drops what `environment` says of an enclosing job or step, and adds what is known now.
void add_submission_variables(Environment& environment, const model::JobSpec& job,
                              const Origin& origin, const Environment& caller);

void add_start_variables(Environment& environment, const model::JobSpec& job,
                         const Started& started);

/// What Slurm's variables say of one component's size and options. The names have no SLURM_.
Environment component_variables(const model::Component& asked, const model::Allocation& nodes);

/// A line for each task, as in $PBS_NODEFILE, component by component.
std::string node_file_text(const model::JobSpec& job, const model::Allocation& allocation);
std::string gpu_file_text(const model::Allocation& allocation);

/// 4, 4, 2 is "4(x2),2".
std::string fold_counts(std::span<const std::uint32_t> counts);

/// A short list that keeps the names in their order, which the lists of counts follow.
std::string fold_in_order(const Strings& names);

/// "27.server", or "27[3].server".
std::string pbs_job_id(const model::JobName& name, std::string_view server);

}  // namespace muster::dialect

#pragma once

#include "model/job.h"

/// Jobs whose processes Muster saves and restores.
namespace muster::model {

inline constexpr Duration kLeastCheckpointInterval = 10s;
inline constexpr std::string_view kCheckpointFolderPrefix = ".muster-checkpoint.";

/// Names a file of NAME=VALUE entries, each ended by a NUL. They are the job's variables that have
/// changed since its processes were first started.
inline constexpr const char* kRenewedVariables = "MUSTER_JOB_RENEWED";

/// The same in all of a job's attempts. The time keeps the jobs of different clusters apart.
std::string checkpoint_name(const Job& job);

/// Where the images of a job that asked for checkpoints are kept.
std::string checkpoint_folder(const JobSpec& spec, std::string_view name);

/// Says why a job cannot have the checkpoints that it asks for.
std::optional<std::string> checkpoint_obstacle(const JobSpec& spec);

}  // namespace muster::model

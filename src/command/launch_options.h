#pragma once

#include <vector>

#include "command/options.h"
#include "launch/leader.h"
#include "model/launch.h"

/// What the commands that start things on hosts have in common.
namespace muster::command {

/// --hosts, --rsh, --spares and the like.
std::vector<Option> host_options(model::HostOptions& where);

/// --container and --container-mounts, which set those of model/container.h in `variables`.
std::vector<Option> container_options(Environment& variables);

/// The whole command line of `muster run` or `muster check`. `about` opens the help.
Result<model::Launch> parse_launch(const std::string& command, const std::string& about,
                                   const Strings& arguments);

/// Splits "a x : b y" at each colon that stands alone.
std::vector<Strings> split_programs(const Strings& arguments);

/// "NAME=VALUE", or "NAME" for the caller's value.
Result<void> add_variable(std::string_view setting, Environment& variables);

/// A rank's number, "all" or "none".
Result<model::InputOptions> parse_readers(std::string_view text);

Result<Duration> parse_period(std::string_view text);

/// Checks the request as a whole, runs it, and gives the exit code.
int launch_job(Result<model::Launch> launch, const launch::Review& review = {});

}  // namespace muster::command

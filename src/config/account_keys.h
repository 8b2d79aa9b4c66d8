#pragma once

#include "config/config.h"
#include "config/settings.h"

/// Reads the parts of muster.toml that say who may use how much. `config` must have its nodes, and
/// whatever else a part may name.
namespace muster::config {

/// Each reads one of the [[tables]] of its name.
Result<void> read_group(settings::Value value, Config& config);
Result<void> read_qos(settings::Value value, Config& config);
Result<void> read_limit(settings::Value value, Config& config);
Result<void> read_budget(settings::Value value, Config& config);

/// Leaves the weights that are not stated as they were.
Result<void> read_billing(settings::Value value, const Config& config, schedule::Billing& billing);

/// Adds per_job, per_user, per_group and total to the keys of a queue, a group or a QOS. Each makes
/// a limit whose `scope` has only `owner`, a name that an earlier key must fill in.
settings::Keys with_limit_keys(settings::Keys keys, Strings schedule::Limit::*scope,
                               const std::string& owner, Config& config);

/// Groups and QOS name each other, so this is for a [[group]] once both have been read.
Result<void> check_default_qos(settings::Value value, const schedule::Policy& policy);

}  // namespace muster::config

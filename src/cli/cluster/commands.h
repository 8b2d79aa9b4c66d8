#pragma once

#include "base/text.h"

/// The commands of the batch system. Each takes the arguments that follow its name, and returns the
/// exit code.
namespace muster::cli {

int submit(const Strings& arguments);
int shell(const Strings& arguments);
int jobs(const Strings& arguments);
int logs(const Strings& arguments);
int wait(const Strings& arguments);
int exec(const Strings& arguments);

// In act.cc.
int cancel(const Strings& arguments);
int hold(const Strings& arguments);
int release(const Strings& arguments);
int requeue(const Strings& arguments);
int signal(const Strings& arguments);
int start(const Strings& arguments);
int change(const Strings& arguments);
int suspend(const Strings& arguments);
int resume_jobs(const Strings& operands);  ///< For `muster resume --jobs`.

// In nodes.cc.
int nodes(const Strings& arguments);
int drain(const Strings& arguments);
int reboot(const Strings& arguments);
int resume(const Strings& arguments);

int queue(const Strings& arguments);
int top(const Strings& arguments);
int web(const Strings& arguments);

int cluster(const Strings& arguments);

// Those of `muster cluster` that are not in cluster.cc. The last two are run inside jobs.
int cluster_init(const Strings& arguments);
int cluster_import(const Strings& arguments);
int cluster_keys(const Strings& arguments);
int cluster_backup(const Strings& arguments);
int cluster_restore(const Strings& arguments);
int cluster_read_log(const Strings& arguments);
int cluster_terminal(const Strings& command);

/// Run by the controller, for protocol::ReadOutput.
int cluster_read_output(const Strings& arguments);

/// Run by a launch under TORQUE, around each pbsdsh.
int cluster_knock(const Strings& arguments);

}  // namespace muster::cli

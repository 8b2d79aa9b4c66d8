#pragma once

#include "agent/attempt_file.h"

/// A job's $TMPDIR: a folder of its own, with the same path on each of its nodes. Scripts empty
/// $TMPDIR when they end, so it must never be unset, nor be the /tmp that all jobs share.
namespace muster::agent {

/// If we are root, makes the folder even if another user has taken its name.
void claim_tmpdir(const Assignment& assignment);

/// Makes the folder if it is not there. Call it as the job's user.
Result<void> make_tmpdir(const Assignment& assignment);

/// Points TMPDIR at the folder, unless the submitter chose another that can be used on this node.
/// Call it as the job's user.
void set_tmpdir(Environment& environment, const Assignment& assignment);

/// The folders on this node that a job with checkpoints has to itself.
Strings temporary_folders(const Assignment& assignment);

/// The command that removes the folder and any private /tmp, or nothing if none is left. An empty
/// folder is removed at once. Call it only when none of the job's processes lives.
Strings temporary_files_removal(const Assignment& assignment);

}  // namespace muster::agent

#pragma once

#include "farm/journal/journal.h"
#include "farm/journal/records.h"

/// The files of --output-dir. They are copies of what the journal holds, so they can always be made
/// again. Each function blocks, and returns an errno.
namespace muster::farm {

/// Writes N.out and N.err. Each has its name only once it is whole.
int write_output_files(const std::string& folder, const Journal::Files& files,
                       const TaskRecord& record);

/// Brings the folder into line with the journal, before any task runs: the files of tasks that are
/// done are written again where they differ, and those left under an earlier list's numbers go.
int refresh_output_files(const std::string& folder, const Journal& journal);

}  // namespace muster::farm

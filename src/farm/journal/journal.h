#pragma once

#include <memory>

#include "farm/journal/records.h"
#include "farm/request.h"
#include "os/fd.h"

namespace muster::farm {

/// A journal that is locked, read, and ready to be added to.
struct Journal {
  struct Files {
    std::string path;
    os::Fd records;
    os::Fd output;
  };

  std::shared_ptr<const Files> files;  ///< Shared with the threads that use them.
  std::string farm_name;
  std::uint64_t output_bytes = 0;
  std::vector<bool> is_done;  ///< For each task of the list.
  std::size_t done = 0;
  std::size_t renumbered = 0;  ///< If the list has changed, how many tasks it had before.
  Strings remarks;             ///< Lines for the user about the state it was found in.
};

/// Starts a journal or resumes one. It never removes a record: a journal that is started afresh is
/// renamed, and one that is damaged is left untouched unless the request says to repair it.
Result<Journal> open_journal(const Request& request, const TaskList& tasks);

/// The journal of the farm that was last at work in this directory, of those that named none.
std::optional<std::string> latest_unnamed_journal();

/// The journal of a farm that names none. It depends on the command and the directory.
std::string unnamed_journal(const Source& source, std::uint64_t list_digest);

}  // namespace muster::farm

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/instant.h"
#include "base/text.h"

/// Finds the files in which a program that has just failed may have said why. All of it may hang.
namespace muster::os {

struct FileSearch {
  std::string folder;  ///< It and the folders in it are searched.
  Instant started;     ///< When the program started.
  Instant ended;
  std::string command;  ///< Its arguments or its script. A file that is named there is its own.
  Strings open_files;   ///< Those that it is known to have been writing, wherever they are.
  Strings passed_over;  ///< Files of others. Those whose names differ only in numbers are too.
  std::vector<std::uint64_t> own_numbers;  ///< Such as its rank.
};

struct FreshFile {
  std::string path;  ///< From the folder, if it is inside that.
  std::string tail;
  bool is_own = false;  ///< If not, only its time suggests that the program wrote it.
};

/// The few text files of ours that the program had open or was told of, and those that were written
/// in the second before it ended. Of files whose names differ only in their numbers, it takes just
/// those with one of the program's own.
std::vector<FreshFile> find_fresh_files(const FileSearch& search);

/// The regular files that a process has open for writing. This one does not hang.
Strings files_open_for_writing(pid_t pid);

}  // namespace muster::os

#pragma once

#include <sys/types.h>

#include "agent/checkpoint/order.h"
#include "base/instant.h"

/// A job that is restored from an earlier moment writes again what it wrote after that moment, so
/// the files that it had open are first cut back to the sizes that they had then.
namespace muster::agent::checkpoint {

struct WrittenFile {
  std::string path;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  bool may_be_shared = false;  ///< It is open for appending, so others may add to it too.
  std::optional<std::uint64_t>
      hash;  ///< Of a file that can be written anywhere, and not only at its end.
  MUSTER_FIELDS({1, path}, {2, inode}, {3, size}, {4, may_be_shared}, {5, hash})
};

using WrittenFiles = std::vector<WrittenFile>;

/// What an image holds beside CRIU's files.
struct Manifest {
  Instant taken;
  WrittenFiles files;
  MUSTER_FIELDS({1, taken}, {2, files})
};

/// Lists the regular files that these processes, which stand still, have open for writing, and
/// waits until those are on disk. An array's shared output is left out.
Result<WrittenFiles> flush_written_files(const std::vector<pid_t>& processes, const Order& order);

/// Cuts files back, and keeps the end of each in a file beside it, so that nothing is lost.
class Rewind {
 public:
  /// `tag` goes into the names of those files.
  explicit Rewind(std::string tag) : tag_(std::move(tag)) {}

  /// A file that has been replaced since is left alone. Fails if one has been changed in place, as
  /// cutting would not undo that, and could ruin a database.
  Result<void> cut_back(const WrittenFiles& files);

  /// Puts the ends back.
  void undo();

  /// Removes the ends that the job will write again. Gives the paths of the others.
  Strings commit();

 private:
  std::string end_of(const WrittenFile& file) const { return file.path + ".cut-" + tag_; }

  std::string tag_;
  WrittenFiles cut_;
};

}  // namespace muster::agent::checkpoint

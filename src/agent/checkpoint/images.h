#pragma once

#include <optional>
#include <string>

#include "base/error.h"

namespace muster::agent::checkpoint {

/// A job's folder of images. The link `latest` names the one that is whole, and is replaced in one
/// step, so a crash at any moment leaves the old image or the new one.
class Images {
 public:
  explicit Images(std::string folder) : folder_(std::move(folder)) {}

  /// Makes the folder. It refuses one in which somebody else could have put an image.
  Result<void> claim() const;

  /// Nothing if there is none. It is an error if that cannot be told.
  Result<std::optional<std::string>> latest() const;

  /// Makes an empty folder for the next image.
  Result<std::string> begin() const;

  /// Waits until `image` is on disk, and then makes it the latest.
  Result<void> commit(const std::string& image) const;

  /// Removes every image but the latest.
  void prune() const;

 private:
  std::string folder_;
};

}  // namespace muster::agent::checkpoint

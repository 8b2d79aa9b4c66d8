#pragma once

#include <string>

#include "shepherd/context.h"

namespace muster::shepherd {

/// Feeds the leader's stdin to rank 0. The leader sends more only for each Credit that we return.
class RankInput {
 public:
  explicit RankInput(const Context& context) : context_(context) {}

  /// Gives the end of the pipe that the rank is to read.
  Result<os::Fd> open();

  void on(const wire::Input& input);

 private:
  void write();

  const Context& context_;
  os::Fd pipe_;
  std::string waiting_;
  bool ended_ = false;
  os::Subscription writable_;
};

}  // namespace muster::shepherd

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "wire/messages.h"

namespace muster::launch {

/// Puts "[3] " before each line of the ranks' output.
class Labeller {
 public:
  /// `file` is where it will go, if not to our own stream.
  std::string label(const wire::Output& output, const std::string& file = "",
                    const std::function<std::string(ProcessId)>& label_of = {});

 private:
  std::map<std::pair<wire::Channel, std::string>, std::optional<ProcessId>> mid_line_;
};

}  // namespace muster::launch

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
  std::string label(const wire::Output& output,
                    const std::function<std::string(ProcessId)>& label_of = {});

 private:
  std::map<wire::Channel, std::optional<ProcessId>> mid_line_;
};

}  // namespace muster::launch

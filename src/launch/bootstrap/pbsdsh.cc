#include <algorithm>

#include "launch/bootstrap/bootstrap.h"

namespace muster::launch {
namespace {

/// Uses only what TORQUE's and OpenPBS's pbsdsh have in common: `-n INDEX -- PROGRAM`. TORQUE alone
/// has -h, and -o means a different thing in each. Neither passes on stdin or the environment.
class Pbsdsh final : public Bootstrap {
 public:
  Pbsdsh(Strings lines, Environment environment)
      : lines_(std::move(lines)), environment_(std::move(environment)) {}

  bool needs_ticket_file() const override { return true; }

  os::Process command(std::span<const model::Host> hosts, const Strings& shepherd) const override {
    const auto index = std::ranges::find(lines_, hosts.front().name) - lines_.begin();
    Strings arguments{"pbsdsh", "-n", std::to_string(index), "--"};
    arguments.insert(arguments.end(), shepherd.begin(), shepherd.end());
    return {.arguments = arguments, .environment = environment_};
  }

 private:
  Strings lines_;
  Environment environment_;
};

}  // namespace

std::unique_ptr<Bootstrap> pbsdsh(Strings node_file_lines, Environment environment) {
  return std::make_unique<Pbsdsh>(std::move(node_file_lines), std::move(environment));
}

}  // namespace muster::launch

#include <csignal>

#include "launch/bootstrap/bootstrap.h"
#include "os/self.h"

namespace muster::launch {
namespace {

class OwnAgent final : public Bootstrap {
 public:
  explicit OwnAgent(Environment environment) : environment_(std::move(environment)) {}

  bool parents_may_call() const override { return true; }

  os::Process command(std::span<const model::Host> hosts, const Strings& shepherd) const override {
    Strings arguments{os::installed_file("muster"), "exec", "--bare", "--input",
                      hosts.front().name};
    arguments.insert(arguments.end(), shepherd.begin(), shepherd.end());
    return {.arguments = arguments, .environment = environment_, .signal_when_orphaned = SIGTERM};
  }

 private:
  Environment environment_;
};

}  // namespace

std::unique_ptr<Bootstrap> own_agent(Environment environment) {
  return std::make_unique<OwnAgent>(std::move(environment));
}

}  // namespace muster::launch

// muster-keeper ATTEMPT_FILE: one node's part in a batch job. Only an agent starts it.
#include <fmt/core.h>
#include <unistd.h>

#include "agent/keeper/keeper.h"
#include "os/self.h"

int main(int argc, char** argv) {
  using namespace muster;
  os::prepare_standard_streams();
  auto file = argc == 2 ? agent::read_attempt_file(argv[1]) : std::nullopt;
  if (!file) {
    fmt::print(stderr, "muster-keeper: this program is started by musterd, and not by hand\n");
    return 2;
  }
  std::string input;
  while (os::read_some(STDIN_FILENO, input) == os::ReadStatus::kData) {
  }
  auto briefing = file->has_begun ? std::nullopt : agent::decode_briefing(input);
  file->assignment.own_path = argv[1];
  agent::Keeper(std::move(file->assignment), std::move(briefing)).run();
  return 0;
}

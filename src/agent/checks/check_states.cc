#include "agent/checks/check_states.h"

#include <tuple>
#include <utility>

#include "agent/checks/real_system.h"
#include "os/files.h"
#include "wire/untagged.h"

namespace muster::agent {
namespace {

struct StateFile {
  std::string boot;
  std::map<std::string, health::CheckState> states;
  MUSTER_FIELDS({1, boot}, {2, states})
};

/// The file of release 0.1.
std::optional<StateFile> read_untagged_states(std::string_view bytes) {
  wire::Reader reader(bytes);
  const auto old = wire::Untagged::take(reader);
  if (!old) return std::nullopt;
  const auto numbers = [](const wire::Untagged& pairs) {
    health::CheckState::Numbers all;
    for (const wire::Untagged& pair : pairs.items())
      all[pair[0].text()] = pair[1].as<std::int64_t>();
    return all;
  };
  StateFile file{.boot = (*old)[1].text()};
  for (const wire::Untagged& pair : (*old)[2].items()) {
    const wire::Untagged& state = pair[1];
    file.states[pair[0].text()] = {numbers(state[0]), numbers(state[1]), numbers(state[2]),
                                   numbers(state[3])};
  }
  return file;
}

}  // namespace

CheckStates::CheckStates(std::string path, Saving saving)
    : path_(std::move(path)),
      saving_(path_.empty() ? Saving::kNothing : saving),
      boot_(RealSystem().line("/proc/sys/kernel/random/boot_id")) {
  const std::string bytes = os::read_or_empty(path_);
  auto file = wire::decode<StateFile>(bytes);
  if (!file) file = read_untagged_states(bytes);
  if (!file) return;
  states_ = std::move(file->states);
  if (file->boot == boot_) return;
  for (auto& [key, memory] : states_) memory = {.lasting = memory.lasting, .faults = memory.faults};
}

health::CheckState CheckStates::of(const std::string& key) const {
  const auto found = states_.find(key);
  return found == states_.end() ? health::CheckState{} : found->second;
}

void CheckStates::set(const std::string& key, health::CheckState memory) {
  const health::CheckState before = std::exchange(states_[key], memory);
  const bool has_lasting_change = std::tie(before.lasting, before.this_boot, before.faults) !=
                                  std::tie(memory.lasting, memory.this_boot, memory.faults);
  if (saving_ == Saving::kNothing || (saving_ == Saving::kWhatLasts && !has_lasting_change)) return;
  StateFile file{.boot = boot_, .states = states_};
  if (saving_ == Saving::kWhatLasts) {
    for (auto& [name, saved] : file.states) saved.recent.clear();
  }
  static_cast<void>(os::replace_file(path_, wire::encode(file), 0644));
}

void CheckStates::forgive(const std::string& key) {
  const health::CheckState memory = of(key);
  set(key, {.lasting = memory.lasting, .this_boot = memory.this_boot});
}

}  // namespace muster::agent

#include "agent/checks/memories.h"

#include <cstdio>

#include "agent/checks/real_system.h"
#include "os/files.h"
#include "wire/codec.h"

namespace muster::agent {
namespace {

struct MemoryFile {
  static constexpr int kFormat = 1;

  int format = kFormat;
  std::string boot;
  std::map<std::string, health::Memory> memories;
  MUSTER_FIELDS(format, boot, memories)
};

}  // namespace

Memories::Memories(std::string path, Saving saving)
    : path_(std::move(path)),
      saving_(path_.empty() ? Saving::kNothing : saving),
      boot_(RealSystem().line("/proc/sys/kernel/random/boot_id")) {
  auto file = wire::decode<MemoryFile>(os::read_or_empty(path_));
  if (!file || file->format != MemoryFile::kFormat) return;
  memories_ = std::move(file->memories);
  if (file->boot == boot_) return;
  for (auto& [key, memory] : memories_)
    memory = {.lasting = memory.lasting, .faults = memory.faults};
}

health::Memory Memories::of(const std::string& key) const {
  const auto found = memories_.find(key);
  return found == memories_.end() ? health::Memory{} : found->second;
}

void Memories::set(const std::string& key, health::Memory memory) {
  const health::Memory before = std::exchange(memories_[key], memory);
  const bool has_lasting_news = std::tie(before.lasting, before.this_boot, before.faults) !=
                                std::tie(memory.lasting, memory.this_boot, memory.faults);
  if (saving_ == Saving::kNothing || (saving_ == Saving::kWhatLasts && !has_lasting_news)) return;
  MemoryFile file{.boot = boot_, .memories = memories_};
  if (saving_ == Saving::kWhatLasts) {
    for (auto& [name, saved] : file.memories) saved.recent.clear();
  }
  const std::string draft = path_ + ".new";
  if (os::write_file(draft, wire::encode(file))) std::rename(draft.c_str(), path_.c_str());
}

void Memories::forgive(const std::string& key) {
  const health::Memory memory = of(key);
  set(key, {.lasting = memory.lasting, .this_boot = memory.this_boot});
}

}  // namespace muster::agent

#include "agent/node_memory.h"

#include <fcntl.h>
#include <unistd.h>

#include "os/files.h"
#include "wire/codec.h"

namespace muster::agent {
namespace {

constexpr off_t kPastFileBytes = 2 * kMiB;

std::string older(const std::string& path) { return path + ".1"; }

}  // namespace

NodeMemory::NodeMemory(const std::string& folder)
    : queue_path_(folder + "/queue"),
      past_path_(folder + "/past"),
      queue_(wire::decode<protocol::QueueIdentity>(os::read_or_empty(queue_path_))
                 .value_or(protocol::QueueIdentity{})) {}

void NodeMemory::note(const protocol::QueueIdentity& queue) {
  if (std::exchange(queue_, queue) != queue)
    static_cast<void>(os::replace_file(queue_path_, wire::encode(queue), 0600));
}

void NodeMemory::note(const protocol::PastAttempt& attempt) const {
  const auto file = os::open_file(past_path_, O_WRONLY | O_CREAT | O_APPEND, 0600);
  if (!file) return;
  const off_t size = lseek(file->get(), 0, SEEK_END);
  // A part of a record would hide all that come after it.
  if (!os::write_all(file->get(), wire::encode(attempt)) && ftruncate(file->get(), size) == 0)
    return;
  if (size > kPastFileBytes) static_cast<void>(os::rename_file(past_path_, older(past_path_)));
}

std::vector<protocol::PastAttempt> NodeMemory::past() const {
  std::vector<protocol::PastAttempt> all;
  for (const std::string& path : {older(past_path_), past_path_}) {
    const std::string bytes = os::read_or_empty(path);
    wire::Reader reader(bytes);
    for (protocol::PastAttempt one; read(reader, one); one = {}) all.push_back(one);
  }
  return all;
}

}  // namespace muster::agent

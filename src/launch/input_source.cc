#include "launch/input_source.h"

#include <poll.h>
#include <unistd.h>

#include <mutex>
#include <thread>

#include "os/signal_watch.h"

namespace muster::launch {
namespace {

constexpr std::size_t kPieceBytes = wire::InputTaken::kPieceBytes;

/// Empty at the end. `offset` is negative unless stdin is a file.
std::string read_piece(off_t offset) {
  std::string bytes(kPieceBytes, '\0');
  while (true) {
    const ssize_t count = offset < 0 ? read(STDIN_FILENO, bytes.data(), bytes.size())
                                     : pread(STDIN_FILENO, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EAGAIN) {
      pollfd readable{.fd = STDIN_FILENO, .events = POLLIN};
      poll(&readable, 1, -1);
    } else if (count < 0 && errno == EIO && tcgetpgrp(STDIN_FILENO) > 0) {
      std::this_thread::sleep_for(200ms);  // We are a background job, and may be brought forward.
    } else {
      bytes.resize(count < 0 ? 0 : static_cast<std::size_t>(count));
      return bytes;
    }
  }
}

}  // namespace

/// The thread may still be in `read` when we and the loop are gone.
struct InputSource::Shared {
  std::mutex mutex;
  os::EventLoop* loop = nullptr;
};

InputSource::InputSource(os::EventLoop& loop)
    : shared_(std::make_shared<Shared>()), file_start_(lseek(STDIN_FILENO, 0, SEEK_CUR)) {
  shared_->loop = &loop;
}

InputSource::~InputSource() {
  const std::scoped_lock lock(shared_->mutex);
  shared_->loop = nullptr;
}

void InputSource::begin(const std::vector<HostId>& readers, OnInput on_input) {
  on_input_ = std::move(on_input);
  sent_ = taken_by_fastest_ = 0;
  taken_by_slowest_.clear();
  for (const HostId host : readers) taken_by_slowest_[host] = 0;
  file_offset_ = file_start_;
  at_end_ = false;
  if (!held_.empty()) return deliver(std::exchange(held_, {}));
  read_more();
}

void InputSource::end() { on_input_ = nullptr; }

void InputSource::on_taken(HostId host, const wire::InputTaken& taken) {
  taken_by_fastest_ = std::max(taken_by_fastest_, taken.by_fastest);
  taken_by_slowest_.erase(host);
  if (taken.by_slowest) taken_by_slowest_[host] = *taken.by_slowest;
  read_more();
}

void InputSource::read_more() {
  if (is_reading_ || at_end_ || !on_input_ || taken_by_slowest_.empty()) return;
  if (sent_ - taken_by_fastest_ >= kPieceBytes) return;
  for (const auto& [host, taken] : taken_by_slowest_) {
    // The margin is for what a pipe holds, which a host may have written and not yet reported.
    if (sent_ - taken >= wire::InputTaken::kMostLagBytes + kMiB) return;
  }
  is_reading_ = true;
  os::start_thread([this, shared = shared_, offset = file_offset_] {
    std::string bytes = read_piece(offset);
    const std::scoped_lock lock(shared->mutex);
    if (shared->loop == nullptr) return;
    shared->loop->post([this, offset, bytes = std::move(bytes)]() mutable {
      is_reading_ = false;
      if (offset >= 0 && (!on_input_ || offset != file_offset_)) return read_more();
      if (on_input_) return deliver(std::move(bytes));
      held_ = std::move(bytes);
    });
  });
}

void InputSource::deliver(std::string bytes) {
  at_end_ = bytes.empty();
  sent_ += bytes.size();
  if (file_offset_ >= 0) file_offset_ += std::ssize(bytes);
  on_input_(std::move(bytes));
  read_more();
}

}  // namespace muster::launch

#include "launch/output_sink.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <set>

#include "launch/labeller.h"
#include "os/files.h"
#include "os/signal_watch.h"

namespace muster::launch {
namespace {

constexpr std::size_t kMaxOpenFiles = 512;
constexpr std::string_view kEraseLine = "\r\x1B[K";

int fd_of(wire::Channel channel) {
  return channel == wire::Channel::kStdout ? STDOUT_FILENO : STDERR_FILENO;
}

/// Empty for our own stream.
std::string file_of(const model::OutputOptions& options, ProcessId process, bool is_stderr) {
  if (options.directory.empty()) return options.file_of ? options.file_of(process, is_stderr) : "";
  const std::string world =
      process.world == WorldId{} ? "" : fmt::format("world.{}.", number(process.world));
  return fmt::format("{}/{}rank.{}.{}", options.directory, world, number(process.rank),
                     is_stderr ? "err" : "out");
}

}  // namespace

class OutputSink::Writer : public std::enable_shared_from_this<Writer> {
 public:
  struct Piece {
    int fd = -1;
    std::string path;  ///< In place of `fd`.
    wire::Bytes bytes;
  };

  Writer(os::EventLoop& loop, bool appends, std::function<void(const Error&, int)> on_error)
      : loop_(&loop), on_error_(std::move(on_error)), appends_(appends) {}

  void add(Piece piece, std::function<void()> on_written = {}) {
    if (std::exchange(shows_progress, false)) add({STDERR_FILENO, "", std::string(kEraseLine)});
    if (!std::exchange(started_, true))
      os::start_thread([self = shared_from_this()] { self->work(); });
    callbacks.push_back(std::move(on_written));
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(piece));
    wake_.notify_one();
  }

  void detach() {
    const std::scoped_lock lock(mutex_);
    loop_ = nullptr;
    wake_.notify_one();
  }

  // These belong to the loop's thread.
  std::deque<std::function<void()>> callbacks;  ///< One for each piece not yet written.
  Labeller labeller;
  bool shows_progress = false;
  bool stderr_is_mid_line = false;

 private:
  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      wake_.wait(lock, [this] { return loop_ == nullptr || !queue_.empty(); });
      if (loop_ == nullptr) return;
      const std::vector<Piece> pieces = std::exchange(queue_, {});
      lock.unlock();
      for (const Piece& piece : pieces) write(piece);
      lock.lock();
      post([this, count = pieces.size()] {
        for (std::size_t i = 0; i < count; ++i) {
          const auto callback = std::move(callbacks.front());
          callbacks.pop_front();
          if (callback) callback();
        }
      });
    }
  }

  /// With the lock held.
  void post(std::function<void()> callback) {
    if (loop_ != nullptr)
      loop_->post([self = shared_from_this(), then = std::move(callback)] { then(); });
  }

  void write(const Piece& piece) {
    const int fd = piece.path.empty() ? piece.fd : open(piece.path);
    if ((fd >= 0 && os::write_all(fd, piece.bytes)) || std::exchange(failed_, true)) return;
    const int code = errno;
    const Error error = system_error(
        fmt::format("cannot write the job's output to {}", !piece.path.empty()   ? piece.path
                                                           : fd == STDOUT_FILENO ? "stdout"
                                                                                 : "stderr"));
    const std::scoped_lock lock(mutex_);
    post([this, error, code] { on_error_(error, code); });
  }

  int open(const std::string& path) {
    if (const auto found = files_.find(path); found != files_.end()) return found->second.get();
    if (files_.size() == kMaxOpenFiles) files_.clear();
    const int start = O_APPEND | (begun_.insert(path).second && !appends_ ? O_TRUNC : 0);
    auto file = os::open_file(path, O_WRONLY | O_CREAT | start);
    return file ? (files_[path] = std::move(*file)).get() : -1;
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  os::EventLoop* loop_;
  std::vector<Piece> queue_;

  std::function<void(const Error&, int)> on_error_;
  bool started_ = false;

  // These belong to the writing thread.
  std::map<std::string, os::Fd> files_;
  std::set<std::string> begun_;
  bool appends_;
  bool failed_ = false;
};

OutputSink::OutputSink(os::EventLoop& loop, model::OutputOptions options,
                       std::function<void(const Error&, int)> on_error)
    : writer_(std::make_shared<Writer>(loop, options.append, std::move(on_error))),
      options_(std::move(options)) {}

OutputSink::~OutputSink() { writer_->detach(); }

void OutputSink::write(wire::Output output, std::function<void()> on_written) {
  const bool is_stderr = output.channel == wire::Channel::kStderr;
  std::string path = file_of(options_, output.process, is_stderr);
  const bool is_labelled = options_.label && options_.directory.empty() && !output.bytes.empty();
  wire::Bytes bytes = is_labelled ? writer_->labeller.label(output, path, options_.label_of)
                                  : std::move(output.bytes);
  if (is_stderr && path.empty()) writer_->stderr_is_mid_line = !bytes.view().ends_with('\n');
  writer_->add({fd_of(output.channel), std::move(path), std::move(bytes)}, std::move(on_written));
}

void OutputSink::begin_rank(ProcessId process) {
  for (const auto channel : {wire::Channel::kStdout, wire::Channel::kStderr}) {
    if (file_of(options_, process, channel == wire::Channel::kStderr).empty()) continue;
    write({process, channel}, {});
  }
}

void OutputSink::say(std::string_view text) { print(wire::Channel::kStderr, message_line(text)); }

void OutputSink::show_progress(std::string_view text) {
  print(wire::Channel::kStderr, fmt::format("muster: {}", printable(text)));
  writer_->shows_progress = true;
}

void OutputSink::print(wire::Channel channel, std::string text) {
  if (channel == wire::Channel::kStderr && std::exchange(writer_->stderr_is_mid_line, false)) {
    text.insert(0, "\n");
  }
  writer_->add({.fd = fd_of(channel), .bytes = std::move(text)});
}

void OutputSink::flush(std::function<void()> on_flushed) {
  if (!is_busy() && !writer_->shows_progress) return on_flushed();
  writer_->add({.fd = STDERR_FILENO}, std::move(on_flushed));
}

void OutputSink::forget_callbacks() {
  for (auto& callback : writer_->callbacks) callback = nullptr;
}

bool OutputSink::is_busy() const { return !writer_->callbacks.empty(); }

}  // namespace muster::launch

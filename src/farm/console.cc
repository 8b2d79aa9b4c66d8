#include "farm/console.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "farm/journal/reading.h"
#include "farm/output_files.h"

namespace muster::farm {

struct Console::Screen {
  std::shared_ptr<const Journal::Files> files;
  bool stdout_is_terminal = isatty(STDOUT_FILENO) != 0;
  bool shows_progress = false;
  bool is_mid_line = false;

  void erase_progress() {
    if (std::exchange(shows_progress, false)) write("\r\x1B[K");
  }

  /// Our own words always start a line.
  void begin_line() {
    erase_progress();
    if (std::exchange(is_mid_line, false)) write("\n");
  }

  static void write(std::string_view text) {
    static_cast<void>(os::write_all(STDERR_FILENO, text));
  }

  int copy(const StoredStream& stream, int fd) {
    const bool shares_line = fd == STDERR_FILENO || (fd == STDOUT_FILENO && stdout_is_terminal);
    if (shares_line) erase_progress();
    const Copied copied = copy_stream(files->output, stream, fd);
    if (copied != Copied::kWhole) return copied == Copied::kWriteFailed ? errno : EIO;
    if (shares_line) {
      const auto [offset, size] = stream.extents.back();
      const std::string last = read_at(files->output, offset + size - 1, 1);
      is_mid_line = !last.empty() && last != "\n";
    }
    return 0;
  }
};

Console::Console(os::EventLoop& loop, const Request& request, const Journal& journal,
                 std::function<void(const Error&, int)> on_error)
    : request_(request),
      journal_(journal),
      screen_(std::make_shared<Screen>(Screen{journal.files})),
      on_error_(std::move(on_error)),
      io_thread_(loop) {}

bool Console::would_show(const TaskRecord& task) const {
  const bool has_output = !task.out.extents.empty() || !task.err.extents.empty();
  return !request_.output_directory.empty() || (has_output && !request_.quiet);
}

void Console::show(const TaskRecord& task) {
  if (const std::string& folder = request_.output_directory; !folder.empty())
    return write(folder, [folder, files = journal_.files, task] {
      return write_output_files(folder, *files, task);
    });
  if (!task.out.extents.empty())
    write("stdout",
          [screen = screen_, out = task.out] { return screen->copy(out, STDOUT_FILENO); });
  if (!task.err.extents.empty())
    write("stderr",
          [screen = screen_, err = task.err] { return screen->copy(err, STDERR_FILENO); });
}

void Console::refresh_files() {
  const std::string& folder = request_.output_directory;
  write(folder, [folder, journal = journal_] { return refresh_output_files(folder, journal); });
}

void Console::write(const std::string& place, IoThread::Work work) {
  io_thread_.add(std::move(work), [this, place](int error) {
    if (error == 0 || !on_error_) return;
    errno = error;
    std::exchange(on_error_, {})(system_error("cannot write the tasks' output to " + place), error);
  });
}

void Console::say(std::string_view text) { print(message_line(text)); }

void Console::print(std::string text) {
  io_thread_.add([screen = screen_, text = std::move(text)] {
    screen->begin_line();
    Screen::write(text);
    return 0;
  });
}

void Console::show_progress(std::string_view text) {
  io_thread_.add([screen = screen_, line = fmt::format("\r{}\x1B[K", text)] {
    if (screen->is_mid_line) screen->begin_line();
    Screen::write(line);
    screen->shows_progress = true;
    return 0;
  });
}

std::size_t Console::columns() {
  constexpr std::size_t kUsual = 80;
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return 0;
  return size.ws_col != 0 ? size.ws_col : kUsual;
}

void Console::flush(std::function<void()> then) {
  const auto work = [screen = screen_] {
    screen->erase_progress();
    return 0;
  };
  io_thread_.add(work, [then = std::move(then)](int) { then(); });
}

}  // namespace muster::farm

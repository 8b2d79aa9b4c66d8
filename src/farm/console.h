#pragma once

#include <functional>

#include "farm/io_thread.h"
#include "farm/journal/journal.h"

namespace muster::farm {

/// All that a farm shows: each task's output, whole, and our own lines. It never blocks.
class Console {
 public:
  /// `on_error` gets the first write of a task's output that fails, and its errno.
  Console(os::EventLoop& loop, const Request& request, const Journal& journal,
          std::function<void(const Error&, int)> on_error);

  bool would_show(const TaskRecord& task) const;

  /// The task's output must have been written to the output file.
  void show(const TaskRecord& task);

  /// With --output-dir, sees to the files of the tasks that earlier runs have done.
  void refresh_files();

  /// One line on stderr, as "muster: `text`".
  void say(std::string_view text);
  void print(std::string text);

  /// On a terminal, a line that the next thing written replaces.
  void show_progress(std::string_view text);

  /// 0 if stderr is no terminal.
  static std::size_t columns();

  std::size_t backlog() const { return io_thread_.backlog(); }
  void flush(std::function<void()> then);

 private:
  struct Screen;

  void write(const std::string& place, IoThread::Work work);

  const Request& request_;
  const Journal& journal_;
  std::shared_ptr<Screen> screen_;  ///< Belongs to the thread.
  std::function<void(const Error&, int)> on_error_;
  IoThread io_thread_;
};

}  // namespace muster::farm

#pragma once

#include <functional>
#include <memory>
#include <string>

#include "model/launch.h"
#include "os/event_loop.h"
#include "wire/messages.h"

namespace muster::launch {

/// Writes the job's output, and our own messages, in the order given. The writing is done by a
/// thread, for a pipe, a terminal or a file can each block for any time.
class OutputSink {
 public:
  /// `on_error` gets the first write that fails, and its errno. Later failures are not reported.
  OutputSink(os::EventLoop& loop, model::OutputOptions options,
             std::function<void(const Error&, int)> on_error);
  ~OutputSink();

  /// `on_written` is called on the loop, unless `forget_callbacks` comes first.
  void write(wire::Output output, std::function<void()> on_written);

  /// Where ranks have files of their own, makes them, so that none is left from an earlier run.
  void begin_rank(ProcessId process);

  /// One line of our own on stderr, as "muster: `text`".
  void say(std::string_view text);

  /// On a terminal, a line that the next thing written replaces.
  void show_progress(std::string_view text);

  /// Writes `text` unchanged to our stdout or stderr.
  void print(wire::Channel channel, std::string text);

  /// Calls back when all that is queued has been written.
  void flush(std::function<void()> on_flushed);

  void forget_callbacks();
  bool is_busy() const;

 private:
  class Writer;
  std::shared_ptr<Writer> writer_;  ///< Shared with the thread, which may never return.
  model::OutputOptions options_;
};

}  // namespace muster::launch

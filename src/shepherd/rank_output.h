#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "shepherd/context.h"
#include "shepherd/line_buffer.h"

namespace muster::shepherd {

/// Sends the ranks' output to the leader. It reads their pipes only while the leader has given it
/// credit, so a slow reader there slows the ranks here, and nothing piles up in between.
class RankOutput {
 public:
  explicit RankOutput(const Context& context);

  /// Gives the end of a new pipe that the rank is to write to.
  Result<os::Fd> open(ProcessId process, wire::Channel channel);

  void on(wire::Credit credit);

  bool is_held_up() const { return credit_ <= 0; }

  /// Sends what credit allows, and takes an empty pipe as ended. For when no writer is left.
  void close_when_empty();
  bool all_sent() const { return sources_.empty(); }

 private:
  using Key = std::pair<ProcessId, wire::Channel>;

  struct Source {
    os::Fd pipe;
    LineBuffer lines;
    os::Subscription readable;
    os::Subscription pause;
  };

  void listen(Key key);
  os::ReadStatus read(Key key);
  void send(Key key, std::string bytes);

  const Context& context_;
  std::int64_t credit_;
  bool closing_ = false;
  std::map<Key, Source> sources_;
  std::vector<Key> awaiting_credit_;
};

}  // namespace muster::shepherd

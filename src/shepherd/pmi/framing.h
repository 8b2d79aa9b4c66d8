#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

/// How requests and replies lie on a rank's socket. PMI-1 has lines. PMI-2 opens with one such
/// line, and then has frames: a length in six characters, and "cmd=NAME;KEY=VALUE;...".
namespace muster::shepherd::pmi {

struct Request {
  bool is_frame = false;
  std::string_view text;  ///< Without its length or its newline.
};

/// Removes the first request from `unread`. Nothing if it is not whole yet.
std::optional<Request> take_request(std::string_view& unread);

/// A PMI-2 request or reply. The order of the fields counts, since a spawn repeats their keys.
struct Command {
  using Fields = std::vector<std::pair<std::string, std::string>>;
  std::string name;
  Fields fields;

  /// The value of the first field with this key, or else empty.
  std::string operator[](std::string_view key) const;
  friend bool operator==(const Command&, const Command&) = default;
};

/// Nothing unless `text` opens with the command's name, and every field is ended.
std::optional<Command> parse_command(std::string_view text);

std::string frame_of(const Command& command);

}  // namespace muster::shepherd::pmi

#pragma once

#include <bit>
#include <optional>
#include <string>
#include <string_view>

namespace muster::verdict::log {

/// Where to cut a line that is too long, at or just before `position`, so that no host's name or
/// rank's number is cut in two.
std::size_t word_start(std::string_view text, std::size_t position);

/// What a file that starts with these bytes is, such as "compressed with xz", unless it is text.
std::optional<std::string> binary_format(std::string_view start);

/// Turns the bytes of a log, in pieces of any size, into whole lines of plain text: no UTF-16,
/// byte order mark, colours, NULs or no-break spaces, and "\n" at the end of each line.
/// A line longer than 64 KiB may come in parts.
class Decoder {
 public:
  /// The lines that `bytes` completes. The result lasts until the next call.
  std::string_view feed(std::string_view bytes);

  /// Whatever is left.
  std::string_view finish();

 private:
  void read_start();
  void append(std::string_view bytes);
  std::string_view release(std::size_t size);

  bool has_read_start_ = false;
  std::optional<std::endian> utf16_order_;  ///< Set if the log starts with a UTF-16 mark.
  bool returns_end_lines_ = false;
  std::string undecoded_;
  std::string text_;
  std::size_t released_ = 0;
};

}  // namespace muster::verdict::log

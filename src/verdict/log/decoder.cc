#include "verdict/log/decoder.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/text.h"

namespace muster::verdict::log {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kSniffBytes = 4096;
constexpr std::size_t kMaxHeldBytes = std::size_t{64} * 1024;
constexpr std::string_view kNoBreakSpace = "\u00A0";

bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

/// The length of the terminal command, such as a change of colour, that `text` starts with.
std::size_t escape_length(std::string_view text) {
  if (text.starts_with("\x1B(B")) return 3;
  if (!text.starts_with("\x1B[")) return 0;
  std::size_t end = 2;
  while (end < text.size() && text[end] >= '0' && text[end] <= '?') ++end;
  return end < text.size() && is_letter(text[end]) ? end + 1 : 0;
}

/// Removes, in place, each stretch that starts with `first` and that `length_of` measures.
template <class LengthOf>
std::string_view erase_stretches(char* data, std::string_view text, char first,
                                 LengthOf length_of) {
  std::size_t kept = std::min(text.find(first), text.size());
  for (std::size_t at = kept; at < text.size();) {
    const std::size_t skipped = length_of(text.substr(at));
    const std::size_t next =
        std::min(text.find(first, at + std::max<std::size_t>(skipped, 1)), text.size());
    std::memmove(data + kept, data + at + skipped, next - at - skipped);
    kept += next - at - skipped;
    at = next;
  }
  return {data, kept};
}

}  // namespace

std::size_t word_start(std::string_view text, std::size_t position) {
  constexpr std::size_t kLongestWord = 128;
  const std::size_t from = position - std::min(position, kLongestWord);
  const std::size_t space = text.substr(from, position - from).rfind(' ');
  return space == std::string_view::npos ? position : from + space + 1;
}

std::optional<std::string> binary_format(std::string_view start) {
  constexpr auto kMagic = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"\177ELF", "a program or a core dump"},
      {"\3757zXZ", "compressed with xz"},
      {"\x28\xB5\x2F\xFD", "compressed with zstd"},
      {"BZh91AY", "compressed with bzip2"},
      {"PK\3\4", "a zip archive"},
      {"%PDF-", "a PDF document"},
      {"\x89PNG", "a picture"},
      {"\x89HDF", "HDF5 data"},
  });
  for (const auto& [magic, format] : kMagic) {
    if (start.starts_with(magic)) return std::string(format);
  }
  start = start.substr(0, kSniffBytes);
  if (start.size() > 262 && start.substr(257, 5) == "ustar") return "a tar archive";
  if (utf16_byte_order(start)) return std::nullopt;
  // NULs do not count: a log that several hosts wrote over NFS has holes full of them.
  const auto odd = std::ranges::count_if(start, [](char c) {
    return c > 0 && c < ' ' && "\a\b\t\n\v\f\r\x1B"sv.find(c) == std::string_view::npos;
  });
  const auto filled = std::ssize(start) - std::ranges::count(start, '\0');
  if (odd > 8 && odd * 20 > filled) return "binary data";
  return std::nullopt;
}

void Decoder::read_start() {
  const std::string start = std::exchange(undecoded_, {});
  const std::string_view sample = std::string_view(start).substr(0, kSniffBytes);
  has_read_start_ = true;
  utf16_order_ = utf16_byte_order(start);
  returns_end_lines_ = contains(sample, "\r") && !contains(start, "\n");
  append(start);
  if (text_.starts_with("\uFEFF")) text_.erase(0, 3);
}

void Decoder::append(std::string_view bytes) {
  if (!utf16_order_) {
    text_ += bytes;
    return;
  }
  undecoded_ += bytes;
  std::string_view rest = undecoded_;
  text_ += take_utf16(rest, *utf16_order_);
  undecoded_.erase(0, undecoded_.size() - rest.size());
}

std::string_view Decoder::feed(std::string_view bytes) {
  text_.erase(0, std::exchange(released_, 0));
  if (!has_read_start_) {
    undecoded_ += bytes;
    if (undecoded_.size() < kSniffBytes) return {};
    read_start();
  } else {
    append(bytes);
  }
  const void* newline = memrchr(text_.data(), '\n', text_.size());
  if (newline != nullptr) {
    // Those returns belonged to a progress bar at the head of the log.
    returns_end_lines_ = false;
    return release(static_cast<std::size_t>(static_cast<const char*>(newline) - text_.data()) + 1);
  }
  if (text_.size() <= kMaxHeldBytes) return {};
  const std::size_t last_return = text_.rfind('\r');
  if (last_return != std::string::npos) return release(last_return + 1);

  // The tail is given again with the next part, so that no message is lost in the cut.
  constexpr std::size_t kOverlap = 1024;
  const std::size_t size = word_start(text_, text_.size());
  const std::size_t again = word_start(text_, size - kOverlap);
  text_.insert(size, text_.substr(again, size - again));
  return release(size);
}

std::string_view Decoder::finish() {
  text_.erase(0, std::exchange(released_, 0));
  if (!has_read_start_) read_start();
  return release(text_.size());
}

std::string_view Decoder::release(std::size_t size) {
  released_ = size;
  char* data = text_.data();
  if (returns_end_lines_) std::replace(data, data + size, '\r', '\n');
  std::string_view text(data, size);
  text = erase_stretches(data, text, '\0', [](std::string_view rest) {
    return std::min(rest.find_first_not_of('\0'), rest.size());
  });
  text = erase_stretches(data, text, '\x1B', escape_length);
  for (std::size_t at = 0; (at = text.find(kNoBreakSpace, at)) != text.npos; ++at) {
    data[at + 1] = ' ';
  }
  return erase_stretches(data, text, kNoBreakSpace[0], [](std::string_view rest) {
    return std::size_t{rest.starts_with("\xC2 ") ? 1U : 0U};
  });
}

}  // namespace muster::verdict::log

#include "agent/checkpoint/core_file.h"

#include <array>
#include <cstdint>
#include <span>

// The file is two magic numbers, a length, and one message of Protocol Buffers. Using that library
// would need CRIU's schemas, whereas dropping a field needs only its number.
namespace muster::agent::checkpoint {
namespace {

constexpr std::string_view kMagic = "\x19\x43\x56\x54\x47\x38\x05\x55";
constexpr std::size_t kLengthBytes = 4;

/// core_entry.thread_core, thread_core_entry.creds and creds_entry.groups.
constexpr std::array<std::uint64_t, 3> kPathToGroups{5, 10, 14};

enum WireType : std::uint8_t { kVarint = 0, kEightBytes = 1, kDelimited = 2, kFourBytes = 5 };

std::optional<std::uint64_t> take_varint(std::string_view& bytes) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

/// Takes what follows a field's key. It gives the bytes of any value but a varint.
std::optional<std::string_view> take_value(std::string_view& bytes, std::uint64_t type) {
  std::optional<std::uint64_t> size;
  if (type == kVarint && take_varint(bytes)) size = 0;
  if (type == kEightBytes) size = 8;
  if (type == kFourBytes) size = 4;
  if (type == kDelimited) size = take_varint(bytes);
  if (!size || *size > bytes.size()) return std::nullopt;
  const std::string_view value = bytes.substr(0, *size);
  bytes.remove_prefix(*size);
  return value;
}

std::optional<std::string> without(std::string_view message, std::span<const std::uint64_t> path) {
  std::string kept;
  while (!message.empty()) {
    const std::string_view start = message;
    const auto key = take_varint(message);
    const auto value = key ? take_value(message, *key & 7) : std::nullopt;
    if (!value) return std::nullopt;
    if (*key >> 3 != path.front()) {
      kept += start.substr(0, start.size() - message.size());
    } else if (path.size() > 1) {
      const auto inner = (*key & 7) == kDelimited ? without(*value, path.subspan(1)) : std::nullopt;
      if (!inner) return std::nullopt;
      kept += varint(*key) + varint(inner->size()) + *inner;
    }
  }
  return kept;
}

std::string header_for(std::size_t message_bytes) {
  std::string header(kMagic);
  for (std::size_t i = 0; i < kLengthBytes; ++i)
    header += static_cast<char>(message_bytes >> 8 * i);
  return header;
}

}  // namespace

std::optional<std::string> without_groups(std::string_view core_file) {
  constexpr std::size_t kHeaderBytes = kMagic.size() + kLengthBytes;
  if (core_file.size() < kHeaderBytes ||
      !core_file.starts_with(header_for(core_file.size() - kHeaderBytes)))
    return std::nullopt;
  const auto message = without(core_file.substr(kHeaderBytes), kPathToGroups);
  return message ? std::optional(header_for(message->size()) + *message) : std::nullopt;
}

}  // namespace muster::agent::checkpoint

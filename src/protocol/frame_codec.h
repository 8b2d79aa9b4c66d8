#pragma once

#include "protocol/frame.h"
#include "wire/codec.h"

/// These are slow to compile, so each protocol instantiates them in one file.
namespace muster::protocol {

template <class Message>
std::string encode_frame(const Message& message) {
  std::string bytes;
  wire::Writer writer(bytes);
  writer.integer(kVersion);
  writer.bytes(wire::kind_of(message));
  wire::write_content(writer, message);
  return bytes;
}

template <class Message>
Received<Message> decode_frame(std::string_view bytes) {
  constexpr std::size_t kLongestKind = 64;
  wire::Reader reader(bytes);
  const auto version = reader.integer();
  if (version == 1) return {.fault = FrameFault::kOldRelease};
  const auto kind = version == kVersion ? reader.bytes() : std::nullopt;
  if (!kind || kind->size() > kLongestKind) return {.fault = FrameFault::kMalformed};

  Received<Message> received{.kind = std::string(*kind)};
  if (std::ranges::count(wire::kKinds<Message>, *kind) == 0) {
    received.fault = FrameFault::kUnknownKind;
  } else if (!wire::read_content(reader, *kind, received.message.emplace()) ||
             !reader.rest().empty()) {
    received.message.reset();
    received.fault = FrameFault::kMalformed;
  } else if (reader.has_unknown_parts()) {
    received.fault = FrameFault::kUnknownParts;
  }
  return received;
}

template <class Message>
std::vector<std::string> kinds_of() {
  return {wire::kKinds<Message>.begin(), wire::kKinds<Message>.end()};
}

}  // namespace muster::protocol

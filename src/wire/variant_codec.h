#pragma once

#include <array>
#include <variant>

#include "wire/codec.h"

/// A variant of messages as one frame: the protocol's version, the alternative's position, then
/// the message. Slow to compile, so each protocol instantiates it in one file.
namespace muster::wire {

template <class Variant>
std::string encode_variant(std::int64_t version, const Variant& message) {
  std::string bytes;
  Writer writer(bytes);
  writer.integer(version);
  writer.integer(static_cast<std::int64_t>(message.index()));
  std::visit([&](const auto& content) { write(writer, content); }, message);
  return bytes;
}

/// Nothing if it is malformed, of another version, or of a kind that we do not know.
template <class Variant>
std::optional<Variant> decode_variant(std::int64_t version, std::string_view bytes) {
  Reader reader(bytes);
  if (reader.integer() != version) return std::nullopt;
  const auto kind = reader.integer();
  std::optional<Variant> message;
  const bool is_read = [&]<std::size_t... Kinds>(std::index_sequence<Kinds...>) {
    return ((kind == std::int64_t{Kinds} &&
             read(reader, std::get<Kinds>(message.emplace(std::in_place_index<Kinds>)))) ||
            ...);
  }
  (std::make_index_sequence<std::variant_size_v<Variant>>());
  if (!is_read || !reader.rest().empty()) message.reset();
  return message;
}

}  // namespace muster::wire

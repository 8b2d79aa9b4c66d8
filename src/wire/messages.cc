#include "wire/messages.h"

#include <array>

#include "wire/codec.h"

namespace muster::wire {
namespace {

struct Head {
  std::uint32_t version = 0;
  std::uint32_t kind = 0;
  std::vector<ShepherdId> shepherds;
  MUSTER_FIELDS(version, kind, shepherds)
};

template <std::size_t Kind>
std::optional<Message> unpack_kind(std::string_view body) {
  std::optional<Message> message(std::in_place, std::in_place_index<Kind>);
  Reader reader(body);
  if (!read(reader, std::get<Kind>(*message))) message.reset();
  return message;
}

template <std::size_t... Kinds>
constexpr auto unpackers(std::index_sequence<Kinds...>) {
  return std::array{unpack_kind<Kinds>...};
}

}  // namespace

Message::Message(const Message&) = default;
Message::Message(Message&&) noexcept = default;
Message& Message::operator=(const Message&) = default;
Message& Message::operator=(Message&&) noexcept = default;
Message::~Message() = default;

Packet pack(const Message& message) {
  std::string body = std::visit([](const auto& content) { return encode(content); }, message);
  return {static_cast<std::uint32_t>(message.index()),
          std::make_shared<std::string>(std::move(body))};
}

std::optional<Message> unpack(const Packet& packet) {
  constexpr auto kUnpackers =
      unpackers(std::make_index_sequence<std::variant_size_v<AnyMessage>>());
  if (packet.kind >= kUnpackers.size()) return std::nullopt;
  return kUnpackers.at(packet.kind)(*packet.body);
}

void send(Link& link, std::span<const ShepherdId> shepherds, const Packet& packet) {
  link.send(encode(Head{kProtocolVersion, packet.kind, {shepherds.begin(), shepherds.end()}}),
            packet.body);
}

std::optional<Envelope> open_envelope(std::string_view frame) {
  Reader reader(frame);
  Head head;
  if (!read(reader, head) || head.version != kProtocolVersion) return std::nullopt;
  return Envelope{std::move(head.shepherds),
                  {head.kind, std::make_shared<std::string>(reader.rest())}};
}

void send(Link& link, const Message& message) { send(link, {}, pack(message)); }

std::optional<Message> open_message(std::string_view frame) {
  const auto envelope = open_envelope(frame);
  return envelope ? unpack(envelope->packet) : std::nullopt;
}

}  // namespace muster::wire

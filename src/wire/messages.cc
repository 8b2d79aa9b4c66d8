#include "wire/messages.h"

#include <array>

#include "wire/codec.h"

namespace muster::wire {
namespace {

struct Head {
  std::uint32_t version = 0;
  std::string kind;
  std::vector<ShepherdId> shepherds;
  MUSTER_FIELDS({1, version}, {2, kind}, {3, shepherds})
};

}  // namespace

Message::Message(const Message&) = default;
Message::Message(Message&&) noexcept = default;
Message& Message::operator=(const Message&) = default;
Message& Message::operator=(Message&&) noexcept = default;
Message::~Message() = default;

Packet pack(const Message& message) {
  const AnyMessage& content = message;
  std::string body;
  Writer writer(body);
  write_content(writer, content);
  return {std::string(kind_of(content)), std::move(body)};
}

std::optional<Message> unpack(const Packet& packet) {
  std::optional<Message> message(std::in_place, Heartbeat{});
  Reader reader = Reader::sharing(packet.body);
  if (!read_content(reader, packet.kind, *message)) message.reset();
  return message;
}

bool is_of_later_release(const Packet& packet) {
  Message message(Heartbeat{});
  Reader reader = Reader::sharing(packet.body);
  static_cast<void>(read_content(reader, packet.kind, message));
  return reader.has_unknown_parts();
}

void send(Link& link, std::span<const ShepherdId> shepherds, const Packet& packet) {
  link.send(encode(Head{kProtocolVersion, packet.kind, {shepherds.begin(), shepherds.end()}}),
            packet.body);
}

std::optional<Envelope> open_envelope(const Bytes& frame) {
  Reader reader(frame);
  Head head;
  if (!read(reader, head) || head.version != kProtocolVersion) return std::nullopt;
  return Envelope{std::move(head.shepherds), {head.kind, frame.part(reader.rest())}};
}

void send(Link& link, const Message& message) { send(link, {}, pack(message)); }

std::optional<Message> open_message(const Bytes& frame) {
  const auto envelope = open_envelope(frame);
  return envelope ? unpack(envelope->packet) : std::nullopt;
}

}  // namespace muster::wire

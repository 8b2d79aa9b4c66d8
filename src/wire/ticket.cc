#include "wire/ticket.h"

#include <fmt/core.h>

#include "base/text.h"
#include "wire/codec.h"
#include "wire/messages.h"

namespace muster::wire {

std::string ticket_line(const Ticket& ticket) {
  std::string line = fmt::format("{} ", kProtocolVersion);
  for (const char byte : encode(ticket)) {
    line += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  }
  return line + "\n";
}

Result<Ticket> parse_ticket_line(std::string_view line) {
  auto [version_text, hex] = cut(trim(line), ' ');
  const auto version = parse_integer<std::uint32_t>(version_text);
  if (version && version != kProtocolVersion) {
    return fail({.cause = fmt::format("the leader speaks protocol {} and this host speaks {}",
                                      *version, kProtocolVersion),
                 .remedy = "install the same version of Muster on every host"});
  }
  auto ticket = decode<Ticket>(from_hex(trim(hex)).value_or(""));
  if (!ticket || ticket->callees.empty()) {
    return fail({.cause = "no ticket arrived on stdin",
                 .remedy = "only muster starts this program, and --rsh must pass stdin on"});
  }
  return std::move(*ticket);
}

}  // namespace muster::wire

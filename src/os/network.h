#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/fields.h"
#include "base/units.h"
#include "os/fd.h"

namespace muster::os {

/// Always numeric, so that using one never waits for a name server.
struct Address {
  std::string ip;
  std::uint16_t port = 0;

  bool is_loopback() const { return ip.starts_with("127.") || ip == "::1"; }
  friend bool operator==(const Address&, const Address&) = default;
  MUSTER_FIELDS({1, ip}, {2, port})
};

using Addresses = std::vector<Address>;

struct Listener {
  Fd socket;
  std::uint16_t port = 0;
};

/// On a port that the kernel picks, unless one is given.
Result<Listener> listen_everywhere(std::uint16_t port = 0);
Result<Listener> listen_on(const std::string& ip, std::uint16_t port = 0);
Result<Listener> listen_on_loopback();

/// A UDP socket, on a port that the kernel picks unless one is given.
Result<Listener> open_datagram_socket(std::uint16_t port = 0);

struct Datagram {
  Address peer;
  std::string bytes;
};

/// Nobody is told of a failure, as a datagram may be lost in any case.
void send_datagram(int socket, const Datagram& datagram);

/// Nothing if none is waiting. One of more than a KiB is cut short.
std::optional<Datagram> receive_datagram(int socket);

/// Every address by which another host might reach `port` here. Loopback comes last.
Addresses own_addresses(std::uint16_t port);

/// Asks the name service, and so may hang. Empty if the name is unknown.
Addresses look_up(const std::string& host, std::uint16_t port);

/// Where packets leave this host on their way to some address.
struct Route {
  std::string own_ip;
  std::string interface;
};

/// Asks the kernel, and sends nothing. Empty if there is no route.
Route route_to(const std::string& ip);

/// The address at the other end of a connection. Empty for a socket that is not TCP.
std::string peer_ip(int socket);

/// Non-blocking. Not open if nobody is waiting.
Fd accept_from(int listener);

/// The socket becomes writable once the attempt is over; then ask `connect_error`.
Result<Fd> start_connecting(const Address& address);
int connect_error(int socket);

/// Sends small messages at once, and has the kernel probe a peer that is quiet for `probe_every`.
void tune_connection(int socket, Duration probe_every);

/// Whether the peer's kernel has acknowledged all that was sent. A stopped or starved process still
/// does, so this tells a dead host from a slow one. Always true for a socket that is not TCP.
bool is_acknowledged(int socket);

/// The user who owns the other end of a TCP connection within this host, as the kernel reports it.
std::optional<uid_t> loopback_peer(int socket);

}  // namespace muster::os

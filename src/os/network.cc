#include "os/network.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <ifaddrs.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "os/files.h"

namespace muster::os {
namespace {

union SocketAddress {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

void set_option(int socket, int level, int name, int value) {
  setsockopt(socket, level, name, &value, sizeof value);
}

std::optional<SocketAddress> parse(const Address& address) {
  SocketAddress parsed{.v6 = {}};
  parsed.v4.sin_port = htons(address.port);  // Both families keep it at this offset.
  if (inet_pton(AF_INET, address.ip.c_str(), &parsed.v4.sin_addr) == 1) {
    parsed.any.sa_family = AF_INET;
  } else if (inet_pton(AF_INET6, address.ip.c_str(), &parsed.v6.sin6_addr) == 1) {
    parsed.any.sa_family = AF_INET6;
  } else {
    return std::nullopt;
  }
  return parsed;
}

Fd make_socket(const SocketAddress& address, int type = SOCK_STREAM) {
  return Fd(socket(address.any.sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

std::string numeric_host(const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> ip{};
  getnameinfo(address, size, ip.data(), ip.size(), nullptr, 0, NI_NUMERICHOST);
  return ip.data();
}

Result<Listener> bind_to(const Address& wanted, int type) {
  const auto parsed = parse(wanted);
  if (!parsed) return fail({.cause = "'" + wanted.ip + "' is not an IP address"});
  SocketAddress address = *parsed;
  socklen_t size = sizeof address;
  Fd socket = make_socket(address, type);
  const bool is_stream = type == SOCK_STREAM;
  if (address.any.sa_family == AF_INET6) set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (wanted.port != 0 && is_stream) set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (!socket || bind(socket.get(), &address.any, size) != 0 ||
      (is_stream && listen(socket.get(), SOMAXCONN) != 0) ||
      getsockname(socket.get(), &address.any, &size) != 0) {
    return fail(system_error("cannot listen for connections"));
  }
  return Listener{std::move(socket), ntohs(address.v4.sin_port)};
}

Result<Listener> bind_everywhere(std::uint16_t port, int type) {
  auto both_families = bind_to({"::", port}, type);
  return both_families ? std::move(both_families) : bind_to({"0.0.0.0", port}, type);
}

/// Nothing for an address that is of no use to another host.
std::optional<std::string> reachable_ip(const ifaddrs& interface) {
  if (interface.ifa_addr == nullptr || (interface.ifa_flags & IFF_UP) == 0) return std::nullopt;
  const auto* address = reinterpret_cast<const SocketAddress*>(interface.ifa_addr);
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (address->any.sa_family == AF_INET) {
    return inet_ntop(AF_INET, &address->v4.sin_addr, text.data(), text.size());
  }
  if (address->any.sa_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr) &&
      !IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr)) {
    return inet_ntop(AF_INET6, &address->v6.sin6_addr, text.data(), text.size());
  }
  return std::nullopt;
}

/// For kernels without sock_diag. Far slower, for the kernel walks its whole hash table.
std::optional<uid_t> owner_in_socket_table(const sockaddr_in& from, const sockaddr_in& to) {
  const std::string established =
      fmt::format(": {:08X}:{:04X} {:08X}:{:04X} 01 ", from.sin_addr.s_addr, ntohs(from.sin_port),
                  to.sin_addr.s_addr, ntohs(to.sin_port));
  const std::string table = read_or_empty("/proc/self/net/tcp");
  const std::size_t at = table.find(established);
  if (at == std::string::npos) return std::nullopt;
  constexpr std::size_t kOwnerColumn = 3;
  const auto row = words(cut(std::string_view(table).substr(at + established.size()), '\n').first);
  return row.size() > kOwnerColumn ? parse_integer<uid_t>(row[kOwnerColumn]) : std::nullopt;
}

}  // namespace

Result<Listener> listen_on(const std::string& ip, std::uint16_t port) {
  return bind_to({ip, port}, SOCK_STREAM);
}

Result<Listener> listen_everywhere(std::uint16_t port) {
  return bind_everywhere(port, SOCK_STREAM);
}

Result<Listener> open_datagram_socket(std::uint16_t port) {
  return bind_everywhere(port, SOCK_DGRAM);
}

void send_datagram(int socket, const Datagram& datagram) {
  if (const auto to = parse(datagram.peer))
    sendto(socket, datagram.bytes.data(), datagram.bytes.size(), 0, &to->any, sizeof *to);
}

std::optional<Datagram> receive_datagram(int socket) {
  std::string bytes(kKiB, '\0');
  SocketAddress from{.v6 = {}};
  socklen_t size = sizeof from;
  const ssize_t count = recvfrom(socket, bytes.data(), bytes.size(), 0, &from.any, &size);
  if (count < 0) return std::nullopt;
  bytes.resize(static_cast<std::size_t>(count));
  return Datagram{{numeric_host(&from.any, size), ntohs(from.v4.sin_port)}, std::move(bytes)};
}

Result<Listener> listen_on_loopback() { return listen_on("127.0.0.1"); }

Addresses own_addresses(std::uint16_t port) {
  Addresses addresses;
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return addresses;
  for (const ifaddrs* interface = first; interface != nullptr; interface = interface->ifa_next) {
    if (auto ip = reachable_ip(*interface)) addresses.push_back({std::move(*ip), port});
  }
  freeifaddrs(first);
  std::ranges::stable_sort(addresses, {}, &Address::is_loopback);
  return addresses;
}

Addresses look_up(const std::string& host, std::uint16_t port) {
  Addresses addresses;
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &first) != 0) return addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next)
    addresses.push_back({numeric_host(entry->ai_addr, entry->ai_addrlen), port});
  freeaddrinfo(first);
  return addresses;
}

Route route_to(const std::string& ip) {
  auto address = parse({ip, 1});
  if (!address) return {};
  const Fd socket = make_socket(*address, SOCK_DGRAM);
  socklen_t size = sizeof *address;
  ifaddrs* first = nullptr;
  if (connect(socket.get(), &address->any, size) != 0 ||
      getsockname(socket.get(), &address->any, &size) != 0 || getifaddrs(&first) != 0) {
    return {};
  }
  Route route{.own_ip = numeric_host(&address->any, size)};
  for (const ifaddrs* interface = first; interface != nullptr; interface = interface->ifa_next) {
    if (reachable_ip(*interface) == route.own_ip) route.interface = interface->ifa_name;
  }
  freeifaddrs(first);
  return route;
}

std::string peer_ip(int socket) {
  SocketAddress peer{.v6 = {}};
  socklen_t size = sizeof peer;
  const bool is_known = getpeername(socket, &peer.any, &size) == 0 && peer.any.sa_family != AF_UNIX;
  return is_known ? numeric_host(&peer.any, size) : "";
}

Fd accept_from(int listener) {
  return Fd(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
}

Result<Fd> start_connecting(const Address& address) {
  const auto target = parse(address);
  if (!target) return fail({.cause = fmt::format("'{}' is not an address", address.ip)});
  Fd socket = make_socket(*target);
  if (!socket ||
      (connect(socket.get(), &target->any, sizeof *target) != 0 && errno != EINPROGRESS)) {
    return fail(system_error("cannot connect"));
  }
  return socket;
}

int connect_error(int socket) {
  int error = 0;
  socklen_t size = sizeof error;
  return getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

void tune_connection(int socket, Duration probe_every) {
  constexpr int kMostProbes = 127;  // We decide when to give up, not the kernel.
  const int seconds = static_cast<int>(std::clamp<Duration>(probe_every, 1s, 1h) / 1s);
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, seconds);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, kMostProbes);
}

bool is_acknowledged(int socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  // One probe may simply be in flight. It takes a second try to show that one went unanswered.
  return getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 ||
         (info.tcpi_unacked == 0 && info.tcpi_retransmits == 0 && info.tcpi_probes < 2);
}

std::optional<uid_t> loopback_peer(int socket) {
  SocketAddress ours{};
  SocketAddress theirs{};
  socklen_t size = sizeof ours;
  if (getsockname(socket, &ours.any, &size) != 0 || ours.any.sa_family != AF_INET ||
      getpeername(socket, &theirs.any, &size) != 0) {
    return std::nullopt;
  }
  // Ask for the socket that runs from the peer's address to ours.
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{.nlmsg_len = sizeof request,
             .nlmsg_type = SOCK_DIAG_BY_FAMILY,
             .nlmsg_flags = NLM_F_REQUEST},
            {.sdiag_family = AF_INET,
             .sdiag_protocol = IPPROTO_TCP,
             .id = {.idiag_sport = theirs.v4.sin_port,
                    .idiag_dport = ours.v4.sin_port,
                    .idiag_src = {theirs.v4.sin_addr.s_addr},
                    .idiag_dst = {ours.v4.sin_addr.s_addr},
                    .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } reply{};
  const Fd kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (send(kernel.get(), &request, sizeof request, 0) > 0 &&
      recv(kernel.get(), &reply, sizeof reply, 0) > 0 &&
      reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY) {
    // A socket that has been closed has no owner, and would read as root's.
    if (reply.body.idiag_state != TCP_ESTABLISHED) return std::nullopt;
    return reply.body.idiag_uid;
  }
  return owner_in_socket_table(theirs.v4, ours.v4);
}

}  // namespace muster::os

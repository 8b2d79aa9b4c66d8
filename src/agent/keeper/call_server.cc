#include "agent/keeper/call_server.h"

#include <sys/resource.h>

#include "os/local_socket.h"
#include "os/self.h"

namespace muster::agent {
namespace {

constexpr Duration kHandshakeLimit = 10s;
constexpr Duration kProbePeriod = 30s;

/// Callers past this wait to be accepted, so that the keeper always has descriptors for its work.
std::size_t most_connections() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_cur / 4;
}

}  // namespace

Result<void> CallServer::listen_here() {
  return os::listen_locally(protocol::keeper_call_socket(assignment_.token))
      .map([this](os::Fd listener) {
        local_listener_ = std::move(listener);
        resume_accepting();
      });
}

const protocol::KeeperContact& CallServer::contact() {
  if (remote_listener_) return contact_;
  auto listener = os::listen_everywhere();
  if (!listener) return contact_;
  contact_ = {os::own_addresses(listener->port),
              from_hex(os::random_hex(2 * wire::kKeyBytes)).value()};
  tls_.emplace(contact_.key);
  remote_listener_ = std::move(listener->socket);
  resume_accepting();
  return contact_;
}

void CallServer::resume_accepting() {
  if (local_listener_ && !accepting_locally_)
    accepting_locally_ =
        loop_.when_readable(local_listener_.get(), [this] { accept(/*is_remote=*/false); });
  if (remote_listener_ && !accepting_remotely_)
    accepting_remotely_ =
        loop_.when_readable(remote_listener_.get(), [this] { accept(/*is_remote=*/true); });
}

void CallServer::accept(bool is_remote) {
  if (connections_.size() >= most_connections())
    return (is_remote ? accepting_remotely_ : accepting_locally_).cancel();
  os::Fd socket = os::accept_from((is_remote ? remote_listener_ : local_listener_).get());
  if (!socket) return;
  if (!is_remote && os::peer_user(socket.get()) != number(assignment_.start.user) &&
      !os::own_peer(socket.get()))
    return;
  if (is_remote) os::tune_connection(socket.get(), kProbePeriod);

  const Caller caller = last_caller_ = Caller{number(last_caller_) + 1};
  const auto on_frame = [this, caller](std::string_view frame) {
    auto received = protocol::decode_keeper_call(frame);
    if (received.fault == protocol::FrameFault::kNone)
      return handlers_.on_call(caller, std::move(*received.message));
    reply(caller,
          protocol::Refused{"the job was started by an earlier Muster, which cannot do this"});
  };
  Connection& connection = connections_[caller];
  if (is_remote)
    connection.handshake_limit = loop_.after(kHandshakeLimit, [this, caller] { drop(caller); });
  connection.link = std::make_unique<wire::Link>(
      loop_,
      is_remote ? tls_->secure(std::move(socket), wire::Tls::Role::kServer)
                : wire::plain_stream(std::move(socket)),
      wire::Link::Handlers{.on_frame = on_frame,
                           .on_close = [this, caller] { drop(caller); },
                           .on_open = [&connection] { connection.handshake_limit.cancel(); }},
      protocol::kMaxCallBytes);
}

void CallServer::drop(Caller caller) {
  connections_.erase(caller);
  resume_accepting();
  handlers_.on_gone(caller);
}

void CallServer::reply(Caller caller, const protocol::KeeperReply& reply) {
  const auto connection = connections_.find(caller);
  // A caller that asks and never reads must not fill our memory.
  if (connection != connections_.end() &&
      connection->second.link->unsent_bytes() < protocol::kMaxCallBytes)
    connection->second.link->send(protocol::encode_keeper_reply(reply));
}

}  // namespace muster::agent

#include "protocol/client_listener.h"

#include "os/local_socket.h"
#include "os/network.h"

namespace muster::protocol {
namespace {

/// `muster run` holds one for each node of its job.
constexpr std::size_t kMaxClientsPerUser = 2048;
constexpr std::size_t kMaxBufferedPerUser = 64 * kMiB;
constexpr Duration kSweepPeriod = 500ms;
constexpr int kMostIdleSweeps = 10s / kSweepPeriod;

}  // namespace

Acceptor::Acceptor(os::EventLoop& loop, os::Fd listener, std::function<void(os::Fd)> on_accepted)
    : loop_(loop), listener_(std::move(listener)), on_accepted_(std::move(on_accepted)) {
  listen();
}

void Acceptor::listen() {
  waiting_ = loop_.when_readable(listener_.get(), [this] {
    if (os::Fd socket = os::accept_from(listener_.get())) return on_accepted_(std::move(socket));
    if (errno == EMFILE || errno == ENFILE) waiting_ = loop_.after(100ms, [this] { listen(); });
  });
}

ClientListener::ClientListener(os::EventLoop& loop, os::Fd listener, Handlers handlers)
    : loop_(loop),
      handlers_(std::move(handlers)),
      acceptor_(loop, std::move(listener), [this](os::Fd socket) { admit(std::move(socket)); }) {}

void ClientListener::admit(os::Fd socket) {
  const auto uid = os::peer_user(socket.get());
  if (!uid || counts_[UserId{*uid}] == kMaxClientsPerUser) return;
  const Channel channel{++last_channel_};
  ++counts_[UserId{*uid}];
  clients_[channel] = {
      UserId{*uid}, std::make_unique<wire::Link>(
                        loop_, wire::plain_stream(std::move(socket)),
                        wire::Link::Handlers{
                            .on_frame = [this, channel](auto frame) { on_frame(channel, frame); },
                            .on_close = [this, channel] { drop(channel); }},
                        kMaxCallBytes)};
  if (!sweeping_) sweeping_ = loop_.every(kSweepPeriod, [this] { sweep(); });
}

void ClientListener::on_frame(Channel channel, std::string_view frame) {
  Client& client = clients_.at(channel);
  if (frame.empty() || client.is_owed_reply || client.link->unsent_bytes() != 0)
    return drop(channel);
  client.is_owed_reply = true;
  handlers_.on_call(channel, client.user, frame);
}

void ClientListener::reply(Channel channel, std::string_view frame) {
  const auto client = clients_.find(channel);
  if (client == clients_.end() || !std::exchange(client->second.is_owed_reply, false)) return;
  client->second.idle_sweeps = 0;
  client->second.link->send(frame);
}

void ClientListener::drop(Channel channel) {
  const auto client = clients_.extract(channel);
  --counts_[client.mapped().user];
  if (client.mapped().is_owed_reply) handlers_.on_gone(channel);
}

void ClientListener::drop_waiting() {
  std::vector<Channel> waiting;
  for (const auto& [channel, client] : clients_) {
    if (client.is_owed_reply) waiting.push_back(channel);
  }
  for (const Channel channel : waiting) drop(channel);
}

void ClientListener::sweep() {
  std::map<UserId, std::size_t> buffered;
  std::vector<Channel> unwanted;
  for (auto& [channel, client] : clients_) {
    const std::size_t bytes = client.link->partial_bytes() + client.link->unsent_bytes();
    const bool is_greedy = bytes != 0 && (buffered[client.user] += bytes) > kMaxBufferedPerUser;
    if (is_greedy || (!client.is_owed_reply && ++client.idle_sweeps > kMostIdleSweeps))
      unwanted.push_back(channel);
  }
  for (const Channel channel : unwanted) drop(channel);
  if (clients_.empty()) sweeping_.cancel();
}

}  // namespace muster::protocol

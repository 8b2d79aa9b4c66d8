#include "wire/downlinks.h"

#include <algorithm>

namespace muster::wire {
namespace {

// Anyone can connect, so those who have not yet shown the key are limited in time and in number.
constexpr Duration kHelloDeadline = 30s;
constexpr std::ptrdiff_t kMaxStrangers = 512;

template <class Alternative>
std::optional<Alternative> unpack_if(const Packet& packet) {
  if (!packet.is<Alternative>()) return std::nullopt;
  const auto message = unpack(packet);
  return message ? std::optional(std::get<Alternative>(*message)) : std::nullopt;
}

}  // namespace

Downlinks::Downlinks(os::EventLoop& loop, Tls& tls, std::optional<ShepherdId> self, const Job& job,
                     OnPacket on_packet)
    : loop_(loop),
      tls_(tls),
      self_(self),
      job_(pack(job)),
      lost_after_(job.lost_after),
      on_packet_(std::move(on_packet)),
      tick_(loop.every(Liveness::tick_for(lost_after_), [this] { on_tick(); })) {}

Result<os::Addresses> Downlinks::listen() {
  if (listener_.socket) return addresses_;
  auto listener = os::listen_everywhere();
  if (!listener) return fail(listener.error());
  listener_ = std::move(*listener);
  addresses_ = os::own_addresses(listener_.port);
  acceptable_ = loop_.when_readable(listener_.socket.get(), [this] { accept(); });
  return addresses_;
}

void Downlinks::stop_listening() {
  acceptable_.cancel();
  listener_ = {};
}

void Downlinks::accept() {
  os::Fd socket = os::accept_from(listener_.socket.get());
  if (!socket) return;
  const auto is_stranger = [](const Child& child) {
    return static_cast<bool>(child.hello_deadline);
  };
  if (std::ranges::count_if(children_, is_stranger) >= kMaxStrangers) {
    children_.erase(std::ranges::find_if(children_, is_stranger));
  }
  os::tune_connection(socket.get(), Liveness::tick_for(lost_after_));
  Child& child = add(tls_.secure(std::move(socket), Tls::Role::kServer));
  child.hello_deadline =
      loop_.after(kHelloDeadline, [this, &child] { drop(child, Lost::How::kStalled); });
}

void Downlinks::adopt(os::Fd socket) { add(plain_stream(std::move(socket))); }

Downlinks::Child& Downlinks::add(std::unique_ptr<Stream> stream) {
  Child& child = children_.emplace_back(Child{.liveness = Liveness(lost_after_)});
  child.link = std::make_unique<Link>(
      loop_, std::move(stream),
      Link::Handlers{.on_frame = [this, &child](const Bytes& frame) { on_frame(child, frame); },
                     .on_close = [this, &child] { drop(child, Lost::How::kClosed); }});
  return child;
}

void Downlinks::on_frame(Child& child, const Bytes& frame) {
  const auto envelope = open_envelope(frame);
  if (!envelope || envelope->shepherds.size() != 1) return drop(child, Lost::How::kClosed);
  const ShepherdId from = envelope->shepherds.front();
  const Packet& packet = envelope->packet;

  const auto heartbeat = unpack_if<Heartbeat>(packet);
  child.liveness.on_heard(heartbeat && heartbeat->suspending);
  if (heartbeat) {
    child.last_heartbeat = heartbeat->sent;
    return;
  }

  if (!child.id) {
    const auto hello = unpack_if<Hello>(packet);
    if (!hello) return drop(child, Lost::How::kClosed);
    child.id = from;
    child.connection = hello->connection;
    child.hello_deadline.cancel();
    learn_route(from, {&child, hello->connection});
    wire::send(*child.link, {&from, 1}, job_);
    return on_packet_(from, pack(Joined{hello->connection, self_}));
  }
  if (const auto joined = unpack_if<Joined>(packet))
    learn_route(from, {&child, joined->connection});
  // What a shepherd sent by a path that it has left, it sends again by the new one.
  const auto route = routes_.find(from);
  const bool is_outdated = route != routes_.end() && route->second.child != &child;
  if (!is_outdated || packet.is<Joined>() || packet.is<Lost>()) on_packet_(from, packet);
}

void Downlinks::learn_route(ShepherdId to, Route route) {
  Route& known = routes_.try_emplace(to, route).first->second;
  if (route.connection >= known.connection) known = route;
}

void Downlinks::send(std::span<const ShepherdId> recipients, const Packet& packet) {
  std::map<Child*, std::vector<ShepherdId>> shares;
  for (const ShepherdId recipient : recipients) {
    const auto route = routes_.find(recipient);
    if (route != routes_.end()) shares[route->second.child].push_back(recipient);
  }
  for (const auto& [child, share] : shares) wire::send(*child->link, share, packet);
}

void Downlinks::drop(Child& child, Lost::How how) {
  const auto id = child.id;
  const Lost lost{child.connection, how};
  std::erase_if(routes_, [&](const auto& route) { return route.second.child == &child; });
  children_.remove_if([&](const Child& other) { return &other == &child; });
  if (id) on_packet_(*id, pack(lost));
}

void Downlinks::drop_all() {
  routes_.clear();
  children_.clear();
}

void Downlinks::on_tick() {
  std::vector<std::pair<const Child*, Lost::How>> lost;
  for (Child& child : children_) {
    if (!child.id) continue;
    const auto status = child.liveness.on_tick(os::is_acknowledged(child.link->fd()));
    wire::send(*child.link, Heartbeat{.sent = child.last_heartbeat});
    if (status == Liveness::Status::kUnreachable)
      lost.emplace_back(&child, Lost::How::kUnreachable);
    if (status == Liveness::Status::kStalled) lost.emplace_back(&child, Lost::How::kStalled);
  }
  for (const auto& loss : lost) {
    // Reporting one loss may have dropped the others.
    const auto child = std::ranges::find(children_, loss.first, [](const Child& c) { return &c; });
    if (child != children_.end()) drop(*child, loss.second);
  }
}

}  // namespace muster::wire

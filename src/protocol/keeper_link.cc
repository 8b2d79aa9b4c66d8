#include "protocol/keeper_link.h"

#include <atomic>
#include <list>
#include <thread>

#include "os/local_socket.h"

namespace muster::protocol {
namespace {

constexpr Duration kDialLimit = 10s;

}  // namespace

wire::Link::Handlers KeeperLink::handlers() {
  return {.on_frame =
              [this](std::string_view frame) {
                replies_.push_back(decode_keeper_reply(frame).message.value_or(
                    Refused{"the job's keeper is of another release"}));
                loop_.stop();
              },
          .on_close =
              [this] {
                link_.reset();
                loop_.stop();
              }};
}

Result<std::unique_ptr<KeeperLink>> KeeperLink::on_this_node(std::string_view token) {
  return os::connect_locally(keeper_call_socket(token)).map([](os::Fd socket) {
    auto keeper = std::make_unique<KeeperLink>();
    keeper->link_ = std::make_unique<wire::Link>(
        keeper->loop_, wire::plain_stream(std::move(socket)), keeper->handlers());
    return keeper;
  });
}

Result<std::unique_ptr<KeeperLink>> KeeperLink::dial(const KeeperContact& contact) {
  struct Try {
    os::Fd socket;
    os::Subscription connecting;
    std::unique_ptr<wire::Link> link;
  };
  auto keeper = std::make_unique<KeeperLink>();
  KeeperLink* self = keeper.get();
  self->tls_.emplace(contact.key);
  std::list<Try> tries;
  const auto give_up = [&](std::list<Try>::iterator one) {
    tries.erase(one);
    if (tries.empty()) self->loop_.stop();
  };
  const auto shake_hands = [&](std::list<Try>::iterator one) {
    one->connecting.cancel();
    if (os::connect_error(one->socket.get()) != 0) return give_up(one);
    os::tune_connection(one->socket.get(), kDialLimit);
    // The link that wins outlives this function, and then has no more use for its list.
    const auto has_won = std::make_shared<bool>();
    wire::Link::Handlers own = self->handlers();
    own.on_close = [&give_up, one, has_won, usual = own.on_close] {
      *has_won ? usual() : give_up(one);
    };
    own.on_open = [self, one, has_won] {
      if (self->link_) return;
      *has_won = true;
      self->link_ = std::move(one->link);
      self->loop_.stop();
    };
    one->link = std::make_unique<wire::Link>(
        self->loop_, self->tls_->secure(std::move(one->socket), wire::Tls::Role::kClient), own);
  };
  for (const os::Address& address : contact.addresses) {
    auto socket = os::start_connecting(address);
    if (!socket) continue;
    const auto one = tries.insert(tries.end(), Try{std::move(*socket)});
    one->connecting =
        self->loop_.when_writable(one->socket.get(), [&shake_hands, one] { shake_hands(one); });
  }
  const os::Subscription limit = self->loop_.after(kDialLimit, [self] { self->loop_.stop(); });
  if (!tries.empty()) self->loop_.run();
  tries.clear();
  if (self->link_) return keeper;
  return fail(
      {.cause = "the job's keeper cannot be reached",
       .remedy = "see that the job still runs, and that no firewall closes its nodes' TCP ports"});
}

void KeeperLink::send(const KeeperCall& call) {
  if (link_) link_->send(encode_keeper_call(call));
}

Result<std::optional<KeeperReply>> KeeperLink::receive(std::optional<Duration> patience) {
  bool is_late = false;
  os::Subscription limit;
  if (patience) {
    limit = loop_.after(*patience, [&] {
      is_late = true;
      loop_.stop();
    });
  }
  while (replies_.empty() && link_ && !is_late) loop_.run();
  if (replies_.empty())
    return link_ ? Result<std::optional<KeeperReply>>()
                 : fail({.cause = "the job has ended, or its node is cut off"});
  KeeperReply reply = std::move(replies_.front());
  replies_.pop_front();
  if (const auto* refused = std::get_if<Refused>(&reply))
    return fail({refused->cause, refused->place, refused->remedy, refused->kind});
  return reply;
}

void for_each_keeper(std::span<const KeeperContact> contacts, std::size_t most_threads,
                     const std::function<void(std::size_t, KeeperLink&)>& visit) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::jthread> threads;
  while (threads.size() < std::min(contacts.size(), most_threads)) {
    threads.emplace_back([&] {
      for (std::size_t i = next++; i < contacts.size(); i = next++) {
        if (const auto link = KeeperLink::dial(contacts[i])) visit(i, **link);
      }
    });
  }
}

}  // namespace muster::protocol

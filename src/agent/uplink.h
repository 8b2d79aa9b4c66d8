#pragma once

#include <functional>
#include <memory>
#include <random>
#include <set>

#include "os/children.h"
#include "os/network.h"
#include "protocol/agent_messages.h"
#include "wire/link.h"
#include "wire/tls.h"

namespace muster::agent {

/// The agent's connection to the controller, which it makes again for as long as it lives.
class Uplink {
 public:
  /// Either the first three, or the last for a controller in this process.
  struct Route {
    Strings controllers;  ///< They are tried in turn.
    std::uint16_t port = 0;
    std::unique_ptr<wire::Tls> tls;
    std::function<Result<os::Fd>()> connect_here;
  };

  struct Handlers {
    std::function<void()> on_open;
    std::function<void(protocol::ToAgent)> on_message;
    std::function<void()> on_close;
  };

  Uplink(os::EventLoop& loop, os::Children& children, Route route, Handlers handlers);

  bool is_open() const { return is_open_; }

  void set_controllers(const Strings& controllers);

  /// Hangs up, so that the controller gets a new Hello.
  void reconnect(const std::string& why) { on_failed(why); }

  /// Dropped if it is not open: the next Hello makes up for it.
  void send(const protocol::FromAgent& message);

 private:
  const std::string& controller() const {
    return route_.controllers[turn_ % route_.controllers.size()];
  }
  void dial();
  void try_next_address();
  void attach(std::unique_ptr<wire::Stream> stream);
  void on_frame(std::string_view frame);
  void mention(const std::string& difference);
  std::string explain_close() const;
  void on_failed(const std::string& why);
  void expect_message_within(Duration limit);

  os::EventLoop& loop_;
  os::Children& children_;
  Route route_;
  Handlers handlers_;
  std::size_t turn_ = 0;
  std::map<std::string, os::Addresses>
      known_;  ///< Kept, so that a dead name server does not keep us out.
  os::Addresses untried_;
  os::Fd socket_;
  os::Subscription connecting_;
  std::unique_ptr<wire::Link> link_;
  bool is_open_ = false;
  std::optional<protocol::Capabilities> capabilities_;  ///< The controller's, once it has said.
  std::set<std::string> mentioned_;  ///< Each mismatch of releases is logged only once.
  Duration lost_after_ = 30s;
  Duration pause_{};
  std::map<std::string, std::string> last_complaints_;
  std::minstd_rand random_{std::random_device()()};
  os::Subscription timer_;
};

}  // namespace muster::agent

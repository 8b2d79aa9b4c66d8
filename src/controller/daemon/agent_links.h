#pragma once

#include <functional>
#include <map>
#include <set>

#include "protocol/client_listener.h"
#include "wire/tls.h"

namespace muster::controller {

/// The connections from agents. Each is known by the key that it has shown, never by what it says,
/// and a host's new connection replaces its old one.
class AgentLinks {
 public:
  struct Handlers {
    std::function<Result<void>(const std::string& host, const protocol::Hello&)> admit;
    std::function<void(const std::string& host, const protocol::FromAgent&)>
        on_message;  ///< A Hello comes first.
    std::function<void(const std::string& host, Duration quiet_for)> on_gone;
    std::function<void(const std::string& host)> on_old_release;
    std::function<protocol::HostSettings(const std::string& host)> settings_for;
  };

  using Keys = std::map<std::string, std::string, std::less<>>;

  AgentLinks(os::EventLoop& loop, Handlers handlers);

  void listen(os::Fd listener);

  /// Hangs up on hosts whose key has gone or changed.
  void set_keys(Keys keys);

  /// For an agent in this very process.
  void adopt(os::Fd socket, const std::string& host);

  /// False if the host is not connected, or has not announced that it takes such a message.
  bool send(const std::string& host, const protocol::ToAgent& message);

  void on_tick(Duration period, Duration lost_after);
  void hang_up(const std::string& host, std::string_view why);
  Strings hosts() const;

 private:
  using Serial = std::uint64_t;

  struct Connection {
    std::unique_ptr<wire::Link> link;
    std::string host;        ///< Empty until its Hello.
    bool has_asked = false;  ///< For its settings.
    Duration quiet_for{};
    Duration since_ping{};
    protocol::Capabilities capabilities;
    std::set<std::string> mentioned;  ///< Each mismatch of releases is logged only once.
  };

  void add(std::unique_ptr<wire::Stream> stream, std::string trusted_host);
  void on_frame(Serial serial, const std::string& host, std::string_view frame);
  protocol::Lease with_keys(protocol::Lease lease, const std::string& node) const;
  void drop(Serial serial, std::string_view why);

  os::EventLoop& loop_;
  Handlers handlers_;
  Keys keys_;
  wire::Tls tls_;
  std::map<Serial, Connection> peers_;
  std::map<std::string, Serial> serial_of_;
  Serial last_serial_ = 0;
  std::optional<protocol::Acceptor> acceptor_;
};

}  // namespace muster::controller

#pragma once

#include <functional>
#include <optional>

#include "config/location.h"
#include "os/fd.h"
#include "protocol/calls.h"

namespace muster::client {

/// The one way to a cluster. It blocks. It rides out a restart of the daemons, and repeats a call
/// whose reply was lost if that is harmless. It starts the personal cluster when it must.
class Client {
 public:
  using Say = std::function<void(const std::string& note)>;

  /// MUSTER_PATIENCE says for how long to keep trying. Wait and RunCommand never give up, once the
  /// cluster has been reached.
  static Result<Client> open(const Environment& environment, Say say = {});

  /// Another connection, for another thread, whose calls are made as the user whose web token this
  /// is. With an empty token they are made as ourselves.
  Client with_token(std::string token) const;

  /// Finds the daemons from the working directory from now on, which a process can still do after
  /// it has given up the right to pass through the folders above.
  Result<void> enter_folder();

  const config::Location& location() const { return location_; }

  /// False for a personal cluster that has never been started, and so has no jobs.
  bool exists() const;

  /// Whether a daemon on this host answers now.
  bool is_running() { return socket_ || connect(); }

  /// Whether the last call failed for want of an answer, and not because it was refused.
  bool was_unanswered() const { return was_unanswered_; }

  template <class Call>
  Result<typename Call::Reply> call(Call call) {
    auto reply = exchange(std::move(call));
    if (!reply) return fail(reply.error());
    if (auto* expected = std::get_if<typename Call::Reply>(&*reply)) return std::move(*expected);
    return fail({.cause = "the controller's reply makes no sense"});
  }

  /// Lets the controller work on a call that is to be made next. It must be one that only looks.
  void send_ahead(const protocol::Call& call);

  /// Returns once the daemon has closed our connection.
  void await_hang_up();

 private:
  Result<protocol::Reply> exchange(const protocol::Call& call);
  Result<void> connect();
  Result<void> start_personal_cluster(bool announce);
  Result<std::string> frame_of(const protocol::Call& call) const;
  bool send_frame(std::string_view frame);
  std::optional<std::string> receive_frame(std::optional<Duration> limit);

  config::Location location_;
  Environment environment_;
  Say say_;
  std::string token_;
  Duration patience_ = 30s;
  os::Fd socket_;
  std::string sent_ahead_;
  bool was_reached_ = false;
  bool was_unanswered_ = false;
};

}  // namespace muster::client

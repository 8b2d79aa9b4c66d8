#pragma once

#include <functional>
#include <map>

#include "launch/bootstrap/bootstrap.h"
#include "os/children.h"
#include "wire/messages.h"
#include "wire/ticket.h"

namespace muster::launch {

/// The running ssh, srun or pbsdsh commands of a launch, and its shepherd on this host.
class Calls {
 public:
  using OnEnded = std::function<void(CallId, std::optional<CallFailure>, const Strings& culprits)>;

  Calls(os::Children& children, const Bootstrap& bootstrap, os::Grouping grouping,
        OnEnded on_ended);
  ~Calls();

  Result<void> start(CallId id, std::span<const model::Host> hosts, const wire::Ticket& ticket);

  /// The same call, for a shepherd to make.
  wire::MakeCall for_parent(CallId id, std::span<const model::Host> hosts,
                            const wire::Ticket& ticket) const;

  /// Gives our end of the connection to the shepherd.
  Result<os::Fd> start_here(CallId id, const wire::Ticket& ticket);

  void hang_up(CallId id);
  bool all_ended() const { return running_.empty(); }

 private:
  struct Running {
    pid_t pid = 0;
    os::Fd errors;
    std::string ticket_file;
    std::string host;
  };

  Result<void> run(CallId id, os::Process process, std::string_view input, Running running);
  void on_exit(CallId id, ExitStatus status);

  os::Children& children_;
  const Bootstrap& bootstrap_;
  os::Grouping grouping_;
  OnEnded on_ended_;
  std::map<CallId, Running> running_;
};

}  // namespace muster::launch

#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "launch/pool/roll_call.h"
#include "model/hosts.h"
#include "os/process.h"

namespace muster::launch {

/// A way of getting a shepherd running on another host. It is all that differs between a launch
/// over ssh and one inside a batch job.
class Bootstrap {
 public:
  virtual ~Bootstrap() = default;

  /// How many hosts one command can start.
  virtual std::uint32_t call_size() const { return 1; }

  /// Whether this host's shepherd too must come from the command that starts the others.
  virtual bool must_start_all() const { return false; }

  /// Whether the command may also work from another of the job's hosts. Its ticket must then go on
  /// stdin, and it must need no variable that the ranks lack.
  virtual bool parents_may_call() const { return false; }

  /// How the ticket reaches the shepherd.
  enum class TicketBy : std::uint8_t { kStdin, kFile, kVariable };
  virtual TicketBy ticket_by() const { return TicketBy::kStdin; }

  virtual bool reports_on_stdout() const { return false; }

  /// The command that runs `shepherd` on each of `hosts`.
  virtual os::Process command(std::span<const model::Host> hosts,
                              const Strings& shepherd) const = 0;

  /// Says why the command failed. Nothing if the shepherd may still join. `errors` has all that it
  /// printed.
  virtual std::optional<CallFailure> explain(ExitStatus status, std::string_view errors) const;

  /// The hosts that a command for several names in `errors` as the reason for its failure.
  virtual Strings culprits(std::string_view /*errors*/) const { return {}; }
};

/// `words` is ssh, or anything else that takes a host and then a command for a shell.
std::unique_ptr<Bootstrap> remote_shell(Strings words, Environment environment);

/// Inside a Muster job: through the agents, with no ssh.
std::unique_ptr<Bootstrap> own_agent(Environment environment);

/// `options` are what a step needs, on each host, to get all that the job has there.
std::unique_ptr<Bootstrap> srun(Environment environment, std::map<std::string, Strings> options);

/// `node_file_lines` are those of $PBS_NODEFILE, for pbsdsh takes a position in it and not a name.
std::unique_ptr<Bootstrap> pbsdsh(Strings node_file_lines, Environment environment);

}  // namespace muster::launch

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "verdict/stacks.h"

struct Dwfl;

namespace muster::shepherd::stacks {

struct CallSite {
  std::uint64_t address = 0;  ///< Where the frame will carry on.
  bool interrupted = false;   ///< By a signal or by us, so the address does not follow a call.
};

/// Reads the stacks of one process, through libdw.
class Unwinder {
 public:
  explicit Unwinder(pid_t process);
  Unwinder(const Unwinder&) = delete;
  ~Unwinder();

  /// Innermost first. The thread must be stopped, and traced by us.
  std::vector<CallSite> walk(pid_t thread);

  /// For a thread that sleeps, which it does not disturb. The kernel shows only two registers, so
  /// the stack may end early.
  std::vector<CallSite> walk_asleep(pid_t thread);

  /// One frame for each site, from the symbol tables alone.
  verdict::Stack name(std::span<const CallSite> sites);

  /// With files and lines, and a frame for each inlined call. Slower: let the thread go first.
  verdict::Stack describe(std::span<const CallSite> sites);

  bool has_mpi_library() const;

 private:
  verdict::Frame look_up(CallSite site);

  Dwfl* open_session();

  pid_t process_;
  std::string root_;
  Dwfl* session_;
  Dwfl* sleepers_session_ = nullptr;  ///< A session has only one way to read registers.
  std::map<std::uint64_t, verdict::Frame> names_;  ///< libdw searches a whole table for each.
};

}  // namespace muster::shepherd::stacks

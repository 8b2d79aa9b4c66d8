#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "verdict/frames.h"

struct Dwfl;
struct Dwfl_Module;

namespace muster::shepherd::stacks {

struct CallSite {
  std::uint64_t address = 0;  ///< Where the frame will carry on.
  bool interrupted = false;   ///< By a signal or by us, so the address does not follow a call.
};

/// Where a thread was at one instant.
struct Sighting {
  std::vector<CallSite> sites;
  verdict::Stack python;
  char state = '?';  ///< As /proc had it just before.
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

  /// Stops the thread for an instant if that does it no harm, and otherwise walks it asleep.
  Sighting sight(pid_t thread, bool with_python);

  /// Python's frames, which are none in any other program. The thread should not be running.
  verdict::Stack walk_python(pid_t thread) const;

  /// One frame for each site, from the symbol tables alone.
  verdict::Stack name(std::span<const CallSite> sites);

  /// With files and lines, and a frame for each inlined call. Slower: let the thread go first.
  verdict::Stack describe(const Sighting& sighting);

  /// Frees what describe has loaded, which is large. The names that were found stay known.
  void drop_debug_information();

  bool has_mpi_library() const { return has_mpi_library_; }
  bool is_python() const { return fatal_error_ != 0; }

  /// The threads that gloo and NCCL have started.
  const std::map<pid_t, verdict::ThreadOwner>& library_threads();

 private:
  void note_module(Dwfl_Module* module, std::string_view path);
  const verdict::Frame& name_of(CallSite site);
  verdict::Frame look_up(CallSite site);
  bool uses_nccl();

  Dwfl* open_session();

  pid_t process_;
  std::string root_;
  Dwfl* session_;
  Dwfl* sleepers_session_ = nullptr;  ///< A session has only one way to read registers.
  std::map<std::uint64_t, verdict::Frame> names_;  ///< libdw searches a whole table for each.
  bool has_mpi_library_ = false;
  bool may_have_collectives_ = false;
  std::optional<std::map<pid_t, verdict::ThreadOwner>> library_threads_;
  std::uint64_t fatal_error_ = 0;  ///< The address of Python's Py_FatalError.
  std::string python_libraries_;   ///< The start of the paths of those that came with Python.
};

}  // namespace muster::shepherd::stacks

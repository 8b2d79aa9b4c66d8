#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/ids.h"
#include "base/text.h"

namespace muster::verdict {

struct Frame {
  std::string function;  ///< Empty if there is no symbol.
  std::string file;      ///< Empty if there is no debug information.
  std::uint32_t line = 0;
  std::string module;  ///< The base name of the program or library, or a Python package's name.
  std::uint64_t offset = 0;
  bool is_python = false;
  bool is_installed = false;    ///< It belongs to Python, or to a package that is installed for it.
  bool may_await_nccl = false;  ///< It is CUDA's, in a process that has NCCL's threads.

  /// "solve at solver.c:42", or failing that "solve in libsolver.so".
  std::string text() const;
  MUSTER_FIELDS({1, function}, {2, file}, {3, line}, {4, module}, {5, offset}, {6, is_python},
                {7, is_installed}, {8, may_await_nccl})
};

/// Innermost first.
using Stack = std::vector<Frame>;

/// Where a rank waits: "in MPI_Barrier, called from solve at solver.c:42", or "idle in ...".
std::string place_of(const Stack& stack);

/// Numbered lines, without the C library's start-up frames. A long stack loses its middle,
/// but never the lines of the user's own Python.
Strings stack_lines(const Stack& stack);

struct RankSample {
  ProcessId process;
  bool is_working = true;  ///< Otherwise it used no CPU, or stayed in one call that waits.
  Stack stack;             ///< Of its main thread, or of the thread that waits for the others.
  MUSTER_FIELDS({1, process}, {2, is_working}, {3, stack})
};

/// Ranks that are at the same place in the program.
struct StackGroup {
  std::vector<ProcessId> processes;
  Stack stack;  ///< Cut off at the call that waits, inside which ranks differ at each instant.
};

/// The smallest group comes first, for that is where the odd rank is.
std::vector<StackGroup> merge_stacks(std::span<const RankSample> samples);

/// The one rank that is not doing what the others are, if there is exactly one.
std::optional<ProcessId> odd_one_out(std::span<const StackGroup> groups);

/// "rank 3", "ranks 0-2,4", "rank 0 of spawned world 2".
std::string name_ranks(std::span<const ProcessId> processes);
std::string name_rank(ProcessId process);

}  // namespace muster::verdict

#pragma once

#include "verdict/stacks.h"

/// Whose code a frame is, going by its names.
namespace muster::verdict {

/// The position of the frame by which the program entered its MPI library, if it is in there.
std::optional<std::size_t> mpi_entry(const Stack& stack);

/// The same for any call in which a rank waits for the others: one of MPI, of PyTorch's process
/// groups, of gloo or of NCCL, or one of CUDA in a process that uses NCCL.
std::optional<std::size_t> wait_entry(const Stack& stack);

/// The innermost frame that is the program's own, and not of the system, of the library that it
/// waits in, or of Python and its packages.
const Frame* program_frame(const Stack& stack);

/// Whether the frame is a line of Python that the user wrote.
bool is_own_python(const Frame& frame);

bool is_of_the_system(const Frame& frame);
bool is_of_cuda(const Frame& frame);
bool is_of_nccl(const Frame& frame);

/// Whether the frame is the interpreter's loop, which stands for some of Python's frames.
bool runs_python(const Frame& frame);

/// These go by the base name of a program or library.
bool is_python_interpreter(std::string_view module);
bool may_hold_collectives(std::string_view module);

/// Who started a thread. Those of gloo and NCCL use the CPU even while the rank only waits.
enum class ThreadOwner : std::uint8_t { kProgram, kGloo, kNccl };

/// For any thread but the main one. PyTorch's store counts with gloo.
ThreadOwner owner_of_thread(const Stack& stack);

}  // namespace muster::verdict

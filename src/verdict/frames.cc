#include "verdict/frames.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace muster::verdict {
namespace {

/// "cuda" fits cudaMalloc, and not a program's own cuda_setup.
bool has_camel_prefix(std::string_view function, std::string_view prefix) {
  return function.size() > prefix.size() && function.starts_with(prefix) &&
         std::isupper(static_cast<unsigned char>(function[prefix.size()])) != 0;
}

bool is_of_mpi(const Frame& frame) {
  // The module counts as well as the name, for a tail call leaves no frame of MPI_Barrier itself.
  // libmpich, libmpifort and libmpi_mpifh are MPI; libmpilib or a program's mpi_helper need not be.
  constexpr auto kLibraries = std::to_array<std::string_view>(
      {"libmpi.", "libmpi_", "libmpich", "libmpifort", "libmpicxx"});
  constexpr auto kFunctions = std::to_array<std::string_view>({"MPI_", "PMPI_", "pmpi_"});
  return !frame.is_python &&
         (starts_with_any(frame.module, kLibraries) || starts_with_any(frame.function, kFunctions));
}

/// c10d is the C++ side of torch.distributed.
bool is_of_collectives(const Frame& frame) {
  return frame.function.starts_with("c10d::") || frame.function.starts_with("gloo::") ||
         is_of_nccl(frame) || frame.may_await_nccl;
}

std::optional<std::size_t> outermost(std::span<const Frame> frames, bool (*test)(const Frame&)) {
  const auto found = std::find_if(frames.rbegin(), frames.rend(), test);
  if (found == frames.rend()) return std::nullopt;
  return static_cast<std::size_t>(frames.rend() - found) - 1;
}

/// Under Python, compiled code is the user's only if they have built it themselves, with -g.
bool is_own_under_python(const Frame& frame) {
  return !frame.is_installed && !frame.file.empty() && !is_of_the_system(frame);
}

/// Where the program is itself an installed package, it is whatever is not one of these.
bool is_python_above_frameworks(const Frame& frame) {
  constexpr auto kFrameworks = std::to_array<std::string_view>({"python", "torch", "mpi4py"});
  return frame.is_python && std::ranges::count(kFrameworks, frame.module) == 0;
}

}  // namespace

std::optional<std::size_t> mpi_entry(const Stack& stack) { return outermost(stack, is_of_mpi); }

std::optional<std::size_t> wait_entry(const Stack& stack) {
  if (const auto entry = mpi_entry(stack)) return entry;
  // A collective may call a hook that is written in Python, and the rank then runs its own code.
  const auto python = std::ranges::find_if(
      stack, [](const Frame& frame) { return frame.is_python || runs_python(frame); });
  return outermost({stack.begin(), python}, is_of_collectives);
}

const Frame* program_frame(const Stack& stack) {
  const auto entry = wait_entry(stack);
  const auto outside = std::span(stack).subspan(entry ? *entry + 1 : 0);
  const auto first = [&](const auto& test) -> const Frame* {
    const auto found = std::ranges::find_if(outside, test);
    return found == outside.end() ? nullptr : &*found;
  };
  const Frame* python = first(&Frame::is_python);
  if (python == nullptr) return first([](const Frame& frame) { return !is_of_the_system(frame); });
  if (const Frame* own = first(is_own_under_python)) return own;
  const Frame* packaged = first(is_python_above_frameworks);
  return packaged != nullptr ? packaged : python;
}

bool is_own_python(const Frame& frame) { return frame.is_python && !frame.is_installed; }

bool is_of_the_system(const Frame& frame) {
  constexpr auto kLibraries = std::to_array<std::string_view>(
      {"libc.", "libc-", "libm.", "libpthread", "libstdc++", "libgcc_s", "libgfortran", "libifcore",
       "ld-linux", "linux-vdso", "[vdso", "libmuster-watch"});
  return !frame.is_python &&
         (starts_with_any(frame.module, kLibraries) || frame.function == "_start");
}

// The names count as well as the modules, since both libraries may be linked statically.
bool is_of_cuda(const Frame& frame) {
  return frame.module.starts_with("libcuda.") || frame.module.starts_with("libcudart") ||
         has_camel_prefix(frame.function, "cuda");
}

bool is_of_nccl(const Frame& frame) {
  return frame.module.starts_with("libnccl") || has_camel_prefix(frame.function, "nccl");
}

bool runs_python(const Frame& frame) { return frame.function.starts_with("_PyEval_EvalFrame"); }

bool is_python_interpreter(std::string_view module) {
  return module.starts_with("python") || module.starts_with("libpython");
}

bool may_hold_collectives(std::string_view module) {
  constexpr auto kLibraries =
      std::to_array<std::string_view>({"libtorch_cpu", "libgloo", "libnccl"});
  return starts_with_any(module, kLibraries);
}

ThreadOwner owner_of_thread(const Stack& stack) {
  // PyTorch's wheels carry their own copy of the function that starts a std::thread.
  const auto root = std::find_if(stack.rbegin(), stack.rend(), [](const Frame& frame) {
    return !is_of_the_system(frame) && !contains(frame.function, "execute_native_thread_routine");
  });
  if (root == stack.rend()) return ThreadOwner::kProgram;
  if (is_of_nccl(*root) || contains(root->function, "c10d::ProcessGroupNCCL"))
    return ThreadOwner::kNccl;
  return contains(root->function, "c10d::") || contains(root->function, "gloo::")
             ? ThreadOwner::kGloo
             : ThreadOwner::kProgram;
}

}  // namespace muster::verdict

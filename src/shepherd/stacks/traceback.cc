// muster-traceback: has a rank's own Python print its threads' tracebacks, without the rank.
//
// Only the interpreter knows how its frames are laid out, and it prints them in Py_FatalError,
// which every version exports. So this program empties its address space and calls that function,
// at the address that it has in the rank. Each page that the call touches is missing, and is copied
// from the rank then. The rank is only read, so it gets no signal, and need not be able to run.
//
// It is linked with no library, at an address that programs do not use. It runs the rank's code,
// so muster-stack allows it only the system calls that are made here.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <sys/uio.h>

#include <csignal>
#include <cstddef>
#include <cstdint>

#include "shepherd/stacks/traceback_order.h"

#if defined(__x86_64__)
#include <asm/prctl.h>

extern "C" {
extern char __executable_start[], _end[];  // The linker sets these.
[[gnu::used]] alignas(16) char own_stack[512 * 1024];
void return_from_signal();
}

asm(R"(
  .text
  .globl _start
_start:
  lea own_stack + 512 * 1024(%rip), %rsp
  call print_tracebacks
return_from_signal:
  mov $15, %eax  # rt_sigreturn
  syscall
)");

namespace muster::shepherd::stacks {
namespace {

constexpr std::uint64_t kPage = 4096;
constexpr std::uint64_t kEndOfAddresses = (1ULL << 47) - kPage;

template <class T>
std::uint64_t address_of(T* object) {
  return reinterpret_cast<std::uint64_t>(object);
}

std::uint64_t call_kernel(std::uint64_t number, std::uint64_t first, std::uint64_t second = 0,
                          std::uint64_t third = 0, std::uint64_t fourth = 0) {
  // Only mmap has more arguments, and here it maps no file.
  asm volatile("mov %4, %%r10; mov $-1, %%r8; xor %%r9d, %%r9d; syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third), "r"(fourth)
               : "rcx", "r8", "r9", "r10", "r11", "memory");
  return number;
}

/// A fault that no page of the rank's can mend ends the program, as the one in abort does.
void copy_page(int, siginfo_t* fault, void*) {
  const std::uint64_t page = address_of(fault->si_addr) & ~(kPage - 1);
  if (fault->si_code != SEGV_MAPERR ||
      call_kernel(SYS_mmap, page, kPage, PROT_READ | PROT_WRITE | PROT_EXEC,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED) != page ||
      call_kernel(SYS_pread64, kRankMemoryFd, page, kPage, page) != kPage) {
    call_kernel(SYS_exit_group, 0);
  }
}

/// The kernel would fail a write from a missing page, and raise no fault. So muster-stack has each
/// write come here.
void write_from_any_page(int, siginfo_t*, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  char* text = reinterpret_cast<char*>(registers[REG_RSI]);
  const iovec whole{text, static_cast<std::size_t>(registers[REG_RDX])};
  for (std::size_t i = 0; i < whole.iov_len; ++i) asm volatile("" : : "r"(text[i]));  // Touches it.
  registers[REG_RAX] = static_cast<greg_t>(call_kernel(SYS_writev, 1, address_of(&whole), 1));
}

/// The kernel's struct sigaction, which is not the C library's.
struct SignalAction {
  void (*handler)(int, siginfo_t*, void*);
  std::uint64_t flags;
  void (*restorer)();
  std::uint64_t mask;
};

void handle(std::uint64_t signal, void (*handler)(int, siginfo_t*, void*)) {
  constexpr std::uint64_t kHasRestorer = 0x04000000;
  const SignalAction action{handler, SA_SIGINFO | kHasRestorer, return_from_signal, 0};
  call_kernel(SYS_rt_sigaction, signal, address_of(&action), 0, sizeof action.mask);
}

}  // namespace

extern "C" [[gnu::used]] void print_tracebacks() {
  static TracebackOrder order;
  if (call_kernel(SYS_pread64, 0, address_of(&order), sizeof order) == sizeof order) {
    const std::uint64_t end = (address_of(_end) + kPage - 1) & ~(kPage - 1);
    call_kernel(SYS_munmap, 0, address_of(__executable_start));
    call_kernel(SYS_munmap, end, kEndOfAddresses - end);
    handle(SIGSEGV, copy_page);
    handle(SIGSYS, write_from_any_page);
    call_kernel(SYS_arch_prctl, ARCH_SET_FS, order.thread_pointer);
    reinterpret_cast<void (*)(const char*)>(order.fatal_error)("");
  }
  call_kernel(SYS_exit_group, 0);
}

}  // namespace muster::shepherd::stacks
#endif

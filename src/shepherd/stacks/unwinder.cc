#include "shepherd/stacks/unwinder.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fmt/core.h>
#include <sys/uio.h>

#include <bit>
#include <cstdlib>
#include <memory>

#include "os/files.h"
#include "os/process_table.h"

namespace muster::shepherd::stacks {
namespace {

constexpr std::size_t kMaxFrames = 256;

template <class T>
using Malloced = std::unique_ptr<T, decltype([](T* block) { std::free(block); })>;

/// The system's separate debug files are large and compressed, and seldom hold the fault.
int find_debug_file(Dwfl_Module* module, void** data, const char* name, Dwarf_Addr base,
                    const char* file, const char* link, GElf_Word checksum, char** found) {
  const std::string_view path = name;
  if (path.starts_with("/usr/lib") || path.starts_with("/lib")) return -1;
  return dwfl_standard_find_debuginfo(module, data, name, base, file, link, checksum, found);
}

/// The process may have mounts of its own, as a job with a private /tmp has.
int find_file(Dwfl_Module* module, void** root, const char* name, Dwarf_Addr base, char** found,
              Elf** elf) {
  const std::string path = *static_cast<const std::string*>(*root) + name;
  const bool is_there = name[0] == '/' && os::exists(path);
  return dwfl_linux_proc_find_elf(module, root, is_there ? path.c_str() : name, base, found, elf);
}

constexpr Dwfl_Callbacks kCallbacks{.find_elf = find_file, .find_debuginfo = find_debug_file};

std::string readable(const char* symbol) {
  if (symbol == nullptr) return "";
  std::string plain(cut(symbol, '@').first);
  if (!plain.starts_with("_Z")) return plain;
  const Malloced<char> name(abi::__cxa_demangle(plain.c_str(), nullptr, nullptr, nullptr));
  return name ? name.get() : plain;
}

/// A return address can be the first of the next line, or of the next function.
Dwarf_Addr instruction_of(CallSite site) { return site.address - (site.interrupted ? 0 : 1); }

Dwarf_Word number_in(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value);
  return value;
}

void set_place(verdict::Frame& frame, const char* file, Dwarf_Word line) {
  frame.file = file == nullptr ? "" : base_name(file);
  frame.line = static_cast<std::uint32_t>(line);
}

/// Adds a frame for each call that was inlined at `address`, and moves `frame` out to the last.
void add_inlined(Dwfl_Module* module, Dwarf_Addr address, verdict::Frame& frame,
                 verdict::Stack& stack) {
  Dwarf_Addr bias = 0;
  Dwarf_Die* unit = dwfl_module_addrdie(module, address, &bias);
  Dwarf_Files* files = nullptr;
  Dwarf_Die* found = nullptr;
  if (unit == nullptr || dwarf_getsrcfiles(unit, &files, nullptr) != 0 ||
      dwarf_getscopes(unit, address - bias, &found) <= 0) {
    return;
  }
  // The scopes above enclose the inlined function's definition. The ones below enclose its callers.
  const Malloced<Dwarf_Die> innermost(found);
  const int count = dwarf_getscopes_die(innermost.get(), &found);
  if (count <= 0) return;
  const Malloced<Dwarf_Die> scopes(found);
  for (Dwarf_Die& scope : std::span(scopes.get(), static_cast<std::size_t>(count))) {
    if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine) continue;
    stack.emplace_back(frame).function = readable(dwarf_diename(&scope));
    set_place(frame, dwarf_filesrc(files, number_in(scope, DW_AT_call_file), nullptr, nullptr),
              number_in(scope, DW_AT_call_line));
  }
}

bool read_word(Dwfl* session, Dwarf_Addr address, Dwarf_Word* word, void*) {
  const iovec ours{word, sizeof *word};
  const iovec theirs{std::bit_cast<void*>(address), sizeof *word};
  return process_vm_readv(dwfl_pid(session), &ours, 1, &theirs, 1, 0) == sizeof *word;
}

bool read_sleepers_registers(Dwfl_Thread* thread, void*) {
#if defined(__x86_64__)
  constexpr int kStackPointer = 7;
#else
  constexpr int kStackPointer = 31;
#endif
  const auto call = os::system_call_of(dwfl_thread_tid(thread));
  if (!call) return false;
  dwfl_thread_state_register_pc(thread, call->program_counter);
  return dwfl_thread_state_registers(thread, kStackPointer, 1, &call->stack_pointer);
}

constexpr Dwfl_Thread_Callbacks kSleepersCallbacks{
    .next_thread = [](Dwfl*, void*, void**) -> pid_t { return 0; },
    .get_thread = [](Dwfl*, pid_t, void*, void**) { return true; },
    .memory_read = read_word,
    .set_initial_registers = read_sleepers_registers};

std::vector<CallSite> sites_of(Dwfl* session, pid_t thread) {
  std::vector<CallSite> sites;
  const auto on_frame = [](Dwfl_Frame* frame, void* context) -> int {
    auto& found = *static_cast<std::vector<CallSite>*>(context);
    CallSite site;
    if (!dwfl_frame_pc(frame, &site.address, &site.interrupted)) return DWARF_CB_ABORT;
    found.push_back(site);
    return found.size() < kMaxFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
  };
  dwfl_getthread_frames(session, thread, on_frame, &sites);
  return sites;
}

}  // namespace

Unwinder::Unwinder(pid_t process)
    : process_(process), root_(fmt::format("/proc/{}/root", process)), session_(open_session()) {
  dwfl_linux_proc_attach(session_, process, /*assume_ptrace_stopped=*/true);
}

Unwinder::~Unwinder() {
  dwfl_end(session_);
  dwfl_end(sleepers_session_);
}

Dwfl* Unwinder::open_session() {
  // After a failure here, each of the later calls fails too, and the stack is empty.
  Dwfl* session = dwfl_begin(&kCallbacks);
  dwfl_linux_proc_report(session, process_);
  dwfl_report_end(session, nullptr, nullptr);
  const auto give_root = [](Dwfl_Module*, void** data, const char*, Dwarf_Addr, void* root) -> int {
    *data = root;
    return DWARF_CB_OK;
  };
  dwfl_getmodules(session, give_root, &root_, 0);
  return session;
}

std::vector<CallSite> Unwinder::walk(pid_t thread) { return sites_of(session_, thread); }

std::vector<CallSite> Unwinder::walk_asleep(pid_t thread) {
  if (sleepers_session_ == nullptr) {
    sleepers_session_ = open_session();
    dwfl_attach_state(sleepers_session_, nullptr, process_, &kSleepersCallbacks, nullptr);
  }
  const std::string before = os::proc_file(thread, "syscall");
  std::vector<CallSite> sites = sites_of(sleepers_session_, thread);
  // If it has moved on meanwhile, what we read may be of two stacks.
  if (os::proc_file(thread, "syscall") != before) sites.clear();
  return sites;
}

verdict::Stack Unwinder::name(std::span<const CallSite> sites) {
  verdict::Stack stack;
  for (const CallSite site : sites) {
    const auto [known, is_new] = names_.try_emplace(instruction_of(site));
    if (is_new) known->second = look_up(site);
    stack.push_back(known->second);
  }
  return stack;
}

verdict::Frame Unwinder::look_up(CallSite site) {
  verdict::Frame frame{.offset = site.address};
  Dwfl_Module* module = dwfl_addrmodule(session_, instruction_of(site));
  if (module == nullptr) return frame;
  Dwarf_Addr start = 0;
  frame.module = base_name(
      dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr));
  frame.offset -= start;
  GElf_Off into = 0;
  GElf_Sym symbol{};
  const char* function =
      dwfl_module_addrinfo(module, instruction_of(site), &into, &symbol, nullptr, nullptr, nullptr);
  // In a stripped library, the nearest symbol is often that of some other function.
  if (into < symbol.st_size) frame.function = readable(function);
  return frame;
}

verdict::Stack Unwinder::describe(std::span<const CallSite> sites) {
  verdict::Stack stack;
  for (const CallSite& site : sites) {
    verdict::Frame frame = name({&site, 1}).front();
    Dwfl_Module* module = dwfl_addrmodule(session_, instruction_of(site));
    Dwfl_Line* line =
        module == nullptr ? nullptr : dwfl_module_getsrc(module, instruction_of(site));
    if (line != nullptr) {
      int number = 0;
      const char* file = dwfl_lineinfo(line, nullptr, &number, nullptr, nullptr, nullptr);
      set_place(frame, file, static_cast<Dwarf_Word>(number));
      add_inlined(module, instruction_of(site), frame, stack);
    }
    stack.push_back(std::move(frame));
  }
  return stack;
}

bool Unwinder::has_mpi_library() const {
  const auto on_module = [](Dwfl_Module*, void**, const char* path, Dwarf_Addr, void*) -> int {
    const verdict::Stack inside{{.module = std::string(base_name(path))}};
    return verdict::mpi_entry(inside) ? DWARF_CB_ABORT : DWARF_CB_OK;
  };
  return dwfl_getmodules(session_, on_module, nullptr, 0) > 0;
}

}  // namespace muster::shepherd::stacks

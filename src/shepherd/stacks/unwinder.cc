#include "shepherd/stacks/unwinder.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fmt/core.h>
#include <sys/uio.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <memory>
#include <utility>

#include "os/files.h"
#include "os/process_table.h"
#include "shepherd/stacks/python_frames.h"
#include "shepherd/stacks/tracee.h"
#include "verdict/python_stack.h"

namespace muster::shepherd::stacks {
namespace {

constexpr std::size_t kMaxFrames = 256;
constexpr int kMostWalks = 3;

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

/// 0 if the module does not define it.
std::uint64_t address_of_symbol(Dwfl_Module* module, std::string_view wanted) {
  const int count = dwfl_module_getsymtab(module);
  for (int i = std::max(dwfl_module_getsymtab_first_global(module), 0); i < count; ++i) {
    GElf_Sym symbol{};
    GElf_Addr address = 0;
    const char* name =
        dwfl_module_getsym_info(module, i, &symbol, &address, nullptr, nullptr, nullptr);
    if (name != nullptr && name == wanted && symbol.st_shndx != SHN_UNDEF) return address;
  }
  return 0;
}

}  // namespace

Unwinder::Unwinder(pid_t process)
    : process_(process), root_(fmt::format("/proc/{}/root", process)), session_(open_session()) {
  dwfl_linux_proc_attach(session_, process, /*assume_ptrace_stopped=*/true);
  const auto note = [](Dwfl_Module* module, void**, const char* path, Dwarf_Addr,
                       void* self) -> int {
    static_cast<Unwinder*>(self)->note_module(module, path);
    return DWARF_CB_OK;
  };
  dwfl_getmodules(session_, note, this, 0);
}

void Unwinder::note_module(Dwfl_Module* module, std::string_view path) {
  const std::string file(base_name(path));
  has_mpi_library_ = has_mpi_library_ || verdict::mpi_entry({{.module = file}});
  may_have_collectives_ = may_have_collectives_ || verdict::may_hold_collectives(file);
  if (is_python() || !verdict::is_python_interpreter(file)) return;
  fatal_error_ = address_of_symbol(module, "Py_FatalError");
  if (is_python()) python_libraries_ = std::string(folder_of(folder_of(path))) + "/lib";
}

Unwinder::~Unwinder() {
  dwfl_end(session_);
  dwfl_end(sleepers_session_);
}

void Unwinder::drop_debug_information() {
  dwfl_end(std::exchange(sleepers_session_, nullptr));
  dwfl_end(std::exchange(session_, open_session()));
  dwfl_linux_proc_attach(session_, process_, /*assume_ptrace_stopped=*/true);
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

Sighting Unwinder::sight(pid_t thread, bool with_python) {
  Sighting seen{.state = state_of(thread)};
  std::optional<Tracee> held;
  if (may_be_stopped(thread, seen.state)) held.emplace(thread);
  seen.sites = held && held->is_stopped() ? walk(thread) : walk_asleep(thread);
  if (with_python) seen.python = walk_python(thread);
  return seen;
}

verdict::Stack Unwinder::walk_python(pid_t thread) const {
  verdict::Stack frames;
  // Python prints every thread, and may trip over one that is running.
  for (int tries = 0; is_python() && frames.empty() && tries < kMostWalks; ++tries)
    frames = read_python_frames(process_, thread, fatal_error_);
  return frames;
}

const std::map<pid_t, verdict::ThreadOwner>& Unwinder::library_threads() {
  constexpr std::size_t kRootFrames = 6;
  if (library_threads_) return *library_threads_;
  library_threads_.emplace();
  for (const pid_t thread :
       may_have_collectives_ ? os::threads_of(process_) : std::vector<pid_t>{}) {
    if (thread == process_) continue;
    std::vector<CallSite> sites = walk_asleep(thread);
    for (int tries = 0; sites.empty() && tries < kMostWalks; ++tries)
      sites = sight(thread, /*with_python=*/false).sites;
    verdict::Stack root;
    for (const CallSite site : std::span(sites).last(std::min(sites.size(), kRootFrames)))
      root.push_back(name_of(site));
    if (const auto owner = verdict::owner_of_thread(root); owner != verdict::ThreadOwner::kProgram)
      library_threads_->emplace(thread, owner);
  }
  return *library_threads_;
}

bool Unwinder::uses_nccl() {
  return std::ranges::any_of(library_threads(), [](const auto& thread) {
    return thread.second == verdict::ThreadOwner::kNccl;
  });
}

verdict::Stack Unwinder::name(std::span<const CallSite> sites) {
  verdict::Stack stack;
  for (const CallSite site : sites) {
    verdict::Frame& frame = stack.emplace_back(name_of(site));
    frame.may_await_nccl = verdict::is_of_cuda(frame) && uses_nccl();
  }
  return stack;
}

const verdict::Frame& Unwinder::name_of(CallSite site) {
  const auto [known, is_new] = names_.try_emplace(instruction_of(site));
  if (is_new) known->second = look_up(site);
  return known->second;
}

verdict::Frame Unwinder::look_up(CallSite site) {
  verdict::Frame frame{.offset = site.address};
  Dwfl_Module* module = dwfl_addrmodule(session_, instruction_of(site));
  if (module == nullptr) return frame;
  Dwarf_Addr start = 0;
  const std::string_view path =
      dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr);
  frame.module = base_name(path);
  frame.is_installed = is_python() && (path.starts_with(python_libraries_) ||
                                       verdict::is_installed_for_python(path));
  frame.offset -= start;
  GElf_Off into = 0;
  GElf_Sym symbol{};
  const char* function =
      dwfl_module_addrinfo(module, instruction_of(site), &into, &symbol, nullptr, nullptr, nullptr);
  // In a stripped library, the nearest symbol is often that of some other function.
  if (into < symbol.st_size) frame.function = readable(function);
  return frame;
}

verdict::Stack Unwinder::describe(const Sighting& sighting) {
  verdict::Stack stack;
  for (const CallSite& site : sighting.sites) {
    verdict::Frame frame = name({&site, 1}).front();
    // Python's frames take the place of these, and the interpreter's debug information is large.
    if (!sighting.python.empty() && verdict::is_python_interpreter(frame.module)) {
      stack.push_back(frame);
      if (verdict::runs_python(frame)) break;
      continue;
    }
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
  return verdict::with_python_frames(stack, sighting.python);
}

}  // namespace muster::shepherd::stacks

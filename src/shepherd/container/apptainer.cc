#include "shepherd/container/apptainer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "model/container.h"
#include "model/variables.h"
#include "resource/gpus.h"
#include "shepherd/stacks/watch_note.h"

namespace muster::shepherd::container {
namespace {

constexpr std::string_view kWatchLibrary = "libmuster-watch.so";
constexpr std::string_view kWatchInside = "/.muster/libmuster-watch.so";

/// The options of `exec`, `run`, `shell` and `test` that take a value.
constexpr std::string_view kLettersWithValue = "BHoSWs";
constexpr std::string_view kOptionsWithValue =
    " add-caps app apply-cgroups arch authfile bind blkio-weight blkio-weight-device cdi-dirs "
    "containlibs cpu-shares cpus cpuset-cpus cpuset-mems cwd device dmtcp-launch dmtcp-restart dns "
    "docker-host docker-password docker-username drop-caps env env-file fusemount home hostname "
    "memory memory-reservation memory-swap mount netns-path network network-args no-env no-mount "
    "overlay pem-path pids-limit pwd runscript-timeout scratch security shell tmpdir workdir ";

/// Ranks in separate namespaces may not read each other's memory or descriptors. The libraries
/// would try, and then warn or fail.
constexpr auto kForRanksApart = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"FI_SHM_DISABLE_CMA", "1"},
    {"MPIR_CVAR_CH4_CMA_ENABLE", "0"},
    {"OMPI_MCA_btl_vader_single_copy_mechanism", "none"},
    {"OMPI_MCA_smsc", "^cma"},
    {"UCX_POSIX_USE_PROC_LINK", "n"},
    {"UCX_TLS", "^cma"},
});

/// What a command line and the runtime's own variables ask of it.
class Asked {
 public:
  explicit Asked(const Call& call) : environment_(call.environment) {
    const Strings& words = call.arguments;
    std::size_t i = 1;
    for (; i < words.size() && words[i].starts_with('-'); ++i) {
      if (words[i] == "-c" || words[i] == "--config") ++i;
    }
    if (i >= words.size() || !contains(" exec run shell test ", " " + words[i] + " ")) return;
    for (++i; i < words.size() && words[i].starts_with('-') && words[i] != "--"; ++i) {
      if (read_option(words[i])) ++i;
    }
    if (i >= words.size()) return;
    options_end = i;
    joins_instance = words[i].starts_with("instance://");
  }

  /// Whether any of these flags is on: "cleanenv e" stands for --cleanenv, -e or its variable.
  bool any(std::string_view flags) const {
    return std::ranges::any_of(words(flags), [&](std::string_view flag) {
      std::string name(flag);
      for (char& c : name) c = c == '-' ? '_' : static_cast<char>(std::toupper(c));
      const auto is_on = [&](const char* prefix) {
        const std::string value = lower_case(value_of(environment_, prefix + name));
        return value == "1" || value == "true" || value == "t";
      };
      return flags_.contains(flag) || is_on("APPTAINER_") || is_on("SINGULARITY_");
    });
  }

  std::size_t options_end = 0;  ///< 0 unless the call runs a program in a container.
  bool joins_instance = false;

 private:
  /// Says whether the next word is the option's value.
  bool read_option(std::string_view word) {
    if (word.starts_with("--")) {
      const auto [name, value] = cut(word.substr(2), '=');
      if (value != "false") flags_.emplace(name);
      return !contains(word, "=") && contains(kOptionsWithValue, fmt::format(" {} ", name));
    }
    for (std::size_t i = 1; i < word.size(); ++i) {
      if (contains(kLettersWithValue, word.substr(i, 1))) return i + 1 == word.size();
      flags_.emplace(word.substr(i, 1));
    }
    return false;
  }

  Environment environment_;
  std::set<std::string, std::less<>> flags_;
};

Strings bind_option(const std::string& from, std::string_view to) {
  const auto is_plain = [](std::string_view path) { return path.find_first_of(":,") == path.npos; };
  if (is_plain(from) && is_plain(to)) return {"--bind", fmt::format("{}:{}", from, to)};
  // This newer option takes a line of CSV.
  Strings fields{"src=" + from, fmt::format("dst={}", to)};
  for (std::string& field : fields) replace_all(field, "\"", "\"\"");
  return {"--mount", fmt::format(R"(type=bind,"{}","{}")", fields[0], fields[1])};
}

/// The runtime has a shell expand each value that it is told to pass in.
std::string unexpandable(std::string_view value) {
  std::string text(value);
  for (const std::string sign : {"\\", "$", "`"}) replace_all(text, sign, "\\" + sign);
  return text;
}

std::string passing_name(const Runtime& runtime, std::string_view name) {
  return fmt::format("{}ENV_{}", runtime.is_singularity ? "SINGULARITY" : "APPTAINER", name);
}

/// Has a variable keep its value inside, unless the user has chosen one for it there.
void pass_in(const Runtime& runtime, const std::string& name, bool is_expanded,
             Environment& environment) {
  if (!environment.contains(name) || environment.contains("SINGULARITYENV_" + name)) return;
  const std::string value = environment[name];
  environment.try_emplace(passing_name(runtime, name), is_expanded ? unexpandable(value) : value);
}

/// Removes libmuster-watch from LD_PRELOAD, and gives its path.
std::string take_watch_library(Environment& environment) {
  std::string list(value_of(environment, "LD_PRELOAD"));
  std::ranges::replace(list, ':', ' ');
  std::string library;
  Strings others;
  for (const std::string_view path : words(list))
    (base_name(path) == kWatchLibrary ? library : others.emplace_back()) = path;
  if (!library.empty()) environment["LD_PRELOAD"] = join(others, ":");
  if (others.empty()) environment.erase("LD_PRELOAD");
  return library;
}

/// Adds our library to whatever the program would have preloaded.
void preload_inside(const Runtime& runtime, bool is_clean, Environment& environment) {
  const std::string name = passing_name(runtime, "LD_PRELOAD");
  if (auto older = environment.extract("SINGULARITYENV_LD_PRELOAD"))
    environment.try_emplace(name, older.mapped());
  // The image's own list outranks the caller's. It is known only to the runtime's shell.
  const std::string_view callers = is_clean ? "" : value_of(environment, "LD_PRELOAD");
  environment.try_emplace(name, fmt::format("${{LD_PRELOAD:-{}}}", unexpandable(callers)));
  environment[name] += fmt::format(":{}", kWatchInside);
}

/// Open MPI crashes if two ranks of a host have the same process id. Apptainer's --no-pid does not
/// undo --containall, so these options spell out the rest of it.
Strings sharing_process_ids(const Asked& asked) {
  if (!asked.any("containall C compat") || asked.any("pid p")) return {};
  Strings options{"--containall=false", "--contain", "--cleanenv", "--ipc"};
  if (asked.any("compat"))
    options.insert(options.end(),
                   {"--compat=false", "--no-eval", "--no-umask", "--writable-tmpfs"});
  return options;
}

}  // namespace

Call call_for(const Runtime& runtime, const Strings& command, const std::string& directory,
              Environment environment) {
  const auto setting = [&](const char* name) { return std::string(value_of(environment, name)); };
  Call call{{"apptainer", "--quiet", setting(model::kContainerEntrypoint) == "1" ? "run" : "exec"}};
  const auto add = [&](const Strings& more) {
    call.arguments.insert(call.arguments.end(), more.begin(), more.end());
  };
  const std::string mounts = setting(model::kContainerMounts);
  const auto add_folder = [&](const std::string& folder) {
    const bool is_taken = std::ranges::any_of(split(mounts, ','), [&](std::string_view mount) {
      return cut(cut(mount, ':').second, ':').first == folder;
    });
    // The host's own folders of programs would hide the image's.
    if (!is_taken &&
        !contains(" / /bin /etc /lib /lib64 /opt /tmp /usr /var /var/tmp ", " " + folder + " "))
      add(bind_option(folder, folder));
  };
  add_folder(directory);
  if (const std::string tmpdir = setting("TMPDIR"); tmpdir.starts_with('/') && tmpdir != directory)
    add_folder(tmpdir);
  if (!mounts.empty()) add({"--bind", mounts});
  const std::string workdir = setting(model::kContainerWorkdir);
  add({"--pwd", workdir.empty() ? directory : workdir});
  if (setting(model::kContainerHome) == "0") add({"--no-home"});
  if (setting(model::kContainerWritable) == "1") add({"--writable-tmpfs"});

  const auto gpus = resource::visible_gpus(environment);
  if (runtime.has_nvidia && (!gpus || !gpus->empty())) add({"--nv"});
  if (runtime.has_amd && (!gpus || !gpus->empty())) add({"--rocm"});
  add({setting(model::kContainerImage)});
  add(command);

  // An image that sets a rank's variables itself, as some do for the GPUs, must not prevail.
  Strings kept = model::names_for_a_rank(environment);
  const std::string named = setting(model::kContainerKept);
  for (const std::string_view name : split(named, ',')) {
    if (name != "HOME") kept.emplace_back(name);  // Apptainer refuses to take that one.
  }
  model::forget_container(environment);
  call.environment = std::move(environment);
  const bool is_expanded = !Asked(call).any("no-eval compat");
  for (const std::string& name : kept) {
    if (name != "LD_PRELOAD") pass_in(runtime, name, is_expanded, call.environment);
  }
  return call;
}

std::string shared_memory_folder(const Environment& environment) {
  const std::string_view scratch = value_of(environment, "PMIX_SERVER_TMPDIR");
  return base_name(scratch).starts_with("muster.") ? fmt::format("{}/shm", scratch) : "";
}

Call wire_in(const Runtime& runtime, Call call) {
  Environment& environment = call.environment;
  const std::string library = take_watch_library(environment);
  const Asked asked(call);
  if (asked.options_end == 0) return call;
  const auto add = [&](const Strings& more) {
    const auto at = call.arguments.begin() + static_cast<std::ptrdiff_t>(asked.options_end);
    call.arguments.insert(at, more.begin(), more.end());
  };
  const bool is_clean = asked.any("cleanenv e containall C compat");
  const bool is_expanded = !asked.any("no-eval compat");
  // An instance has its mounts already, and a writable image gets no new mount points.
  if (!library.empty() && is_expanded && !asked.joins_instance && !asked.any("writable w")) {
    add(bind_option(library, kWatchInside));
    preload_inside(runtime, is_clean, environment);
  }

  Strings needed = model::names_for_a_rank(environment);
  needed.insert(needed.end(), {stacks::kWatchVariable, "ASAN_OPTIONS"});
  if (environment.contains("TORCHELASTIC_RUN_ID")) {
    needed.insert(needed.end(),
                  {"OMP_NUM_THREADS", "PYTHONUNBUFFERED", "TORCH_NCCL_ASYNC_ERROR_HANDLING"});
  }
  const bool are_apart =
      !runtime.is_privileged || asked.any("userns u fakeroot f pid p containall C compat");
  if (are_apart && !asked.any("sharens") && environment.contains("PMI_FD")) {
    for (const auto& [name, value] : kForRanksApart) {
      // It is only a default, which the image's own setting outranks.
      if (environment.emplace(name, value).second && is_clean && is_expanded &&
          !environment.contains(fmt::format("SINGULARITYENV_{}", name)))
        environment.emplace(passing_name(runtime, name), fmt::format("${{{}:-{}}}", name, value));
      needed.emplace_back(name);
    }
  }
  if (const std::string folder = shared_memory_folder(environment);
      !folder.empty() && !asked.joins_instance && asked.any("contain c containall C compat")) {
    // The runtime takes a path under /dev for a device, which must keep its name.
    add(bind_option("/proc/self/root" + folder, "/dev/shm"));
  }
  if (parse_integer<int>(value_of(environment, "MPI_LOCALNRANKS")) > 1)
    add(sharing_process_ids(asked));
  if (is_clean) {
    for (const std::string& name : needed) pass_in(runtime, name, is_expanded, environment);
  }
  return call;
}

}  // namespace muster::shepherd::container

#include "agent/checkpoint/saving.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "agent/checkpoint/core_file.h"
#include "agent/checkpoint/criu.h"
#include "agent/checkpoint/images.h"
#include "agent/checkpoint/namespaces.h"
#include "agent/checkpoint/written_files.h"
#include "os/command.h"
#include "os/files.h"
#include "os/process_table.h"
#include "os/self.h"
#include "wire/codec.h"

namespace muster::agent::checkpoint {
namespace {

constexpr const char* kImageVariable = "MUSTER_IMAGE";
constexpr const char* kFinalVariable = "MUSTER_IMAGE_IS_FINAL";

/// What Muster adds to an image.
constexpr const char* kManifestName = "/muster.manifest";
/// It is there while the job has not run since the image. Whatever has been added to the job's
/// files is then somebody else's.
constexpr const char* kStoppedName = "/muster.stopped";

std::string copy_in(const std::string& image, std::size_t temporary_folder) {
  return fmt::format("{}/muster.tmp{}", image, temporary_folder);
}

/// `to` itself stays as it is, since a private /tmp is root's.
Result<void> copy_contents(const std::string& from, const std::string& to) {
  if (os::list_directory(from).empty()) return {};
  const auto ran = os::run_command({.arguments = {"find", from, "-mindepth", "1", "-maxdepth", "1",
                                                  "-exec", "cp", "-a", "-t", to, "--", "{}", "+"},
                                    .environment = {{"PATH", kSystemPath}}},
                                   24h);
  if (!ran) return fail(ran.error());
  if (ran->status.ok()) return {};
  return fail({.cause = fmt::format("cannot copy {}: {}", from, cut(ran->errors, '\n').first)});
}

/// An image has a file for each thread, which is named for its id.
std::vector<pid_t> threads_in(const std::string& image) {
  constexpr std::string_view kPrefix = "core-";
  std::vector<pid_t> threads;
  for (const std::string& name : os::list_directory(image)) {
    if (!name.starts_with(kPrefix)) continue;
    const std::string_view number = cut(std::string_view(name).substr(kPrefix.size()), '.').first;
    if (const auto id = parse_integer<pid_t>(number)) threads.push_back(*id);
  }
  return threads;
}

Result<void> remove_groups(const std::string& image) {
  for (const pid_t thread : threads_in(image)) {
    const std::string path = fmt::format("{}/core-{}.img", image, thread);
    const auto edited = without_groups(os::read_or_empty(path));
    if (!edited) return fail({.cause = "this CRIU's images are of an unknown format"});
    if (auto written = os::write_file(path, *edited); !written) return written;
  }
  return {};
}

Result<void> record_files(const Order& order, const std::string& image) {
  std::vector<pid_t> processes = os::ProcessTable().descendants_of(kScriptPid);
  processes.push_back(kScriptPid);
  for (std::size_t i = 0; i < order.temporary_folders.size(); ++i) {
    auto copied = os::make_directories(copy_in(image, i), 0700).and_then([&] {
      return copy_contents(order.temporary_folders[i], copy_in(image, i));
    });
    if (!copied) return copied;
  }
  return flush_written_files(processes, order).and_then([&](WrittenFiles files) {
    // The copies are as they were at this moment.
    std::erase_if(files, [&](const WrittenFile& file) {
      return std::ranges::any_of(order.temporary_folders, [&](const std::string& folder) {
        return file.path.starts_with(folder + "/");
      });
    });
    return os::write_file(image + kManifestName, wire::encode(Manifest{os::now(), files}));
  });
}

Result<void> restore_processes(const Order& order, const std::string& image) {
  for (std::size_t i = 0; i < order.temporary_folders.size(); ++i) {
    if (auto copied = copy_contents(copy_in(image, i), order.temporary_folders[i]); !copied)
      return copied;
  }
  return restore(image);
}

}  // namespace

Result<void> save(const Order& order, bool is_final) {
  const Images images(order.folder);
  images.prune();  // An attempt that was cut short may have left half an image.
  auto saved = images.begin().and_then([&](const std::string& image) {
    Environment variables{{kImageVariable, image}};
    if (is_final) variables[kFinalVariable] = "1";
    return dump(kScriptPid, image, is_final, variables).and_then([&]() -> Result<void> {
      if (!is_final) return images.commit(image);
      static_cast<void>(os::write_file(image + kStoppedName, ""));
      return {};
    });
  });
  images.prune();
  return saved;
}

Result<void> complete_image(const Order& order, const Environment& hook_variables) {
  const std::string image(value_of(hook_variables, kImageVariable));
  return remove_groups(image).and_then([&] { return record_files(order, image); }).and_then([&] {
    // After a final dump CRIU kills the job, so its image must be safe first.
    return hook_variables.contains(kFinalVariable) ? Images(order.folder).commit(image)
                                                   : Result<void>();
  });
}

Result<std::string> restore_from(const Order& order, const std::string& image) {
  const auto manifest = wire::decode<Manifest>(os::read_or_empty(image + kManifestName));
  const std::vector<pid_t> threads = threads_in(image);
  if (!manifest || threads.empty()) return fail({.cause = "its image is damaged"});
  // CRIU's own processes must not take the ids that the job needs.
  if (auto skipped = skip_pids_to(std::ranges::max(threads)); !skipped)
    return fail(skipped.error());

  const std::string stopped = image + kStoppedName;
  const bool has_run_since = unlink(stopped.c_str()) != 0;
  Rewind rewind(order.tag);
  // Committing it again puts the mark's removal on disk before the job can write anything.
  const auto restored =
      (has_run_since ? rewind.cut_back(manifest->files) : Images(order.folder).commit(image))
          .and_then([&] { return restore_processes(order, image); });
  if (!restored) {
    rewind.undo();
    if (!has_run_since) static_cast<void>(os::write_file(stopped, ""));
    return fail(restored.error());
  }
  const Strings kept = rewind.commit();
  return fmt::format("of {}{}{}", format_local(manifest->taken),
                     kept.empty() ? "" : "; what had been appended since is in ", join(kept, ", "));
}

}  // namespace muster::agent::checkpoint

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/environment.h"
#include "base/error.h"
#include "base/text.h"

/// A request for a container travels in variables. So a job's launches and a farm's MPI tasks
/// inherit it, and each program of a launch can have its own.
namespace muster::model {

inline constexpr const char* kContainerImage = "MUSTER_CONTAINER";  ///< Empty for none.
inline constexpr const char* kContainerMounts = "MUSTER_CONTAINER_MOUNTS";
inline constexpr const char* kContainerWorkdir = "MUSTER_CONTAINER_WORKDIR";
/// The variables whose values outside override those of the image, with commas between.
inline constexpr const char* kContainerKept = "MUSTER_CONTAINER_ENV";
// These three are "1" or "0".
inline constexpr const char* kContainerHome = "MUSTER_CONTAINER_HOME";
inline constexpr const char* kContainerWritable = "MUSTER_CONTAINER_WRITABLE";
inline constexpr const char* kContainerEntrypoint = "MUSTER_CONTAINER_ENTRYPOINT";

/// Has muster-shepherd become the command that follows, inside the container.
inline constexpr const char* kContainerFlag = "--container";

inline std::string_view image_in(const Environment& environment) {
  return value_of(environment, kContainerImage);
}

void forget_container(Environment& environment);

/// A path, which is made absolute; a URI of Apptainer's; or "none".
Result<std::string> parse_image(std::string_view text);

/// Also takes pyxis's "REGISTRY#IMAGE:TAG" and "IMAGE:TAG".
Result<std::string> parse_pyxis_image(std::string_view text);

/// "FROM[:TO[:FLAGS]],...", with pyxis's flags. Gives the same in Apptainer's form.
Result<std::string> parse_mounts(std::string_view text);

/// Whether a command is Apptainer or Singularity, by its name.
bool is_container_runtime(std::string_view program);

Result<std::string> find_container_runtime(const Environment& environment);

/// Makes sure that this host has the image, unless Apptainer is to fetch it. It can hang on a
/// mount.
Result<void> check_image(const std::string& image);

/// The first launcher that a job's script names, such as "srun". Empty if there is none.
/// Launchers cannot work inside an image, so such a script runs outside it.
std::string launcher_in(std::string_view script);

}  // namespace muster::model

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/environment.h"
#include "base/error.h"
#include "base/instant.h"

/// Facts about this process and its host.
namespace muster::os {

Environment own_environment();
std::string host_name();
Instant now();

/// A clock that is never set, and that runs on while the host is suspended.
Duration since_boot();

/// It can be read only by setting it, so no other thread may be making files meanwhile.
std::uint32_t own_umask();

/// As the shell names it: through links, if $PWD says so. Other hosts may have only that name.
Result<std::string> working_directory();

/// The path of one of Muster's own files, which all lie beside the running program.
std::string installed_file(std::string_view name);

/// From the kernel's generator, so fit for keys.
std::string random_bytes(std::size_t count);
std::string random_hex(std::size_t digits);
std::uint64_t random_number();

/// Opens /dev/null in place of a closed stdin, stdout or stderr, so that no socket takes its
/// number, and turns SIGPIPE into an error from write.
void prepare_standard_streams();

}  // namespace muster::os

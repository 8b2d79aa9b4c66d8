#pragma once

#include <functional>
#include <string>

#include "dialect/request.h"
#include "os/users.h"
#include "protocol/calls.h"

/// From a request in any dialect to a submission that the controller understands.
namespace muster::client {

struct Script {
  std::string name;  ///< As errors give it.
  std::string path;  ///< Empty unless it came from a file.
  std::string saved;
};

/// All that a submission takes from whoever makes it. That need not be the calling process.
struct Submitter {
  os::User user;
  std::uint32_t gid = 0;  ///< The group that they are in at present.
  Environment environment;
  std::string directory;  ///< Absolute. Relative paths start here.
  std::uint32_t umask = 022;
  std::string host;
  std::string server;  ///< From `server_of`. A native request does without it.
  std::function<bool(const std::string& path)> is_directory;  ///< As they see the files.
  std::vector<os::ResourceLimit> limits;                      ///< Empty if they are not known.
};

/// `request.spec.dialect` decides the directory, the output files, the interpreter and the
/// variables. The submission has no token yet.
Result<protocol::Submit> build_submission(const Submitter& submitter, dialect::Request request,
                                          const Script& script);

/// The last part of a PBS job id.
std::string server_of(const protocol::Description& description);

}  // namespace muster::client

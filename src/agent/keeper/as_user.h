#pragma once

#include <functional>
#include <map>

#include "agent/attempt_file.h"
#include "os/users.h"

/// What is done in a forked child of the keeper. All of it may hang, and all that touches a path of
/// the user's choosing comes after it has become the user.
namespace muster::agent {

struct Refusal {
  protocol::Outcome::Kind kind{};
  std::string problem;
  MUSTER_FIELDS({1, kind}, {2, problem})
};

/// Where the attempt's part of each output file starts. Nothing for one that it shares.
using OutputStarts = std::vector<std::optional<std::uint64_t>>;

/// What the child that is to become the script tells its keeper.
struct StartReport {
  std::optional<Refusal> refusal;
  OutputStarts output_starts;
  MUSTER_FIELDS({1, refusal}, {2, output_starts})
};

template <class T>
using Permitted = tl::expected<T, Refusal>;

/// Forks a child with these descriptors, in a session of its own. It exits with what `body`
/// returns.
Result<pid_t> fork_child(const std::map<int, int>& fds, const std::function<int()>& body);

/// Enters the attempt's cgroup, takes on its limits and its user, and goes to its directory.
Permitted<os::User> enter_attempt(const Assignment& assignment, const model::Payload& payload);

/// The paths of the job's stdout and, if it has its own file, of its stderr.
Strings output_paths(const Assignment& assignment, const os::User& user);

/// The paths that the array's next element would have. Any that are among ours are shared.
Strings shared_output_paths(const Assignment& assignment, const os::User& user);

/// Opens those files as the process's stdout and stderr, making their folders, and opens its stdin.
Permitted<OutputStarts> open_output(const Assignment& assignment, const os::User& user);

/// Refuses a node that lacks the job's image, or the means to run it.
Permitted<void> check_container(const model::Payload& payload);

/// The command that runs the script. It does not rely on the folder allowing execution.
Strings script_command(const model::Payload& payload, const std::string& path);

/// Returns only on failure, with what a shell would exit with, having said why on stderr.
int execute(const Strings& arguments, Environment environment, const os::User& user);

}  // namespace muster::agent

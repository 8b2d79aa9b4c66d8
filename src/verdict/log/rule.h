#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "verdict/log/pattern.h"
#include "verdict/verdict.h"

namespace muster::verdict::log {

/// The part that a message plays in a failure.
enum class Role : std::uint8_t {
  kVerdict,  ///< Muster's own verdict.
  kNoise,    ///< Means nothing, though it may look like something: a launcher's help text.

  kEnding,   ///< The job was ended from outside. What follows is fallout.
  kFault,    ///< Names a cause, and is fatal.
  kWarning,  ///< Harmless, unless the rule that fits the failure lists its cause under `after`.
  kLink,     ///< A survivor could not reach a peer. The cause only if no peer died first.
  kSuspect,  ///< Names a cause that a job may survive. The cause if the job ends soon after.

  kStatus,   ///< Gives a signal or an exit code, which decides what role it has.
  kFallout,  ///< A consequence. It shows that the job failed, but not why.
  kCrash,    ///< A process died of its own doing.
  kAbort,    ///< A process gave up, which often only carries a fault printed just before.
  kExit,     ///< A process left with a bad status.
  kKilled,   ///< SIGKILL, whose sender is not named.

  kSuccess,    ///< Shows that the job reached its end.
  kHeading,    ///< Gives the rank or host of the message that follows.
  kDetail,     ///< Gives the rank or host of the message before.
  kComplaint,  ///< A program's own error message, whose wording does not show that.
  kLabel,      ///< Not a message: a prefix that tells who printed a line.
};

/// Whether such a message names something that went wrong, and not just how a process ended.
bool reports_cause(Role role);

/// Whether such a message names a cause that a job may well survive.
inline bool is_survivable_cause(Role role) {
  return role == Role::kWarning || role == Role::kSuspect;
}

/// Whether such a message says that a process crashed, aborted, exited badly or was killed.
bool reports_death(Role role);

/// Among rules that fit one line and are otherwise equal, the one with the lowest value takes it.
std::ptrdiff_t precedence_of(Role role);

/// One kind of message. docs/why.md describes the members, as the keys of a rule file.
struct Rule {
  std::string name;
  Role role = Role::kNoise;
  Cause cause = Cause::kUnknown;
  std::optional<Blame> blame;
  std::vector<Pattern> patterns;
  Strings examples;
  std::string says;
  std::string advice;
  std::string note;
  std::string subject;       ///< What {who} counts, where that is neither ranks nor hosts.
  std::vector<Cause> after;  ///< Warnings of these causes explain it; a detail follows only them.
  bool broad = false;        ///< Yields to narrower rules, and to a later success.
  bool anonymous = false;    ///< Whoever prints or reports it is not singled out.
  bool excuses = false;      ///< Shows that the traceback or MPI error just before is a victim's.
  bool decisive = false;     ///< For a heading: the launcher names this one as the first to fail.
  bool unordered = false;    ///< Its place in the file says nothing of when it happened.
  bool mpiexec = false;      ///< Shows that srun's tasks are a launcher's daemons, not ranks.
  bool survivable = false;   ///< For a crash: a program may print it, and go on.
  bool of_system = false;    ///< A launcher, a scheduler or MPI prints it, and not the program.
  bool from_site = false;
};

using Rules = std::vector<Rule>;

struct RuleFile {
  std::string_view name;
  std::string_view text;
};

/// The files in rules/, as embedded by the build.
std::span<const RuleFile> builtin_rule_files();

Rules builtin_rules();

/// Reads a site's rules, which take precedence, and checks each against its own examples.
Result<Rules> parse_site_rules(const RuleFile& file);

/// Whether every pattern is well formed and has an example, and every example a pattern.
Result<void> check_examples(const Rule& rule);

}  // namespace muster::verdict::log

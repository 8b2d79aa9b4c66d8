#include "verdict/log/root_cause.h"

#include <algorithm>
#include <csignal>

namespace muster::verdict::log {
namespace {

using enum Cause;
using Candidates = std::vector<const Finding*>;

constexpr std::uint64_t kSuspectReach = 60;  // Lines between a suspect and the death it explains.
constexpr std::uint64_t kParagraphLines = 12;
constexpr std::uint64_t kLastLines = 3;

/// Whether a fault of one kind commonly shows itself as another. The graph has no cycles.
bool can_lead_to(Cause upstream, Cause effect) {
  const auto is_any = [&](std::initializer_list<Cause> causes) {
    return std::ranges::count(causes, upstream) != 0;
  };
  switch (effect) {
    case kLaunchConnect:
      return is_any({kMissingLibrary, kMissingProgram, kMpiMismatch, kTooFewSlots, kResourceLimit,
                     kNodeFailure, kOutOfMemory, kDiskFull, kFilesystem});
    case kFabric:
      return is_any({kResourceLimit, kSharedMemory, kOutOfMemory, kNodeFailure, kMissingLibrary});
    case kHang:
      return is_any({kGpu, kFabric, kOutOfMemory, kNodeFailure});
    case kCancelled:
      return is_any({kTimeLimit, kPreempted, kNodeFailure, kOutOfMemory});
    case kPreempted:
      return is_any({kNodeFailure, kTimeLimit});
    case kNodeFailure:
      return upstream == kOutOfMemory;
    case kFilesystem:
      return upstream == kDiskFull;
    case kDiskFull:
    case kGpu:
      return upstream == kSharedMemory;
    case kMissingProgram:
    case kMpiMismatch:
      return upstream == kMissingLibrary;
    default:
      return false;
  }
}

template <class Test>
const Finding* first_that(const Candidates& candidates, const Test& test) {
  const auto found = std::ranges::find_if(candidates, [&](const Finding* f) { return test(*f); });
  return found == candidates.end() ? nullptr : *found;
}

/// How little a finding says, next to others of its role. A bare SIGABRT says least, because
/// libraries raise it to end a job for reasons that they have just printed.
int vagueness(const Finding& finding) {
  if (finding.role == Role::kAbort && finding.status) return 2;
  return finding.rule->broad ? 1 : 0;
}

/// The earliest of the most telling.
const Finding* first_with(const Candidates& candidates, Role role) {
  const Finding* best = nullptr;
  for (const Finding* finding : candidates) {
    if (finding->role != role) continue;
    // Between unlike faults, the earlier one is likelier to have brought on the other.
    const bool is_rival = best != nullptr && role == Role::kFault &&
                          finding->cause != best->cause && finding->cause != kOutOfMemory;
    if (best == nullptr || (!is_rival && vagueness(*finding) < vagueness(*best))) best = finding;
  }
  return best;
}

class RootCauseSearch {
 public:
  RootCauseSearch(const Findings& findings, End end)
      : findings_(findings), ending_(ending_of(findings)) {
    for (const Finding& finding : findings.all) {
      if (!finding.is_of_later_step && !finding.was_got_over() && finding.role != Role::kVerdict)
        all_.push_back(&finding);
    }
    failed_ = end == End::kFailed ||
              first_that(all_, [](const Finding& f) { return shows_failure(f.role); }) != nullptr;
  }

  const Finding* conclude() const {
    const Finding* root = deepest(those_in_play(true));
    if (ending_ != nullptr) {
      if (root == nullptr || root->cause == kUnknown) root = ending_;
    } else if (root == nullptr || (root->role != Role::kFault && root->role != Role::kCrash)) {
      // A flood of other ranks' output can lie between a death and the launcher's last word.
      root = deepest(those_in_play(false));
    }
    if (const Finding* suspect = suspect_behind(root)) root = suspect;
    return root == nullptr ? nullptr : upstream_of(*root);
  }

 private:
  bool is_recent(const Finding& finding) const {
    return finding.last_line > findings_.files[finding.file].calm_until;
  }

  /// Whether the job went on to succeed, or at least went on, after this.
  bool was_survived(const Finding& finding) const {
    if (shows_failure(finding.role)) return false;
    const bool ends_otherwise =
        finding.is_followed_by_progress && findings_.files[finding.file].ends_on_error;
    if (!is_recent(finding) && (!failed_ || ends_otherwise)) return true;
    if (finding.role == Role::kSuspect && finding.is_followed_by_progress) return true;
    if (failed_ || (finding.role == Role::kFault && !finding.rule->broad)) return false;
    return first_that(all_, [&](const Finding& f) {
             return f.role == Role::kSuccess && (f.file != finding.file || f.rule->unordered ||
                                                 f.last_line > finding.last_line);
           }) != nullptr;
  }

  bool follows_from_ending(const Finding& finding) const {
    if (ending_ == nullptr) return false;
    if (precedes(*ending_, finding)) return true;
    // An ending makes no process crash, but it does make some give up. A dying node does so
    // well before the scheduler notices.
    if (finding.role == Role::kFault || finding.role == Role::kCrash) return false;
    return ending_->cause == kNodeFailure || !precedes(finding, *ending_);
  }

  /// Some libraries answer SIGTERM with MPI_Abort.
  bool was_told_to_stop(const Finding& finding) const {
    if (finding.role != Role::kAbort || finding.ranks.empty()) return false;
    return first_that(all_, [&](const Finding& f) {
             return f.status && f.status->signal == SIGTERM && precedes(f, finding) &&
                    std::ranges::includes(f.ranks, finding.ranks);
           }) != nullptr;
  }

  Candidates those_in_play(bool only_recent) const {
    Candidates candidates = all_;
    std::erase_if(candidates, [&](const Finding* f) {
      return (only_recent && !is_recent(*f)) || f->is_victim() || was_survived(*f) ||
             follows_from_ending(*f) || was_told_to_stop(*f) ||
             (f->is_pinned && findings_.is_of_victims(*f));
    });
    return candidates;
  }

  static const Finding* deepest(const Candidates& candidates) {
    for (const Role role : {Role::kFault, Role::kCrash}) {
      if (const Finding* found = first_with(candidates, role)) return found;
    }
    const Finding* link = first_with(candidates, Role::kLink);
    const Finding* killed = first_with(candidates, Role::kKilled);
    for (const Role role : {Role::kAbort, Role::kExit}) {
      const Finding* found = first_with(candidates, role);
      // A wrapper's exit status only passes on the news of a kill.
      if (found == nullptr || (role == Role::kExit && found->rule->broad && killed != nullptr))
        continue;
      const bool came_first = link == nullptr || (precedes(*found, *link) && !found->rule->broad);
      return came_first ? found : link;
    }
    if (link != nullptr) return link;
    return killed != nullptr ? killed : first_with(candidates, Role::kFallout);
  }

  /// Whether an error that a job can survive lies so close to the job's end that it was not.
  bool was_fatal(const Finding& suspect, const Finding* death) const {
    const bool names_command = suspect.cause == kMissingProgram;
    const bool is_terse = suspect.rule->broad || names_command;
    const bool ends_log = suspect.last_line + (is_terse ? kLastLines : kParagraphLines) >
                          findings_.files[suspect.file].lines;
    if (names_command && suspect.is_followed_by_error && suspect.words.line != 0 &&
        (death == nullptr || death->cause != kMissingProgram)) {
      return false;
    }
    const LogFile& file = findings_.files[suspect.file];
    if (death == nullptr) {
      if (suspect.is_in_warning) return false;
      return ends_log ||
             (file.ends_on_error &&
              std::ranges::count(file.last_words.quotes, suspect.first_line, &Evidence::line) != 0);
    }

    const bool gave_up = death->role == Role::kAbort || death->role == Role::kExit;
    // A program that chose its own end was found. It is some other command that was not.
    if (names_command && death->cause != kMissingProgram && death->cause != kUnknown &&
        !(death->role == Role::kExit && death->rule->broad)) {
      return false;
    }
    if (suspect.file != death->file) return ends_log && death->role != Role::kCrash;
    // An error stack gives its reason last, and so does a traceback, which is longer.
    const std::uint64_t stack =
        death->cause == kAppCrash && !death->status ? kSuspectReach : kParagraphLines;
    const std::uint64_t after = gave_up && death->rule->broad ? stack : 0;
    const std::uint64_t before = gave_up ? kSuspectReach : is_terse ? kLastLines : kParagraphLines;
    return (ends_log && death->cause == kUnknown) ||
           (suspect.first_line <= death->last_line + after &&
            suspect.last_line + before >= death->first_line);
  }

  const Finding* suspect_behind(const Finding* death) const {
    if (death != nullptr && reports_cause(death->role)) return nullptr;
    Candidates suspects = all_;
    std::erase_if(suspects,
                  [&](const Finding* f) { return was_survived(*f) || !was_fatal(*f, death); });
    return first_with(suspects, Role::kSuspect);
  }

  bool explains(const Finding& upstream, const Finding& effect) const {
    if (upstream.cause == effect.cause) return false;
    const bool is_certain = upstream.role == Role::kFault || upstream.role == Role::kEnding;
    if (is_certain && can_lead_to(upstream.cause, effect.cause)) {
      return effect.role == Role::kEnding ? is_recent(upstream) : !follows_from_ending(upstream);
    }
    // Touching a page of shared memory that there is no room for raises SIGBUS.
    const bool is_bus_error = effect.status && effect.status->signal == SIGBUS;
    return is_survivable_cause(upstream.role) &&
           (std::ranges::count(effect.rule->after, upstream.cause) != 0 ||
            (is_bus_error && upstream.cause == kSharedMemory));
  }

  const Finding* upstream_of(const Finding& start) const {
    Candidates unvisited = all_;  // A site's `after` could close a cycle.
    const Finding* root = &start;
    for (;;) {
      std::erase(unvisited, root);
      Candidates reasons = unvisited;
      std::erase_if(reasons, [&](const Finding* f) { return !explains(*f, *root); });
      const Finding* next =
          first_that(reasons, [](const Finding& f) { return f.role != Role::kWarning; });
      if (next == nullptr && !reasons.empty()) next = reasons.front();
      if (next == nullptr) return root;
      root = next;
    }
  }

  const Findings& findings_;
  const Finding* ending_;
  Candidates all_;
  bool failed_ = false;
};

}  // namespace

bool precedes(const Finding& first, const Finding& second) {
  return first.file == second.file && !first.rule->unordered && !second.rule->unordered &&
         first.first_line < second.first_line;
}

const Finding* ending_of(const Findings& findings) {
  const Finding* ending = nullptr;
  for (const Finding& finding : findings.all) {
    if (finding.role != Role::kEnding) continue;
    if (!finding.rule->unordered) return &finding;
    if (ending == nullptr) ending = &finding;
  }
  return ending;
}

const Finding* root_cause(const Findings& findings, End end) {
  return RootCauseSearch(findings, end).conclude();
}

}  // namespace muster::verdict::log

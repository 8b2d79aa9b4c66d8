#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/signals.h"
#include "verdict/log/recogniser.h"
#include "verdict/log/rule.h"
#include "verdict/log/words/last_words.h"

namespace muster::verdict::log {

/// All the lines of one file that matched one rule and have the same meaning.
struct Finding {
  const Rule* rule = nullptr;
  Role role = Role::kNoise;  ///< Never kStatus: the status has been interpreted.
  Cause cause = Cause::kUnknown;
  std::optional<Blame> blame;
  std::optional<ExitStatus> status;
  std::string what;

  std::size_t file = 0;
  std::uint64_t first_line = 0;
  std::uint64_t last_line = 0;
  std::uint64_t count = 0;
  std::uint64_t excused = 0;     ///< How many of the lines turned out to be a victim's.
  std::vector<Evidence> quotes;  ///< The first line, with its heading and details.

  std::set<std::uint32_t> ranks;
  std::set<std::uint32_t> tasks;
  std::set<std::string, std::less<>> hosts;
  bool is_pinned = false;  ///< A launcher has named its one rank as the first to fail.

  // What the lines around it show.
  LastWords words;
  bool is_of_later_step = false;  ///< A step before it had already failed.
  bool is_in_warning = false;
  bool is_followed_by_progress = false;
  bool is_followed_by_error = false;      ///< The program went on to report some other error.
  std::optional<Verdict> launch_verdict;  ///< For kVerdict: all that was printed of it.

  /// Whether it is an exception that the program did not die of.
  bool was_got_over() const {
    return rule->survivable && (is_followed_by_progress || is_in_warning);
  }

  bool is_victim() const { return excused >= count; }
};

struct LogFile {
  std::string name;
  std::uint64_t lines = 0;
  bool blank = true;
  /// The last line before which the log ran on for hundreds of lines with no sign of trouble.
  std::uint64_t calm_until = 0;
  LastWords last_words;  ///< What it says before its end, if the job failed.
  bool ends_on_error = false;
  std::uint64_t final_error_line = 0;
  bool has_stack_trace = false;
  bool names_interpreter = false;  ///< In a frame, or in a report of a crash.
};

/// All that a job's logs hold, in a bounded space.
struct Findings {
  std::vector<LogFile> files;
  std::deque<Finding> all;  ///< In order of first appearance.
  std::map<std::uint32_t, std::string> host_of_rank;
  std::map<std::uint32_t, std::string> host_of_task;
  std::set<std::uint32_t> victims;  ///< The ranks that have said that a peer had gone.
  std::string step;  ///< The first Slurm step that is named in a failure, as "146557.1".

  /// Whether the finding names ranks, and all of them are victims.
  bool is_of_victims(const Finding& finding) const {
    return !finding.ranks.empty() && std::ranges::includes(victims, finding.ranks);
  }
};

/// Whether the role shows that a process, or the job, came to a bad end.
bool shows_failure(Role role);

/// Gathers rule matches into findings, joining the lines of messages that take several.
class FindingCollector {
 public:
  void begin_file(std::string name);

  /// Says whether the match is the first of a finding.
  bool add(const RuleMatch& match);

  void end_file(std::uint64_t lines, bool blank);

  Findings& findings() { return findings_; }

 private:
  struct Place {
    std::string rank;
    std::string tasks;
    std::string host;
  };

  struct Heading {
    Place place;
    std::vector<Evidence> quotes;
    std::uint64_t line = 0;
    bool decisive = false;
  };

  /// What is remembered only while a file is being read.
  struct FileState {
    std::unordered_map<const Rule*, std::vector<Finding*>> by_rule;
    std::optional<Heading> heading;
    Finding* latest = nullptr;
    std::uint64_t last_trouble = 0;
    std::string failed_step;  ///< The first Slurm step that is named in a failure.
    bool is_in_later_step = false;
    std::uint64_t verdict_line = 0;  ///< Of the latest of Muster's own.
  };

  static void fill(Place& place, const RuleMatch& match);
  Evidence quote(const RuleMatch& match) const;
  void add_heading(const RuleMatch& match);
  void add_detail(const RuleMatch& match);
  void add_finding(Finding& finding, const RuleMatch& match);
  void begin_later_step();
  Finding& finding_for(const RuleMatch& match);
  void locate(Finding& finding, const Place& place);
  void note_trouble(std::uint64_t line);

  Findings findings_;
  FileState file_state_;
  std::size_t places_kept_ = 0;
};

}  // namespace muster::verdict::log

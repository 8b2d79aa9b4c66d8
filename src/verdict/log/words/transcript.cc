#include "verdict/log/words/transcript.h"

#include <algorithm>
#include <map>
#include <set>

namespace muster::verdict::log {
namespace {

using Kind = Line::Kind;

constexpr std::size_t kLongestBox = 60;  // In lines.

void apply_rule(Line& line, const Rule* rule) {
  if (rule == nullptr || line.kind == Kind::kFrame) return;
  const Role role = rule->role;
  if (rule->of_system || role == Role::kStatus || role == Role::kFallout || role == Role::kKilled) {
    // A script's remark on an exit status may share a line with the program's reason.
    const bool is_loose = rule->broad && (!rule->of_system || reports_cause(role));
    if (!is_loose || line.substance < 4) line.kind = Kind::kSystem;
  } else if (role == Role::kNoise || role == Role::kWarning ||
             (role == Role::kSuccess && !contains(line.text, " but "))) {
    line.is_warning = true;
    line.alarm = Alarm::kNone;
    if (role == Role::kWarning) line.kind = Kind::kAside;
  } else if (!line.is_warning && (role == Role::kComplaint || role == Role::kFault ||
                                  (reports_death(role) && line.is_text()))) {
    line.kind = Kind::kText;
    line.alarm = Alarm::kError;
    // A rule for a program that gives up knows its parting line, and not its reason.
    if (role == Role::kExit && rule->broad) line.substance = 0;
    line.is_closing |= reports_death(role) && line.substance == 0 && !line.text.ends_with(':');
  } else if (role == Role::kSuspect && !line.is_warning) {
    line.alarm = std::max(line.alarm, Alarm::kFailure);
  }
}

/// Launchers explain themselves in whole paragraphs between two borders. A program boxes what it
/// wants to be seen, so a failure in a small box is an error.
void mark_boxes(Transcript& lines) {
  constexpr std::ptrdiff_t kSmallBox = 3;
  for (auto top = lines.begin(); top != lines.end(); ++top) {
    if (top->kind != Kind::kBorder) continue;
    const auto limit = top + std::min<std::ptrdiff_t>(kLongestBox, lines.end() - top);
    const auto bottom = std::ranges::find(top + 1, limit, Kind::kBorder, &Line::kind);
    // What lies between two unlike boxes is not inside either.
    if (bottom == limit || (trim(bottom->raw) != trim(top->raw) && bottom->rank == top->rank))
      continue;
    const std::span inside(top + 1, bottom);
    const auto first =
        std::ranges::find_if(inside, [](const Line& line) { return line.kind != Kind::kBlank; });
    if (first != inside.end() && first->kind == Kind::kSystem) {
      for (Line& line : inside) {
        // Another rank's error can land in the middle.
        const bool is_intruder = line.alarm == Alarm::kError && contains(line.text, "ERROR");
        if (!is_intruder) line.kind = Kind::kSystem;
      }
      top = bottom;
    } else if (std::ssize(inside) <= kSmallBox && first != inside.end() &&
               first->alarm == Alarm::kFailure) {
      first->alarm = Alarm::kError;
    }
  }
}

/// Muster indents the parts of a verdict under its first line.
void mark_verdicts(Transcript& lines) {
  bool is_inside = false;
  for (Line& line : lines) {
    is_inside = line.raw.starts_with("muster: ") || (is_inside && line.raw.starts_with("  "));
    if (is_inside) line.kind = Kind::kSystem;
    line.is_verdict = line.raw.starts_with("muster: ") && line.raw.ends_with(']');
  }
}

/// Python indents the source under each frame, and gives the exception on the first line after.
void mark_tracebacks(Transcript& lines) {
  std::map<std::optional<std::uint32_t>, std::size_t> frame_indent;  // By rank.
  for (Line& line : lines) {
    const auto open = frame_indent.find(line.rank);
    if (line.kind == Kind::kFrame && line.text.starts_with("File \"")) {
      frame_indent[line.rank] = line.indent;
    } else if (line.is_exception && line.is_closing && line.text.ends_with(')') &&
               &line != &lines.back()) {
      (&line + 1)->kind = Kind::kFrame;  // MATLAB prints the statement under the place.
    } else if (open == frame_indent.end() || line.text.empty() || line.kind == Kind::kSystem) {
      continue;
    } else if (line.indent > open->second && !line.is_exception) {
      line.kind = Kind::kFrame;
    } else if (line.kind != Kind::kFrame) {
      const std::string_view type = cut(line.text, ':').first;
      if (line.indent < open->second && !contains(type, " ") && line.is_text()) {
        line.is_exception = true;
        line.is_warning = false;
        line.alarm = Alarm::kError;
      }
      frame_indent.erase(open);
    }
  }
}

bool share_a_name(const Line& one, const Line& other) {
  constexpr std::size_t kLongName = 12;
  const std::string_view name = cut(other.text, ':').first;
  return name.size() >= kLongName && contains(one.text, name);
}

/// The lines that continue a warning raise no alarm either, and nor does a traceback that Python
/// says it has ignored.
void mark_warnings(Transcript& lines) {
  const Line* head = nullptr;
  for (Line& line : lines) {
    if (head == nullptr) {
      head = line.is_warning ? &line : nullptr;
      continue;
    }
    const Line& before = *(&line - 1);
    const bool is_ignored = (head->text.starts_with("Exception ignored") ||
                             head->text.starts_with("Error in atexit")) &&
                            !before.is_exception &&
                            (line.kind == Kind::kFrame || line.is_exception);
    const bool is_under = line.indent > head->indent && line.alarm != Alarm::kError;
    const bool continues = (line.is_text() || line.kind == Kind::kAside) &&
                           (before.text.ends_with(':') ||
                            (!line.is_exception && (is_under || share_a_name(before, line))));
    if (is_ignored || continues) {
      line.is_warning = true;
      line.is_worried |= std::exchange(line.alarm, Alarm::kNone) != Alarm::kNone;
    } else {
      head = line.is_warning ? &line : nullptr;
    }
  }
}

/// Whether a number stands by itself, and not only inside a name such as "out3.dat".
bool counts_something(const Line& line) {
  return std::ranges::any_of(words(line.shape), [](std::string_view word) {
    const std::string_view value = word.substr(word.find_last_of("=:") + 1);
    return contains(word, "0") && value.find_first_not_of("0[](),/%|s") == value.npos;
  });
}

/// R heads each stratum of an analysis of variance with "Error: NAME".
void mark_strata(Transcript& lines) {
  for (std::size_t at = 1; at < lines.size(); ++at) {
    if (contains(lines[at].text, "Df Sum Sq")) lines[at - 1].alarm = Alarm::kNone;
  }
}

void mark_progress(Transcript& lines) {
  constexpr std::size_t kRepeats = 3;
  const auto may_be_progress = [](const Line& line) {
    return line.is_text() && line.alarm < Alarm::kFailure;
  };
  // Copies from many ranks are alike even in their numbers, and so count once.
  std::map<std::string_view, std::set<std::string_view>> by_shape;
  for (const Line& line : lines) {
    if (may_be_progress(line)) by_shape[line.shape].insert(line.text);
  }
  for (Line& line : lines) {
    if (!may_be_progress(line)) continue;
    const std::string& shape = line.shape;
    const bool is_only_numbers = shape.find_first_not_of("0 ,|") == shape.npos;
    if (by_shape.at(shape).size() >= kRepeats || is_only_numbers) line.kind = Kind::kProgress;
  }
}

}  // namespace

Transcript transcribe(const std::vector<Excerpt>& excerpts, const RuleOf& rule_of) {
  Transcript lines;
  for (const Excerpt& excerpt : excerpts) {
    std::uint64_t number = excerpt.first_line;
    std::string_view text = excerpt.text;
    if (text.ends_with('\n')) text.remove_suffix(1);
    for (std::string_view raw : split(text, '\n')) {
      // Of a line that was drawn again and again, a terminal would show the last.
      while (raw.ends_with('\r')) raw.remove_suffix(1);
      raw.remove_prefix(raw.rfind('\r') + 1);
      Line& line = lines.emplace_back(read_line(number++, raw));
      if (!line.text.empty()) apply_rule(line, rule_of(raw));
    }
  }
  mark_verdicts(lines);
  mark_boxes(lines);
  mark_tracebacks(lines);
  mark_warnings(lines);
  mark_strata(lines);
  mark_progress(lines);
  return lines;
}

std::size_t position_of(const Transcript& lines, std::uint64_t number) {
  return static_cast<std::size_t>(std::ranges::lower_bound(lines, number, {}, &Line::number) -
                                  lines.begin());
}

Sequel sequel_of(std::span<const Line> lines, std::size_t position) {
  constexpr int kResumed = 2;
  constexpr int kNewWork = 6;
  if (position >= lines.size()) return Sequel::kNothing;
  std::set<std::string_view> familiar;
  for (const Line& line : lines.first(position)) {
    if (line.kind == Kind::kProgress) familiar.insert(line.shape);
  }
  int resumed = 0;
  int work = 0;
  for (const Line& line : lines.subspan(position + 1)) {
    if (line.kind != Kind::kProgress) continue;
    // A short row of bare numbers is alike in any table, and also in a dump after an error.
    const bool is_row = line.shape.find_first_not_of("0 ,|") == std::string::npos;
    if (familiar.contains(line.shape) && (!is_row || line.shape.size() > 8)) ++resumed;
    if (counts_something(line)) work += is_row || line.is_value ? 1 : 2;
  }
  return resumed >= kResumed ? Sequel::kResumed
         : work >= kNewWork  ? Sequel::kNewWork
                             : Sequel::kNothing;
}

}  // namespace muster::verdict::log

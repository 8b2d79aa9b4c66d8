#include "verdict/log/surroundings.h"

#include <algorithm>

#include "verdict/log/words/alarms.h"

namespace muster::verdict::log {
namespace {

using Kind = Line::Kind;

/// Nothing if that line was not kept.
std::optional<std::size_t> find_line(const Transcript& lines, std::uint64_t number) {
  const std::size_t position = position_of(lines, number);
  return position < lines.size() && lines[position].number == number ? std::optional(position)
                                                                     : std::nullopt;
}

LastWords words_for(const Finding& finding, const Transcript& lines, std::size_t position) {
  const bool names_cause = reports_cause(finding.role) && finding.role != Role::kEnding;
  if (names_cause && lines[position].is_text()) return words_at(lines, position);
  // A program that is killed has no chance to explain, so its last line explains nothing.
  const bool chose_its_end = finding.role == Role::kAbort || finding.role == Role::kExit ||
                             finding.role == Role::kVerdict || lines[position].is_text();
  if (chose_its_end) return last_words(lines, position);
  const auto error = final_error(lines, position);
  return error ? last_words(lines, *error) : LastWords{};
}

std::optional<Verdict> whole_verdict(const Transcript& lines, std::size_t position) {
  std::string text(lines[position].raw);
  while (++position < lines.size() && lines[position].raw.starts_with("  "))
    text.append("\n").append(lines[position].raw);
  return parse_rendered(text);
}

/// MPICH gives its reason on the last line of an error stack. Null if the line heads none.
const Line* foot_of_error_stack(const Transcript& lines, std::size_t position) {
  if (!contains(lines[position].text, "error stack:")) return nullptr;
  const Line* foot = nullptr;
  for (const Line& line : std::span(lines).subspan(position + 1)) {
    const std::string_view call = cut(line.shape, ':').first;
    if (contains(call, " ") || !contains(call, "(0)")) break;
    foot = &line;
  }
  return foot;
}

bool is_other_error(const Line& line, const Finding& finding) {
  return line.is_text() && line.alarm == Alarm::kError &&
         std::ranges::count(finding.words.quotes, line.number, &Evidence::line) == 0;
}

/// Whether a launcher has reported the end of a process that failed by itself.
bool ends_step(const Finding& finding) {
  return finding.rule->of_system && !finding.rule->unordered && !finding.rule->broad &&
         (finding.role == Role::kCrash || finding.role == Role::kAbort ||
          finding.role == Role::kExit);
}

/// Whether such a thing can go wrong only while a program starts.
bool is_of_start(const Finding& finding) {
  return finding.cause == Cause::kMpiMismatch || finding.cause == Cause::kMissingLibrary ||
         finding.cause == Cause::kMissingProgram || finding.cause == Cause::kTooFewSlots ||
         finding.cause == Cause::kLaunchConnect ||
         (finding.role == Role::kAbort && finding.cause == Cause::kUnknown);
}

/// Finds the later steps that no label sets apart: those that follow new work, and those that
/// could not start though an earlier program had been running.
void mark_later_steps(std::span<Finding* const> findings, const Transcript& lines) {
  const auto end = std::ranges::find_if(findings, [](const Finding* f) { return ends_step(*f); });
  if (end == findings.end()) return;
  const Finding& death = **end;
  const bool had_run = death.cause == Cause::kAppAbort || death.role == Role::kCrash;
  const std::size_t from = position_of(lines, death.first_line);
  bool is_later = false;
  for (Finding* finding : std::span(end + 1, findings.end())) {
    const std::span before(lines.data(), position_of(lines, finding->first_line));
    is_later = is_later || (had_run && is_of_start(*finding)) ||
               (!finding->rule->of_system && shows_progress_after(before, from));
    // Libraries complain as they are shut down under a program that has given its reason.
    const bool is_aftermath = finding->rule->broad && reports_cause(finding->role) &&
                              death.words.alarm == Alarm::kError &&
                              death.words.line < death.first_line;
    finding->is_of_later_step |= is_later || is_aftermath;
  }
}

void note_traces(LogFile& file, const Transcript& lines) {
  for (const Line& line : lines) {
    file.has_stack_trace |= line.kind == Kind::kFrame;
    const bool is_clue = line.kind == Kind::kFrame || line.kind == Kind::kAside ||
                         line.kind == Kind::kSystem || line.alarm == Alarm::kError;
    if (is_clue && !file.names_interpreter) file.names_interpreter = names_interpreter(line.raw);
  }
}

}  // namespace

void read_surroundings(Findings& findings, const Transcript& lines) {
  std::vector<Finding*> own;
  for (Finding& finding : findings.all) {
    if (finding.file + 1 == findings.files.size()) own.push_back(&finding);
  }
  for (Finding* finding : own) {
    if (finding->role == Role::kSuccess) continue;
    if (const auto first = find_line(lines, finding->first_line)) {
      if (const Line* reason = foot_of_error_stack(lines, *first))
        finding->quotes.push_back(
            {as_quote(reason->raw), findings.files.back().name, reason->number});
      finding->words = words_for(*finding, lines, *first);
      if (auto whole = finding->launch_verdict ? whole_verdict(lines, *first) : std::nullopt)
        finding->launch_verdict = std::move(whole);
    }
    if (const auto last = find_line(lines, finding->last_line)) {
      finding->is_in_warning = lines[*last].is_warning;
      finding->is_followed_by_progress = shows_progress_after(lines, *last);
      finding->is_followed_by_error =
          std::ranges::any_of(std::span(lines).subspan(*last + 1),
                              [&](const Line& line) { return is_other_error(line, *finding); });
    }
  }
  mark_later_steps(own, lines);

  LogFile& file = findings.files.back();
  const auto error = final_error(lines, lines.size());
  file.ends_on_error = error.has_value();
  if (error) file.final_error_line = lines[*error].number;
  file.last_words = last_words(lines, error.value_or(lines.size()));
  note_traces(file, lines);
}

}  // namespace muster::verdict::log

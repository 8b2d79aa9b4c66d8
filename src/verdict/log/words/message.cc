#include "verdict/log/words/message.h"

#include <algorithm>
#include <cctype>

namespace muster::verdict::log {
namespace {

using Kind = Line::Kind;

constexpr std::size_t kMostLines = 8;
constexpr int kFullMessage = 12;           // With so much substance, it takes no further sentence.
constexpr int kBareMessage = 3;            // Nor with so much, if nothing ties the sentence to it.
constexpr std::size_t kHeadingReach = 14;  // In lines that are not copies or frames.
constexpr std::size_t kClosingReach = 12;  // In lines of text.
constexpr std::size_t kWrappedWidth = 50;  // A shorter line has not been wrapped.

/// Whether two lines can be parts of one message, as far as their labels show.
bool has_same_speaker(const Line& one, const Line& other) {
  return !one.rank || !other.rank || one.rank == other.rank;
}

bool says_something(const Line& line) {
  if (line.is_value && !contains(line.text, "error")) return false;
  const bool has_value = (line.is_exception || line.is_lead_in) && contains(line.text, ": ") &&
                         !line.text.ends_with(':');
  return line.substance >= 2 || has_value ||
         (line.substance == 1 && (line.alarm != Alarm::kError || contains(line.text, "failed")));
}

bool is_heading(const Line& line) {
  return !says_something(line) || line.text.ends_with(':') ||
         line.text.starts_with("The following error");
}

/// Whether `line` goes on with the sentence of the line before: it starts in lower case, and not
/// with a tag such as "solver:", and the line before was full or is indented or boxed like it.
bool continues_sentence(const Line& before, const Line& line) {
  const bool is_set_off = line.indent > 1 || !trim(line.raw).ends_with(line.text.back());
  return std::islower(static_cast<unsigned char>(line.text[0])) != 0 &&
         !cut(line.text, ' ').first.ends_with(':') && !before.text.ends_with('.') &&
         (is_set_off || before.text.size() >= kWrappedWidth);
}

/// The tag that two lines both start with, such as "SOLVER ERROR: ".
std::size_t shared_tag(std::string_view one, std::string_view other) {
  const std::size_t end = one.find(": ");
  return end != one.npos && other.starts_with(one.substr(0, end + 2)) ? end + 2 : 0;
}

class Builder {
 public:
  explicit Builder(const Transcript& lines) : lines_(lines) {}

  bool is_copy(std::size_t position) const {
    return std::ranges::any_of(message_.lines, [&](std::size_t known) {
      return lines_[known].shape == lines_[position].shape;
    });
  }

  void add(std::size_t position) {
    const Line& line = lines_[position];
    std::string_view text = line.text;
    if (!message_.lines.empty())
      text.remove_prefix(shared_tag(lines_[message_.lines.back()].text, text));
    // A heading that says only "error" is left out, once it has something under it.
    if (!has_said_anything_) message_.text.clear();
    has_said_anything_ |= line.substance != 0 || says_something(line) || line.is_exception;
    if (!message_.text.empty()) {
      const bool runs_on = contains(".,:;!?", message_.text.substr(message_.text.size() - 1)) ||
                           continues_sentence(lines_[message_.lines.back()], line);
      message_.text += runs_on ? " " : "; ";
    }
    message_.text += text;
    message_.lines.push_back(position);
    message_.alarm = std::max(message_.alarm, line.alarm);
    message_.substance += std::max(line.substance, says_something(line) ? 1 : 0);
  }

  /// Adds the rest of the paragraph that the latest line is in.
  void add_paragraph() {
    const Line& first = lines_[message_.lines.back()];
    const bool is_under_heading = message_.lines.size() > 1;
    for (std::size_t at = message_.lines.back() + 1;
         at < lines_.size() && message_.lines.size() < kMostLines; ++at) {
      const Line& line = lines_[at];
      const bool is_underline =
          line.kind == Kind::kBlank && !trim(line.raw).empty() && contains(line.raw, "---");
      // A blank line does not end a message whose parts are indented under its start.
      const bool is_gap = line.kind == Kind::kBlank && indented_text_follows(at, first.indent);
      if (!has_same_speaker(first, line) || (line.is_text() && is_copy(at)) || is_underline ||
          is_gap)
        continue;
      if (!line.is_text() || line.is_warning || (line.is_lead_in && is_heading(line))) return;
      const bool is_tagged_alike = shared_tag(first.text, line.text) != 0;
      if (line.alarm == Alarm::kError && !is_tagged_alike) return;
      if (line.is_closing && !says_something(line)) return;
      const bool is_related = is_tagged_alike || line.indent > first.indent || line.is_value ||
                              line.alarm != Alarm::kNone || line.is_advice || is_under_heading;
      const int enough = is_related ? kFullMessage : kBareMessage;
      if (message_.substance >= enough && !continues_sentence(lines_[message_.lines.back()], line))
        return;
      add(at);
    }
  }

  /// Adds what the latest line heads. False if that is nothing.
  bool add_body() {
    const Line& heading = lines_[message_.lines.back()];
    std::size_t passed = 0;
    for (std::size_t at = message_.lines.back() + 1; at < lines_.size() && passed < kHeadingReach;
         ++at) {
      const Line& line = lines_[at];
      if (!has_same_speaker(heading, line) || line.kind == Kind::kFrame || is_copy(at)) continue;
      ++passed;
      // Each rank's copy may have numbers of its own, and so look like progress.
      const bool is_body =
          line.is_text() || (line.kind == Kind::kProgress && passed <= 2 && line.substance >= 3);
      if (!is_body && line.kind == Kind::kProgress) return false;
      if (!is_body || (line.is_lead_in && is_heading(line)) ||
          (is_heading(line) && line.substance == 0 && line.alarm == Alarm::kError))
        continue;
      if (line.is_closing && !says_something(line)) break;
      add(at);
      // Whatever a heading announces is worth having, even a bare formula.
      if (line.alarm == Alarm::kNone && !line.is_lead_in)
        message_.substance = std::max(message_.substance, 1);
      if (is_heading(line) && message_.lines.size() < kMostLines) continue;
      add_paragraph();
      return true;
    }
    return message_.lines.size() > 1;
  }

  Message take() { return std::move(message_); }

 private:
  bool indented_text_follows(std::size_t at, std::size_t indent) const {
    const auto next = std::find_if(lines_.begin() + static_cast<std::ptrdiff_t>(at), lines_.end(),
                                   [](const Line& line) { return line.kind != Kind::kBlank; });
    const std::size_t latest = lines_[message_.lines.back()].indent;
    return next != lines_.end() && next->is_text() && latest > indent && next->indent >= latest;
  }

  const Transcript& lines_;
  Message message_;
  bool has_said_anything_ = false;
};

/// Where the sentence that holds the line starts.
std::size_t sentence_start(const Transcript& lines, std::size_t position) {
  for (int steps = 0; steps < 3 && position > 0; ++steps, --position) {
    const Line& line = lines[position];
    const Line& before = lines[position - 1];
    if (!before.is_text() || !has_same_speaker(before, line) || before.text == line.text ||
        before.is_warning != line.is_warning) {
      break;
    }
    const bool is_wrapped = before.text.size() >= kWrappedWidth && continues_sentence(before, line);
    if (!is_wrapped && !before.text.ends_with(':') && !before.text.ends_with(',')) break;
  }
  return position;
}

/// For an exception that has no message, the line of source that the traceback ends on.
std::optional<std::size_t> raising_statement(const Transcript& lines, std::size_t position) {
  if (!lines[position].is_exception || contains(lines[position].text, " ")) return std::nullopt;
  while (position > 0 && lines[position - 1].text.empty()) --position;
  const bool is_source = position > 0 && lines[position - 1].kind == Kind::kFrame &&
                         !lines[position - 1].text.starts_with("File ");
  return is_source ? std::optional(position - 1) : std::nullopt;
}

bool opens_box(const Transcript& lines, std::size_t position) {
  const auto is_filled = [](const Line& line) { return line.kind != Kind::kBlank; };
  const auto above =
      std::find_if(lines.rend() - static_cast<std::ptrdiff_t>(position), lines.rend(), is_filled);
  // A line inside a box starts with the box's side.
  return above != lines.rend() && above->kind == Kind::kBorder &&
         trim(lines[position].raw).front() == trim(above->raw).front();
}

Message paragraph_from(const Transcript& lines, std::size_t position) {
  Builder builder(lines);
  const std::size_t start =
      lines[position].alarm == Alarm::kError ? position : sentence_start(lines, position);
  for (std::size_t at = start; at <= position; ++at) builder.add(at);
  builder.add_paragraph();
  return builder.take();
}

}  // namespace

Message message_before(const Transcript& lines, std::size_t position) {
  constexpr std::size_t kCalmGap = 3;  // Lines with no hint of trouble, within one explanation.
  std::optional<std::size_t> best;
  std::size_t passed = 0;
  std::size_t calm = 0;
  for (std::size_t at = position; at-- > 0 && passed < kClosingReach;) {
    const Line& line = lines[at];
    if (line.is_verdict) break;
    if (position < lines.size() && !has_same_speaker(lines[position], line)) continue;
    if (line.kind == Kind::kProgress && (best || ++passed > 2)) break;
    if (!line.is_text() || !says_something(line)) continue;
    ++passed;
    if (best && lines[*best].is_advice && at + 2 >= *best) best.reset();
    // An explanation starts with what is wrong, and goes on to advice.
    const bool is_earlier_part =
        best && line.alarm != Alarm::kNone && line.alarm >= lines[*best].alarm && calm <= kCalmGap;
    if (!best || is_earlier_part || line.alarm > std::max(lines[*best].alarm, Alarm::kHint))
      best = at;
    calm = best == at && line.alarm != Alarm::kNone ? 0 : calm + 1;
  }
  return best ? paragraph_from(lines, *best) : Message{};
}

Message message_at(const Transcript& lines, std::size_t position) {
  const Line& line = lines[position];
  if (!is_heading(line)) return paragraph_from(lines, position);
  if (const auto statement = raising_statement(lines, position)) {
    Builder builder(lines);
    builder.add(position);
    Message message = builder.take();
    message.text += " from " + lines[*statement].text;
    message.lines.insert(message.lines.begin(), *statement);
    message.substance = std::max(message.substance, 1);
    return message;
  }

  Message before = says_something(line) ? Message{} : message_before(lines, position);
  // At the top of a box, even "ABORT" is a heading.
  const bool looks_back =
      line.is_closing && !line.text.ends_with(':') && !opens_box(lines, position);
  if (looks_back && before.alarm >= Alarm::kHint) return before;
  Builder builder(lines);
  builder.add(position);
  const bool has_body = builder.add_body();
  Message after = builder.take();
  const auto is_alarming = [&](std::size_t at) {
    return at != position && lines[at].alarm >= Alarm::kFailure;
  };
  if (has_body && (!looks_back || std::ranges::any_of(after.lines, is_alarming))) return after;
  if (before.alarm != Alarm::kNone ||
      (!before.lines.empty() && line.substance == 0 && line.is_closing))
    return before;
  Builder alone(lines);
  alone.add(position);
  return alone.take();
}

}  // namespace muster::verdict::log

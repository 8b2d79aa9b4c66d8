#include "verdict/log/words/last_words.h"

#include <algorithm>
#include <limits>
#include <set>

#include "verdict/log/words/alarms.h"
#include "verdict/log/words/origin.h"

namespace muster::verdict::log {
namespace {

using Kind = Line::Kind;

constexpr std::size_t kMaxWordsBytes = 320;
constexpr std::size_t kMostQuoted = 12;
constexpr int kEnoughSubstance = 6;  // A message with less is followed by the next.

/// Whether the exception at `position` was caught, and another raised in its place.
bool was_replaced(const Transcript& lines, std::size_t position) {
  for (const Line& line : std::span(lines).subspan(position + 1)) {
    if (line.kind == Kind::kFrame) break;
    if (line.text.starts_with("During handling of the above") ||
        line.text.starts_with("The above exception was the direct")) {
      return true;
    }
  }
  return false;
}

bool is_relay(const Transcript& lines, const Message& message) {
  return std::ranges::any_of(message.lines, [&](std::size_t at) { return lines[at].is_relay; });
}

/// Whether it says little more than that something failed.
bool is_terse(const Message& message) {
  return message.substance < kEnoughSubstance / 2 &&
         message.text.find_first_of("\"'/") == std::string::npos;
}

class Messages {
 public:
  explicit Messages(const Transcript& lines) : lines_(lines) {}

  /// Leaves out what is already held, from this rank or another.
  void add_at(std::size_t position) {
    constexpr std::size_t kMost = 12;
    if (all_.size() >= kMost || shapes_.contains(lines_[position].shape)) return;
    add(message_at(lines_, position));
    shapes_.insert(lines_[position].shape);
  }

  void add(Message message) {
    const auto is_held = [&](std::size_t at) {
      return lines_[at].substance != 0 && shapes_.contains(lines_[at].shape);
    };
    if (message.lines.empty() || std::ranges::any_of(message.lines, is_held)) return;
    for (const std::size_t at : message.lines) shapes_.insert(lines_[at].shape);
    all_.push_back(std::move(message));
  }

  /// The most telling first.
  std::vector<Message> take() {
    const auto merit = [&](const Message& message) {
      if (message.substance == 0) return 0;
      const Line& first = lines_[message.lines.front()];
      const bool is_addition =
          first.text.starts_with("Caused by") || first.text.starts_with("In addition");
      const bool is_announced =
          first.is_lead_in && first.substance == 0 && !contains(first.text, ": ");
      if ((is_announced || first.text.starts_with("what():")) && !is_addition) return 4;
      if (is_relay(lines_, message)) return 2;
      if (first.is_exception && was_replaced(lines_, message.lines.front())) return 2;
      return message.alarm >= Alarm::kHint || first.is_lead_in ||
                     lines_[message.lines.back()].is_worried
                 ? 3
                 : 1;
    };
    std::ranges::stable_sort(all_, std::greater(), merit);
    return std::move(all_);
  }

 private:
  const Transcript& lines_;
  std::vector<Message> all_;
  std::set<std::string_view> shapes_;
};

std::vector<Message> messages_in(const Transcript& lines, const Positions& run) {
  Messages messages(lines);
  for (const std::size_t position : run) {
    messages.add_at(position);
    int reach = kErrorReach / 2;
    for (std::size_t at = position + 1; at < lines.size() && reach >= 0; ++at) {
      if (raises(lines[at], Alarm::kError)) break;
      if (lines[at].is_lead_in) messages.add_at(at);
      reach -= weight_of(lines[at]);
    }
  }
  // The explanation may not call itself an error, and timings may be printed after it.
  const Message first = message_at(lines, run.front());
  if (!is_relay(lines, first) && (!is_terse(first) || lines[first.lines.back()].is_exception))
    return messages.take();
  const auto earlier = nearest(lines, run.front(), 0, Alarm::kFailure, kErrorReach * 4);
  if (earlier && sequel_of(lines, *earlier) != Sequel::kResumed)
    messages.add_at(run_of(Alarm::kFailure, lines, *earlier).front());
  if (!earlier && is_relay(lines, first)) messages.add(message_before(lines, run.front()));
  if (is_relay(lines, first) && contains(lower_case(first.text), "warning")) {
    const auto warning = std::ranges::find_if(
        lines, [](const Line& line) { return line.is_worried && line.substance >= 2; });
    if (warning != lines.end())
      messages.add(message_at(lines, static_cast<std::size_t>(warning - lines.begin())));
  }
  return messages.take();
}

/// The lines of the messages, and then as many of the lines around the first as there is room for.
Positions lines_to_quote(const Transcript& lines, const std::vector<Message>& messages,
                         const Positions& errors) {
  std::set<std::size_t> chosen;
  std::set<std::string_view> shapes;
  const auto choose = [&](std::size_t at) {
    if (chosen.size() < kMostQuoted && shapes.insert(lines[at].shape).second) chosen.insert(at);
  };
  for (const std::size_t at : messages.front().lines) choose(at);
  for (std::size_t depth = 0; depth < 3; ++depth) {
    for (const Message& message : messages) {
      if (depth < message.lines.size() && message.substance != 0) choose(message.lines[depth]);
    }
  }
  for (const std::size_t at : errors) choose(at);
  const std::size_t first = *chosen.begin();
  const std::size_t last = std::min(*chosen.rbegin() + kMostQuoted, lines.size());
  for (std::size_t at = first - std::min(first, kMostQuoted); at < last; ++at) {
    const bool is_troubled = raises(lines[at], Alarm::kFailure) || lines[at].is_worried;
    if (is_troubled && lines[at].substance >= 2) choose(at);
  }
  // The rest of the block may hold the reason, however calmly it is worded.
  for (std::size_t at = first;
       at < last && lines[at].kind != Kind::kProgress && lines[at].kind != Kind::kSystem; ++at) {
    if (lines[at].is_text() && lines[at].substance >= 4 && !lines[at].is_advice) choose(at);
  }
  // The line before may say what the program was doing, or where in its source it was.
  if (first > 0 &&
      (lines[first - 1].kind == Kind::kAside || raises(lines[first - 1], Alarm::kHint)))
    choose(first - 1);
  return {chosen.begin(), chosen.end()};
}

LastWords put_together(const Transcript& lines, const std::vector<Message>& messages,
                       const Positions& errors = {}) {
  if (messages.empty() || messages.front().lines.empty()) return {};
  const Message& first = messages.front();
  const std::size_t start = first.lines.front();
  LastWords words{.text = first.text,
                  .alarm = first.substance == 0 ? Alarm::kNone : first.alarm,
                  .line = lines[start].number,
                  .rank = only_speaker(lines, lines[start]),
                  .raised_at = place_of_error(lines, start)};
  for (const std::size_t at : lines_to_quote(lines, messages, errors))
    words.quotes.push_back({.text = as_quote(lines[at].raw), .line = lines[at].number});
  if (const auto rank = rank_in_heading(lines, start)) {
    words.rank = rank;
    words.is_mpi_abort = true;
  }
  int substance = first.substance;
  for (const Message& next : std::span(messages).subspan(1)) {
    const bool is_announced = lines[next.lines.front()].is_lead_in;
    const bool is_wanted = substance < kEnoughSubstance || is_announced ||
                           (is_relay(lines, next) && &next == &messages[1]);
    if (next.substance < 2 || !is_wanted) continue;
    words.text += (words.text.ends_with('.') ? " " : "; ") + next.text;
    words.alarm = std::max(words.alarm, next.alarm);
    substance += next.substance;
  }
  words.is_terse =
      is_terse({.text = words.text, .substance = substance}) && !lines[start].is_exception;
  if (start > 0 && lines[start - 1].is_worried) words.text += "; after " + lines[start - 1].text;
  if (words.text.size() > kMaxWordsBytes) {
    const std::string_view kept = cut_to(words.text, kMaxWordsBytes);
    const std::size_t blank = kept.rfind(' ');
    words.text =
        std::string(kept.substr(0, blank > kMaxWordsBytes / 2 ? blank : kept.npos)) + " ...";
  }
  return words;
}

/// Whether the program got on with its work after the error, and then had something else to say.
bool was_superseded(std::span<const Line> lines, std::size_t error) {
  const auto last = std::find_if(lines.rbegin(), lines.rend(), [](const Line& line) {
    return weight_of(line) != 0 || raises(line, Alarm::kFailure);
  });
  return shows_progress_after(lines, error) && last->is_text();
}

/// The error that explains a failure whose first sign is just before `end`.
std::optional<std::size_t> telling_error(const Transcript& lines, std::size_t end) {
  if (const auto near = nearest(lines, end, 0, Alarm::kError, kRunGap)) return near;
  // Standard output is often written only after the launcher has reported the end.
  if (const auto after = nearest(lines, end, lines.size(), Alarm::kError, kErrorReach))
    return after;
  const std::span before(lines.data(), end);
  if (const auto far = nearest(lines, end, 0, Alarm::kError, kErrorReach))
    return was_superseded(before, *far) && !lines[*far].gives_up ? std::nullopt : far;
  // Pages of results or timings may follow the decision to stop.
  const auto any = nearest(lines, end, 0, Alarm::kError, std::numeric_limits<int>::max());
  if (!any) return nearest(lines, lines.size(), end, Alarm::kError, kErrorReach);
  const Sequel sequel = sequel_of(before, *any);
  return sequel == Sequel::kNothing || (sequel == Sequel::kNewWork && lines[*any].gives_up)
             ? any
             : std::nullopt;
}

}  // namespace

LastWords last_words(const Transcript& lines, std::size_t sign) {
  const bool is_own_line = sign < lines.size() && !lines[sign].is_verdict;
  const std::size_t end = is_own_line ? sign + 1 : sign;
  const auto error = telling_error(lines, end);
  const auto failure = nearest(lines, end, 0, Alarm::kFailure, kFailureReach);
  if (!error) {
    Messages messages(lines);
    const Positions run = failure ? run_of(Alarm::kFailure, lines, *failure) : Positions{};
    for (const std::size_t position : run) messages.add_at(position);
    messages.add(message_before(lines, sign));
    return put_together(lines, messages.take(), run);
  }
  const Positions run = run_of(Alarm::kError, lines, *error);
  LastWords words = put_together(lines, messages_in(lines, run), run);
  words.is_exception = std::ranges::any_of(run, [&](auto at) { return lines[at].is_exception; });
  words.is_mpi_abort |= shows_mpi_abort(lines, run);
  if (words.text.empty()) return words;
  const bool is_under_heading =
      words.alarm != Alarm::kNone || lines[position_of(lines, words.line)].is_lead_in;
  if (words.line > lines[run.front()].number && is_under_heading) words.alarm = Alarm::kError;
  // What a closing line closes is the reason, however mildly it is worded.
  words.alarm = std::max(words.alarm, Alarm::kHint);
  return words;
}

std::string as_quote(std::string_view line) {
  constexpr std::size_t kHalf = 200;
  line = trim(line);
  if (line.size() <= 2 * kHalf) return std::string(line);
  return std::string(cut_to(line, kHalf)) + " ... " +
         std::string(line.substr(cut_to(line, line.size() - kHalf).size()));
}

LastWords words_at(const Transcript& lines, std::size_t position) {
  return put_together(lines, {message_at(lines, position)});
}

}  // namespace muster::verdict::log

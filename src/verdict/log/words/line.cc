#include "verdict/log/words/line.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"
#include "verdict/log/words/vocabulary.h"

namespace muster::verdict::log {
namespace {

constexpr std::size_t kMaxReadBytes = 1000;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_alpha(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; }

bool holds(std::string_view text, const RE2& expression) {
  return RE2::PartialMatch({text.data(), text.size()}, expression);
}

/// Removes rank labels and time stamps, which come in either order, and gives the rank.
std::optional<std::uint32_t> take_labels(std::string_view& text) {
  const Vocabulary& known = vocabulary();
  std::optional<std::uint32_t> rank;
  for (int round = 0; round < 3; ++round) {
    std::array<re2::StringPiece, 8> groups;
    const auto starts_with = [&](const RE2& expression) {
      return expression.Match({text.data(), text.size()}, 0, text.size(), RE2::ANCHOR_START,
                              groups.data(), expression.NumberOfCapturingGroups() + 1);
    };
    if (!starts_with(known.stamp) && !starts_with(known.rank_label)) break;
    text.remove_prefix(groups[0].size());
    for (const re2::StringPiece& group : std::span(groups).subspan(1)) {
      if (!rank) rank = parse_integer<std::uint32_t>({group.data(), group.size()});
    }
  }
  return rank;
}

/// Whether a word is a piece of a box or of a drawing, such as "|", "***" or "O/|".
bool is_decoration(std::string_view word) {
  if (word.starts_with("\xE2\x94") || word.starts_with("\xE2\x95")) return true;
  if (word.find_first_of("|\\/*#%!=<>~^+@_-") == word.npos ||
      word.find_first_of("'\"`0123456789") != word.npos) {
    return false;
  }
  const auto letters = std::ranges::count_if(word, is_alpha);
  return letters == 0 || (letters == 1 && word.find_first_of("|\\") != word.npos);
}

/// Whether a word is a stroke of a large letter, such as "EEEEE".
bool is_stroke(std::string_view word) {
  return is_alpha(word[0]) && word.find_first_not_of(word[0]) == word.npos;
}

std::string without_box(std::string_view text) {
  std::vector<std::string_view> parts = words(text);
  if (std::ranges::all_of(parts, [](auto word) { return is_decoration(word) || is_stroke(word); }))
    return "";
  while (is_decoration(parts.back())) parts.pop_back();
  std::string plain;
  for (auto word = std::ranges::find_if_not(parts, is_decoration); word != parts.end(); ++word) {
    if (word->size() < 4 || !is_decoration(*word))
      plain.append(plain.empty() ? "" : " ").append(*word);
  }
  return plain;
}

/// Names, numbers and paths are not counted: they say where, and not what went wrong.
int substance_of(std::string text) {
  static const RE2 kOwnName(R"(^\W*[A-Z][\w-]*[A-Z] (?:ERROR|FATAL|Error))", RE2::Latin1);
  RE2::Replace(&text, kOwnName, "");
  replace_all(text, "::", " ");
  int count = 0;
  for (std::string_view word : words(text)) {
    while (!word.empty() && !is_alpha(word.front()) && !is_digit(word.front()))
      word.remove_prefix(1);
    while (!word.empty() && !is_alpha(word.back()) && !is_digit(word.back())) word.remove_suffix(1);
    const bool is_word = word.size() > 1 && std::ranges::all_of(word, [](char c) {
                           return is_alpha(c) || c == '-' || c == '\'';
                         });
    count += is_word && !is_stock_word(lower_case(word)) ? 1 : 0;
  }
  return count;
}

/// The headings of a table's columns may well hold the word "error".
bool is_table_row(std::string_view text) {
  int gaps = 0;
  for (std::size_t at = 0; (at = text.find("   ", at)) != text.npos; ++gaps)
    at = std::min(text.find_first_not_of(' ', at), text.size());
  return gaps >= 3 && text.find_first_of(":!") == text.npos;
}

Alarm alarm_of(const Line& line) {
  const Vocabulary& known = vocabulary();
  if (line.is_exception) return Alarm::kError;
  std::string text = line.text;
  RE2::GlobalReplace(&text, known.innocent, " _ ");
  if (holds(text, known.error) && !is_table_row(trim(line.raw))) return Alarm::kError;
  const Alarm alarm = holds(text, known.failure) ? Alarm::kFailure
                      : holds(text, known.hint)  ? Alarm::kHint
                                                 : Alarm::kNone;
  const bool has_reason = alarm == Alarm::kFailure || holds(text, known.grievance);
  return has_reason && holds(text, known.giving_up) ? Alarm::kError : alarm;
}

Line::Kind kind_of(const Line& line, std::string_view unlabelled) {
  const Vocabulary& known = vocabulary();
  if (line.text.empty())
    return trim(unlabelled).size() < 8 || contains(trim(unlabelled), "   ") ? Line::Kind::kBlank
                                                                            : Line::Kind::kBorder;
  if (holds(trim(unlabelled), known.system)) return Line::Kind::kSystem;
  if (holds(line.text, known.frame) || holds(trim(unlabelled), known.frame))
    return Line::Kind::kFrame;
  if (holds(line.text, known.aside)) return Line::Kind::kAside;
  return holds(line.text, known.meter) ? Line::Kind::kProgress : Line::Kind::kText;
}

}  // namespace

Line read_line(std::uint64_t number, std::string_view raw) {
  const Vocabulary& known = vocabulary();
  Line line{.number = number, .raw = raw};
  std::string_view rest = cut_to(raw, kMaxReadBytes);
  line.rank = take_labels(rest);
  line.indent = std::min(rest.find_first_not_of(" \t"), rest.size());
  line.text = without_box(rest);
  line.shape = mask_numbers(line.text);
  line.kind = kind_of(line, rest);
  if (line.kind != Line::Kind::kText && line.kind != Line::Kind::kProgress) return line;

  line.substance = substance_of(line.text);
  line.is_lead_in = holds(line.text, known.lead_in);
  line.is_warning = holds(line.text, known.warning);
  // A program that stops for a failure has failed, whatever it calls the message.
  line.is_warning =
      line.is_warning && !(holds(line.text, known.giving_up) && holds(line.text, known.failure));
  if (line.is_warning) {
    line.is_worried = alarm_of(line) != Alarm::kNone;
    return line;
  }
  line.is_exception = holds(line.text, known.exception);
  line.is_closing = holds(line.text, known.closing);
  line.is_farewell = holds(line.text, known.all_done);
  line.gives_up = holds(line.text, known.giving_up);
  line.is_advice = holds(line.text, known.advice);
  line.is_relay = holds(line.text, known.relay);
  line.alarm = alarm_of(line);
  line.is_value = line.alarm == Alarm::kNone && holds(line.text, known.value);
  // An error can land on the line of a progress bar.
  if (line.alarm == Alarm::kError) line.kind = Line::Kind::kText;
  return line;
}

}  // namespace muster::verdict::log

#include "verdict/log/recogniser.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "verdict/log/decoder.h"

namespace muster::verdict::log {
namespace {

constexpr std::size_t kOverlapBytes = kMaxLineBytes / 8;
constexpr std::size_t kCachedAnswers = 8192;
constexpr std::uint64_t kMissedBytesBeforeHaste = 4'000'000;
constexpr std::uint32_t kMatchesBeforeTrust = 2000;

/// Lower is stronger. A message that names a cause, however broadly, beats the exception or the
/// abort that carries it, but not a launcher's report of a death, which also says who died.
auto precedence(const Rule& rule) {
  const bool explains =
      reports_cause(rule.role) || rule.excuses || (rule.role == Role::kStatus && !rule.broad);
  const bool is_final = rule.role == Role::kVerdict || rule.role == Role::kNoise;
  const int tier = is_final ? 0 : explains ? 1 : 2;
  // A verdict quotes the words that a site's rule is for.
  return std::tuple(rule.role != Role::kVerdict, !rule.from_site, rule.role == Role::kComplaint,
                    tier, rule.broad, precedence_of(rule.role));
}

std::size_t last_before(std::string_view text, std::size_t end, char wanted) {
  const void* found = memrchr(text.data(), wanted, end);
  return found == nullptr ? text.npos
                          : static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
}

/// The line around `position`. Of a very long one, the part that starts shortly before it.
std::string_view line_around(std::string_view text, std::size_t position, bool has_returns) {
  const std::size_t from = word_start(text, position - std::min(position, kOverlapBytes));
  text.remove_prefix(from);
  position -= from;
  for (const char separator : {'\n', '\r'}) {
    const std::size_t start = position == 0 ? 0 : last_before(text, position, separator) + 1;
    text = text.substr(start, kMaxLineBytes);
    position -= start;
    text = text.substr(0, text.find(separator, position));
    if (!has_returns) break;
  }
  return text.size() == kMaxLineBytes ? text.substr(0, word_start(text, kMaxLineBytes)) : text;
}

std::uint64_t count_newlines(std::string_view text) {
  // Summing in single bytes lets the compiler handle 16 or more at a time.
  constexpr std::size_t kStretch = 240;
  std::uint64_t total = 0;
  for (std::size_t at = 0; at < text.size(); at += kStretch) {
    std::uint8_t count = 0;
    for (const char c : text.substr(at, kStretch))
      count = static_cast<std::uint8_t>(count + (c == '\n'));
    total += count;
  }
  return total;
}

bool holds_all(std::string_view text, const Strings& literals) {
  return std::ranges::all_of(literals,
                             [&](const std::string& part) { return contains(text, part); });
}

}  // namespace

std::vector<Recogniser::Candidate> Recogniser::in_order_of_precedence(const Rules& rules) {
  std::vector<Candidate> candidates;
  for (const Rule& rule : rules) {
    if (rule.role == Role::kLabel) continue;
    for (const Pattern& pattern : rule.patterns) candidates.push_back({&rule, &pattern});
  }
  std::ranges::stable_sort(candidates, {}, [](const Candidate& c) { return precedence(*c.rule); });
  return candidates;
}

Strings Recogniser::anchors(const std::vector<Candidate>& candidates) {
  Strings literals;
  for (const Candidate& candidate : candidates) {
    literals.push_back(candidate.pattern->anchor());
  }
  return literals;
}

Recogniser::Recogniser(const Rules& rules)
    : candidates_(in_order_of_precedence(rules)),
      index_(anchors(candidates_)),
      answers_(kCachedAnswers),
      outline_(kMaxLineBytes, ' ') {
  for (const Rule& rule : rules) {
    if (rule.role != Role::kLabel) continue;
    for (const Pattern& pattern : rule.patterns) labels_.push_back(&pattern);
  }
}

std::uint64_t Recogniser::scan(std::string_view text, std::uint64_t line,
                               const std::function<void(const RuleMatch&)>& visit) {
  const bool has_returns = text.find('\r') != text.npos;
  std::size_t counted = 0;
  for (std::size_t at = 0; at < text.size();) {
    // Errors come in runs, so the next line is likely to be of a known shape. If it is not, the
    // search for literals skips ahead.
    std::string_view found = line_around(text.substr(at), 0, has_returns);
    std::size_t key = cache_key_of(found);
    if (answers_[key % kCachedAnswers].key != key) {
      const std::size_t position = index_.find_first(text.substr(at));
      if (position == text.npos) break;
      if (position >= found.size()) {
        found = line_around(text.substr(at), position, has_returns);
        key = cache_key_of(found);
      }
    }
    Answer& answer = answers_[key % kCachedAnswers];
    if (answer.key != key) answer = match(found, key);

    const auto start = static_cast<std::size_t>(found.data() - text.data());
    if (answer.rule != nullptr) {
      if (start > counted) line += count_newlines(text.substr(counted, start - counted));
      counted = start + found.size();
      visit({*answer.rule, found, line, answer.captures});
    }
    // The stretches of a long line overlap, so that each message is whole in one of them.
    const std::size_t end = start + found.size();
    const bool is_cut = end < text.size() && text[end] != '\n' && text[end] != '\r';
    at = is_cut ? word_start(text, end - kOverlapBytes) : end + 1;
    if (has_returns && at < text.size() && text[at] == '\n') ++at;
  }
  return line + count_newlines(text.substr(counted));
}

const Rule* Recogniser::rule_of(std::string_view line) {
  line = line.substr(0, kMaxLineBytes);
  const std::size_t key = cache_key_of(line);
  const Answer& known = answers_[key % kCachedAnswers];
  if (known.key == key) return known.rule;
  return index_.find_first(line) == line.npos ? nullptr : match(line, key).rule;
}

std::size_t Recogniser::cache_key_of(std::string_view text) {
  // Where the cache keeps missing, the lines are likely to differ in addresses.
  const std::uint8_t hex_letters = missed_bytes_ > kMissedBytesBeforeHaste ? 6 : 0;
  // Whole blocks leave the vectorised loop no slow remainder.
  constexpr std::size_t kBlock = 16;
  char* outline = outline_.data();
  std::memcpy(outline, text.data(), text.size());
  for (std::size_t block = 0; block < text.size(); block += kBlock) {
    for (char& c : std::span<char, kBlock>(outline + block, kBlock)) {
      const bool is_digit = (static_cast<std::uint8_t>(c - '0') < 10) |
                            (static_cast<std::uint8_t>(c - 'a') < hex_letters);
      c = is_digit ? '0' : c;
    }
  }
  return std::hash<std::string_view>{}({outline, text.size()});
}

Recogniser::Answer Recogniser::match(std::string_view text, std::size_t key) {
  missed_bytes_ += text.size();
  index_.find_all(text, shortlist_);
  for (const std::uint32_t id : shortlist_) {
    Candidate& candidate = candidates_[id];
    if (candidate.pattern->tells_digits_apart()) key = 0;  // So the answer is not used again.
    if (!holds_all(text, candidate.pattern->literals())) continue;
    Answer found{.key = key, .rule = candidate.rule};
    if (candidate.matches >= kMatchesBeforeTrust && missed_bytes_ > kMissedBytesBeforeHaste)
      return found;
    if (!candidate.pattern->match(text, found.captures)) continue;
    ++candidate.matches;
    if (found.rule->anonymous || found.rule->role == Role::kNoise) return found;
    for (const Pattern* label : labels_) {
      Captures more;
      if (holds_all(text, label->literals()) && label->match(text, more)) {
        found.captures.fill_from(more);
      }
    }
    return found;
  }
  return {.key = key};
}

}  // namespace muster::verdict::log

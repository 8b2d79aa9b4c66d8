#include "verdict/log/recogniser.h"

#include <algorithm>
#include <cstring>
#include <tuple>

namespace muster::verdict::log {
namespace {

constexpr std::size_t kCachedAnswers = 8192;
constexpr std::uint32_t kMatchesBeforeTrust = 2000;

/// Lower is stronger. A message that names a cause, however broadly, beats the exception or the
/// abort that carries it.
auto precedence(const Rule& rule) {
  const int tier = rule.role <= Role::kNoise ? 0 : rule.role <= Role::kSuspect ? 1 : 2;
  return std::tuple(!rule.from_site, tier, rule.broad, rule.role);
}

std::size_t last_before(std::string_view text, std::size_t end, char wanted) {
  const void* found = memrchr(text.data(), wanted, end);
  return found == nullptr ? text.npos
                          : static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
}

/// The line around `position`. Of a very long one, the part that starts shortly before it.
std::string_view line_around(std::string_view text, std::size_t position, bool has_returns) {
  constexpr std::size_t kLead = kMaxLineBytes / 8;
  const std::size_t from = position - std::min(position, kLead);
  text.remove_prefix(from);
  position -= from;
  for (const char separator : {'\n', '\r'}) {
    const std::size_t start = last_before(text, position, separator) + 1;
    text = text.substr(start, kMaxLineBytes);
    position -= start;
    text = text.substr(0, text.find(separator, position));
    if (!has_returns) break;
  }
  return text;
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

Strings Recogniser::longest_literals(const std::vector<Candidate>& candidates) {
  Strings literals;
  for (const Candidate& candidate : candidates) {
    fold_case(candidate.pattern->literals().front(), literals.emplace_back());
  }
  return literals;
}

Recogniser::Recogniser(const Rules& rules)
    : candidates_(in_order_of_precedence(rules)),
      index_(longest_literals(candidates_)),
      answers_(kCachedAnswers),
      shape_(kMaxLineBytes, ' ') {
  for (const Rule& rule : rules) {
    if (rule.role != Role::kLabel) continue;
    for (const Pattern& pattern : rule.patterns) labels_.push_back(&pattern);
  }
}

std::uint64_t Recogniser::scan(std::string_view text, std::uint64_t line,
                               const std::function<void(const Sighting&)>& visit) {
  fold_case(text, folded_);
  index_.find(folded_, hits_);
  const bool has_returns = text.find('\r') != text.npos;
  std::size_t counted = 0;
  for (auto hit = hits_.begin(); hit != hits_.end();) {
    const std::string_view found = line_around(text, hit->position, has_returns);
    const auto start = static_cast<std::size_t>(found.data() - text.data());
    const std::size_t end = start + found.size();
    // A message that the length limit cuts in two is left for the next stretch of its line.
    const std::size_t reach = found.size() == kMaxLineBytes ? end - kMaxLineBytes / 8 : end;
    const auto next =
        std::find_if(hit + 1, hits_.end(), [&](auto h) { return h.position >= reach; });
    if (const Answer& known = answer(found, {hit, next}); known.rule != nullptr) {
      if (start > counted) line += count_newlines(text.substr(counted, start - counted));
      counted = std::max(counted, end);
      visit({*known.rule, found, line, known.captures});
    }
    hit = next;
  }
  return line + count_newlines(text.substr(counted));
}

const Recogniser::Answer& Recogniser::answer(std::string_view text,
                                             std::span<const LiteralIndex::Hit> hits) {
  bool digits_matter = false;
  std::size_t literals_seen = 0;
  for (const LiteralIndex::Hit hit : hits) {
    digits_matter |= candidates_[hit.literal].pattern->tells_digits_apart();
    literals_seen += (hit.literal + 1) * 0x9E3779B97F4A7C15U;
  }
  std::string_view outline = text;
  if (!digits_matter) {
    std::ranges::transform(text, shape_.data(),
                           [](char c) { return c >= '0' && c <= '9' ? '0' : c; });
    outline = {shape_.data(), text.size()};
  }
  const std::size_t shape = std::hash<std::string_view>{}(outline) ^ literals_seen;
  Answer& cached = answers_[shape % kCachedAnswers];
  if (cached.shape != shape) {
    cached = match(text, hits);
    cached.shape = shape;
  }
  return cached;
}

Recogniser::Answer Recogniser::match(std::string_view text,
                                     std::span<const LiteralIndex::Hit> hits) {
  shortlist_.clear();
  for (const LiteralIndex::Hit hit : hits) {
    if (std::ranges::count(shortlist_, hit.literal) == 0) shortlist_.push_back(hit.literal);
  }
  std::ranges::sort(shortlist_);
  for (const std::uint32_t id : shortlist_) {
    Candidate& candidate = candidates_[id];
    if (!holds_all(text, candidate.pattern->literals())) continue;
    Answer found{.rule = candidate.rule};
    if (candidate.matches == kMatchesBeforeTrust) return found;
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
  return {};
}

}  // namespace muster::verdict::log

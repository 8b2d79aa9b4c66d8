#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "verdict/log/literal_index.h"
#include "verdict/log/rule.h"

namespace muster::verdict::log {

/// A line that a rule has matched. The views last only for the call that receives it.
struct RuleMatch {
  const Rule& rule;
  std::string_view text;
  std::uint64_t line;
  const Captures& captures;

  std::string_view operator[](Field field) const { return captures.in(text, field); }
};

/// Finds the one rule, if any, that takes each line. Three things keep regular expressions off
/// the hot path: only lines that hold a pattern's anchor are looked at; lines that differ only in
/// their digits share one answer; and in a flood of unlike lines, a pattern that has matched
/// thousands is from then on trusted on its literals alone, and captures nothing.
class Recogniser {
 public:
  /// The rules must outlive this.
  explicit Recogniser(const Rules& rules);

  /// Visits the lines of `text` that some rule takes. The first is number `line`; the number of
  /// the last is returned. A carriage return divides a line without starting another.
  std::uint64_t scan(std::string_view text, std::uint64_t line,
                     const std::function<void(const RuleMatch&)>& visit);

  /// The rule that takes one line, or null.
  const Rule* rule_of(std::string_view line);

 private:
  struct Candidate {
    const Rule* rule;
    const Pattern* pattern;
    std::uint32_t matches = 0;
  };

  struct Answer {
    std::size_t key = 0;
    const Rule* rule = nullptr;
    Captures captures;
  };

  static std::vector<Candidate> in_order_of_precedence(const Rules& rules);
  static Strings anchors(const std::vector<Candidate>& candidates);
  std::size_t cache_key_of(std::string_view text);
  Answer match(std::string_view text, std::size_t key);

  std::vector<Candidate> candidates_;
  std::vector<const Pattern*> labels_;
  LiteralIndex index_;
  std::vector<Answer> answers_;     ///< A direct-mapped cache.
  std::uint64_t missed_bytes_ = 0;  ///< Of the lines that were not in it.

  // Scratch space, kept so that scanning does not allocate.
  std::string outline_;
  std::vector<std::uint32_t> shortlist_;
};

}  // namespace muster::verdict::log

#include "verdict/log/diagnosis.h"

#include <algorithm>

#include "verdict/log/decoder.h"
#include "verdict/log/explain.h"
#include "verdict/log/findings.h"
#include "verdict/log/recogniser.h"
#include "verdict/log/surroundings.h"

namespace muster::verdict::log {
namespace {

Rules with_builtin_rules(Rules rules) {
  std::ranges::move(builtin_rules(), std::back_inserter(rules));
  return rules;
}

}  // namespace

struct Diagnosis::State {
  explicit State(Rules site_rules) : rules(with_builtin_rules(std::move(site_rules))) {}

  void read(std::string_view text) {
    if (text.empty()) return;
    blank = blank && trim(text).empty();
    at_line_start = text.back() == '\n';
    const std::uint64_t first_line = line;
    line = recogniser.scan(text, line, [this](const RuleMatch& match) {
      const Role role = match.rule.role;
      if (collector.add(match) && role != Role::kWarning && role != Role::kSuccess)
        excerpts.mark(match.line);
    });
    excerpts.add(text, first_line);
  }

  const Rules rules;
  Recogniser recogniser{rules};
  FindingCollector collector;

  // Of the file that is being read.
  Decoder decoder;
  Excerpts excerpts;
  std::uint64_t line = 1;
  bool at_line_start = true;
  bool blank = true;
};

Diagnosis::Diagnosis(Rules site_rules) : state_(std::make_unique<State>(std::move(site_rules))) {}
Diagnosis::Diagnosis() : Diagnosis(Rules{}) {}
Diagnosis::~Diagnosis() = default;

void Diagnosis::begin_file(std::string name, std::uint64_t first_line) {
  state_->collector.begin_file(std::move(name));
  state_->decoder = {};
  state_->excerpts = {};
  state_->line = first_line;
  state_->at_line_start = true;
  state_->blank = true;
}

void Diagnosis::feed(std::string_view bytes) {
  // Small enough that each pass over a piece finds it in the cache.
  constexpr std::size_t kPieceBytes = std::size_t{128} * 1024;
  for (std::size_t at = 0; at < bytes.size(); at += kPieceBytes) {
    state_->read(state_->decoder.feed(bytes.substr(at, kPieceBytes)));
  }
}

void Diagnosis::end_file() {
  state_->read(state_->decoder.finish());
  state_->collector.end_file(state_->line - (state_->at_line_start ? 1 : 0), state_->blank);
  const std::vector<Excerpt> excerpts = state_->excerpts.finish(state_->line);
  const auto rule_of = [this](std::string_view line) { return state_->recogniser.rule_of(line); };
  read_surroundings(state_->collector.findings(), transcribe(excerpts, rule_of));
}

void Diagnosis::add_file(std::string name, std::string_view bytes) {
  begin_file(std::move(name));
  feed(bytes);
  end_file();
}

Reading Diagnosis::reading(End end) const { return explain(state_->collector.findings(), end); }

Reading Diagnosis::read_tails(std::span<const Tail> tails, End end) {
  state_->collector = {};
  for (const Tail& tail : tails) {
    if (tails.size() == 1 || !trim(tail.text).empty()) add_file(tail.name, tail.text);
  }
  return reading(end);
}

Reading read_tails(std::span<const Tail> tails, End end) {
  thread_local Diagnosis diagnosis;
  return diagnosis.read_tails(tails, end);
}

}  // namespace muster::verdict::log

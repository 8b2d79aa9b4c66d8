#include "verdict/log/pattern.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <cassert>
#include <cctype>

namespace muster::verdict::log {
namespace {

constexpr std::array<std::pair<std::string_view, Field>, kFieldCount> kFields{{
    {"rank", Field::kRank},
    {"tasks", Field::kTasks},
    {"world", Field::kWorld},
    {"host", Field::kHost},
    {"nid", Field::kNid},
    {"signal", Field::kSignal},
    {"code", Field::kCode},
    {"wait", Field::kWait},
    {"step", Field::kStep},
    {"what", Field::kWhat},
    {"cause", Field::kCause},
}};

std::optional<Field> field_named(std::string_view name) {
  for (const auto& [known, field] : kFields) {
    if (known == name) return field;
  }
  return std::nullopt;
}

constexpr auto kPlaceholders = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"{rank}", R"((?P<rank>\d+))"},
    {"{tasks}", R"((?P<tasks>\d[\d,-]*))"},
    {"{world}", R"((?P<world>\d+))"},
    {"{host}", R"((?P<host>[[:alnum:]](?:[\w.-]*[[:alnum:]])?))"},
    {"{nid}", R"((?P<nid>\d+))"},
    {"{signal}", R"((?P<signal>\d+|SIG[A-Z]+|(?i:Segmentation fault|Bus error|Aborted|Killed|)"
                 R"(Terminated|Floating.point exception|Illegal instruction|Broken pipe|)"
                 R"(Trace/breakpoint trap|Interrupt|Hangup|CPU time limit|File size limit)))"},
    {"{code}", R"((?P<code>-?\d+))"},
    {"{wait}", R"((?P<wait>-?\d+))"},
    {"{step}", R"((?P<step>\d+\.\d+))"},
    {"{what}", R"((?P<what>[^\s:,'"`]+))"},
    {"{start}", R"((?:^|[:\]>|]|\d\s)\s*)"},  // Past any rank label or time stamp.
});

std::string expand_placeholders(std::string source) {
  for (const auto& [name, expression] : kPlaceholders) replace_all(source, name, expression);
  return source;
}

/// The length of the escape, class, group, placeholder or character that `text` starts with.
std::size_t atom_length(std::string_view text) {
  const auto through = [&](std::string_view closer, std::size_t from) {
    return std::min(text.find(closer, from), text.size() - closer.size()) + closer.size();
  };
  if (text.starts_with("\\x")) return std::min<std::size_t>(4, text.size());
  if (text[0] == '\\') return std::min<std::size_t>(2, text.size());
  if (text[0] == '{') return through("}", 1);
  if (text[0] != '[' && text[0] != '(') return 1;

  const bool is_class = text[0] == '[';
  std::size_t at = text.starts_with("[]") ? 2 : text.starts_with("[^]") ? 3 : 1;
  while (at < text.size() && text[at] != (is_class ? ']' : ')')) {
    if (is_class && text.substr(at).starts_with("[:")) {
      at = through(":]", at);
    } else {
      at += !is_class || text[at] == '\\' ? atom_length(text.substr(at)) : 1;
    }
  }
  return std::min(at + 1, text.size());
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_repeat_count(std::string_view atom) {
  return atom.size() > 1 && atom[0] == '{' && is_digit(atom[1]);
}

Strings required_literals(std::string_view source) {
  Strings runs{""};
  for (std::string_view atom; !source.empty(); source.remove_prefix(atom.size())) {
    atom = source.substr(0, atom_length(source));
    if (atom == "|") return {};
    const bool is_plain = atom.size() == 1 && !contains(".^$*+?", atom);
    const bool is_escaped = atom.size() == 2 && atom[0] == '\\' &&
                            std::ispunct(static_cast<unsigned char>(atom[1])) != 0;
    if (is_plain || is_escaped) {
      runs.back() += atom.back();
      continue;
    }
    const bool may_drop_last = atom == "?" || atom == "*" || is_repeat_count(atom);
    if (may_drop_last && !runs.back().empty()) runs.back().pop_back();
    runs.emplace_back();
  }
  std::erase(runs, "");
  return runs;
}

std::string longest_without_digits(const Strings& literals) {
  std::string_view longest;
  for (std::string_view rest : literals) {
    while (!rest.empty()) {
      const std::string_view part = rest.substr(0, rest.find_first_of("0123456789"));
      if (part.size() > longest.size()) longest = part;
      rest.remove_prefix(std::min(part.size() + 1, rest.size()));
    }
  }
  return std::string(longest);
}

bool has_digit_outside_counts(std::string_view source) {
  for (std::size_t at = 0; at < source.size(); ++at) {
    if (is_repeat_count(source.substr(at))) at += atom_length(source.substr(at)) - 1;
    if (is_digit(source[at])) return true;
  }
  return false;
}

}  // namespace

void Captures::fill_from(const Captures& other) {
  for (std::size_t i = 0; i < kFieldCount; ++i) {
    if (spans_[i].size == 0) spans_[i] = other.spans_[i];
  }
}

Pattern::Pattern(std::string source)
    : source_(std::move(source)),
      literals_(required_literals(source_)),
      anchor_(longest_without_digits(literals_)),
      tells_digits_apart_(has_digit_outside_counts(source_)) {}

const RE2& Pattern::compiled() const {
  if (!compiled_) {
    RE2::Options options(RE2::Latin1);  // Logs are bytes, and need not be UTF-8.
    options.set_log_errors(false);
    options.set_max_mem(std::int64_t{256} * 1024);
    compiled_ = std::make_shared<RE2>(expand_placeholders(source_), options);
  }
  return *compiled_;
}

Result<void> Pattern::check() const {
  if (!compiled().ok()) {
    return fail({.cause = fmt::format("'{}' is malformed: {}", source_, compiled().error()),
                 .remedy = "patterns follow RE2's syntax"});
  }
  for (const auto& [group, name] : compiled().CapturingGroupNames()) {
    if (!field_named(name)) {
      return fail({.cause = fmt::format("'{}' captures '{}', which is no field", source_, name),
                   .remedy = "use rank, host, signal, code or what"});
    }
  }
  return {};
}

bool Pattern::match(std::string_view line, Captures& captures) const {
  assert(line.size() <= kMaxLineBytes);
  const RE2& expression = compiled();
  const auto& names = expression.CapturingGroupNames();
  std::vector<re2::StringPiece> groups(
      names.empty() ? 0 : static_cast<std::size_t>(names.rbegin()->first) + 1);
  if (!expression.Match({line.data(), line.size()}, 0, line.size(), RE2::UNANCHORED, groups.data(),
                        static_cast<int>(groups.size()))) {
    return false;
  }
  captures = {};
  for (const auto& [group, name] : names) {
    const re2::StringPiece text = groups[static_cast<std::size_t>(group)];
    const auto field = field_named(name);
    if (text.empty() || !field) continue;
    captures.spans_.at(Captures::slot_of(*field)) = {
        static_cast<std::uint16_t>(text.data() - line.data()),
        static_cast<std::uint16_t>(text.size())};
  }
  return true;
}

}  // namespace muster::verdict::log

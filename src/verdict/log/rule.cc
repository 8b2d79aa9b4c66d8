#include "verdict/log/rule.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include "verdict/log/literal_index.h"

namespace muster::verdict::log {
namespace {

struct RoleName {
  Role role;
  std::string_view name;
};

/// The roles are listed by precedence, the strongest first.
constexpr auto kRoles = std::to_array<RoleName>({
    {Role::kVerdict, "verdict"},
    {Role::kNoise, "noise"},
    {Role::kEnding, "ending"},
    {Role::kFault, "fault"},
    {Role::kWarning, "warning"},
    {Role::kLink, "link"},
    {Role::kSuspect, "suspect"},
    {Role::kStatus, "status"},
    {Role::kFallout, "fallout"},
    {Role::kCrash, "crash"},
    {Role::kAbort, "abort"},
    {Role::kExit, "exit"},
    {Role::kKilled, "killed"},
    {Role::kSuccess, "success"},
    {Role::kHeading, "heading"},
    {Role::kDetail, "detail"},
    {Role::kComplaint, "complaint"},
    {Role::kLabel, "label"},
});

constexpr std::array kBlames{Blame::kNobody, Blame::kUnknown, Blame::kProgram, Blame::kRequest,
                             Blame::kMachine};

constexpr auto kTexts = std::to_array<std::pair<std::string_view, std::string Rule::*>>({
    {"says", &Rule::says},
    {"advice", &Rule::advice},
    {"note", &Rule::note},
    {"subject", &Rule::subject},
});

constexpr auto kFlags = std::to_array<std::pair<std::string_view, bool Rule::*>>({
    {"broad", &Rule::broad},
    {"anonymous", &Rule::anonymous},
    {"excuses", &Rule::excuses},
    {"decisive", &Rule::decisive},
    {"unordered", &Rule::unordered},
    {"mpiexec", &Rule::mpiexec},
    {"survivable", &Rule::survivable},
    {"system", &Rule::of_system},
});

Error not_one_of(std::string_view kind, std::string_view typed, const Strings& known) {
  const auto meant = closest(typed, known);
  return {.cause = fmt::format("there is no {} '{}'", kind, typed),
          .remedy = meant ? fmt::format("did you mean '{}'?", *meant)
                          : "use one of " + join(known, ", ")};
}

/// The one of `choices` that `name_of` calls `typed`.
template <class Choices, class NameOf>
Result<typename Choices::value_type> parse_name(std::string_view kind, std::string_view typed,
                                                const Choices& choices, NameOf name_of) {
  Strings known;
  for (const auto& choice : choices) {
    if (known.emplace_back(name_of(choice)) == typed) return choice;
  }
  return fail(not_one_of(kind, typed, known));
}

Result<void> add_pattern(Rule& rule, const std::string& source) {
  const Pattern& pattern = rule.patterns.emplace_back(source);
  if (rule.role == Role::kLabel) {
    if (!pattern.tells_digits_apart()) return {};
    return fail({.cause = fmt::format("the label '{}' holds a digit", source),
                 .remedy = "write \\d in its place"});
  }
  if (pattern.anchor().size() >= kMinLiteralBytes) return {};
  return fail(
      {.cause = fmt::format("'{}' has no {} plain characters in a row, digits and brackets aside",
                            source, kMinLiteralBytes),
       .remedy = "quote more of the message, and give each alternative its own pattern"});
}

/// Applies one of the strings that `key` is set to.
Result<void> apply(Rule& rule, std::string_view key, const std::string& text) {
  const auto label_of = [](auto value) { return label(value); };
  if (key == "match") return add_pattern(rule, text);
  if (key == "role") {
    const auto name_of = [](const RoleName& entry) { return entry.name; };
    return parse_name(key, text, kRoles, name_of).map([&](RoleName entry) {
      rule.role = entry.role;
    });
  }
  if (key == "cause" || key == "after") {
    return parse_name("cause", text, all_causes(), label_of).map([&](Cause cause) {
      (key == "cause" ? rule.cause : rule.after.emplace_back()) = cause;
    });
  }
  if (key == "blame") {
    return parse_name(key, text, kBlames, label_of).map([&](Blame b) { rule.blame = b; });
  }
  if (key == "examples") {
    rule.examples.push_back(text);
    return {};
  }
  Strings keys{"match", "role", "cause", "after", "blame", "examples"};
  for (const auto& [name, member] : kTexts) {
    if (keys.emplace_back(name) != key) continue;
    rule.*member = text;
    return {};
  }
  for (const auto& [name, member] : kFlags) keys.emplace_back(name);
  return fail(not_one_of("key", key, keys));
}

Result<void> apply(Rule& rule, std::string_view key, const toml::node& value) {
  for (const auto& [name, member] : kFlags) {
    if (name != key) continue;
    if (!value.is_boolean()) return fail({.cause = fmt::format("{} must be true or false", key)});
    rule.*member = value.as_boolean()->get();
    return {};
  }
  if (const auto* text = value.as_string()) return apply(rule, key, text->get());
  if (!value.is_array()) return fail({.cause = fmt::format("{} must be text in quotes", key)});
  for (const toml::node& item : *value.as_array()) {
    if (auto applied = apply(rule, key, item); !applied) return applied;
  }
  return {};
}

Result<void> check_complete(const Rule& rule, const toml::table& table) {
  // Such a line is parsed as Muster prints it, which no other line can be.
  if (rule.from_site && rule.role == Role::kVerdict) {
    return fail({.cause = "the role 'verdict' is only for Muster's own lines",
                 .remedy = "use 'fault' or 'ending'"});
  }
  Strings needed{"role", "match", "examples"};
  const bool names_cause =
      reports_cause(rule.role) || (reports_death(rule.role) && rule.role != Role::kKilled);
  if (names_cause) needed.emplace_back("cause");
  if (names_cause || rule.role == Role::kFallout) needed.emplace_back("says");
  for (const std::string& key : needed) {
    if (table.contains(key)) continue;
    return fail({.cause = fmt::format("the rule {} has no {}", rule.name, key),
                 .remedy = fmt::format("add a line {} = '...'", key)});
  }
  return rule.from_site ? check_examples(rule) : Result<void>{};
}

Result<Rules> parse_rules(const RuleFile& file, bool from_site) {
  const auto fail_at = [&](const toml::source_region& where, Error error) {
    error.place = fmt::format("{}:{}", file.name, where.begin.line);
    return fail(std::move(error));
  };
  const toml::parse_result parsed = toml::parse(file.text);
  if (!parsed) {
    return fail_at(parsed.error().source(),
                   {.cause = std::string(parsed.error().description()),
                    .remedy = "rules are TOML, with patterns in 'single quotes'"});
  }
  // TOML's tables are unordered, but between equals the rule that is written first must win.
  std::vector<std::pair<toml::source_index, Rule>> by_line;
  const bool of_system = parsed["system"].value_or(false);
  for (const auto& [name, node] : parsed.table()) {
    if (name == "system" && node.is_boolean()) continue;
    const toml::table* table = node.as_table();
    if (table == nullptr) {
      return fail_at(node.source(), {.cause = fmt::format("{} is not a rule", name.str()),
                                     .remedy = "start each rule with a line such as [my-rule]"});
    }
    Rule rule{.name = std::string(name.str()), .of_system = of_system, .from_site = from_site};
    // The role comes first, because what makes a valid pattern depends on it.
    for (const bool is_role : {true, false}) {
      for (const auto& [key, value] : *table) {
        if ((key == "role") != is_role) continue;
        if (auto done = apply(rule, key, value); !done) return fail_at(key.source(), done.error());
      }
    }
    if (auto ok = check_complete(rule, *table); !ok) return fail_at(node.source(), ok.error());
    by_line.emplace_back(node.source().begin.line, std::move(rule));
  }
  std::ranges::sort(by_line, {}, [](const auto& entry) { return entry.first; });
  Rules rules;
  for (auto& [line, rule] : by_line) rules.push_back(std::move(rule));
  return rules;
}

Rules parse_builtin_rules() {
  Rules all;
  for (const RuleFile& file : builtin_rule_files()) {
    Result<Rules> rules = parse_rules(file, false);
    if (!rules) throw std::logic_error(rules.error().text());
    std::ranges::move(*rules, std::back_inserter(all));
  }
  return all;
}

}  // namespace

bool reports_cause(Role role) {
  switch (role) {
    case Role::kEnding:
    case Role::kFault:
    case Role::kWarning:
    case Role::kLink:
    case Role::kSuspect:
      return true;
    default:
      return false;
  }
}

bool reports_death(Role role) {
  switch (role) {
    case Role::kCrash:
    case Role::kAbort:
    case Role::kExit:
    case Role::kKilled:
      return true;
    default:
      return false;
  }
}

std::ptrdiff_t precedence_of(Role role) {
  return std::ranges::find(kRoles, role, &RoleName::role) - kRoles.begin();
}

Rules builtin_rules() {
  static const Rules parsed = parse_builtin_rules();
  return parsed;
}

Result<Rules> parse_site_rules(const RuleFile& file) {
  return parse_rules({file.name, as_plain_text(file.text)}, true);
}

Result<void> check_examples(const Rule& rule) {
  const auto fits = [](const Pattern& pattern, std::string_view example) {
    Captures unused;
    // As in a log, where only lines that hold the literals are tried.
    return std::ranges::all_of(pattern.literals(),
                               [&](auto& part) { return contains(example, part); }) &&
           pattern.match(example.substr(0, kMaxLineBytes), unused);
  };
  for (const Pattern& pattern : rule.patterns) {
    if (auto checked = pattern.check(); !checked) return checked;
    if (std::ranges::none_of(rule.examples, [&](auto& text) { return fits(pattern, text); })) {
      return fail(
          {.cause = fmt::format("'{}' matches none of the examples", pattern.source()),
           .remedy =
               "correct it, or add a line that it should match to examples; case always counts"});
    }
  }
  for (const std::string& text : rule.examples) {
    if (std::ranges::none_of(rule.patterns, [&](auto& pattern) { return fits(pattern, text); })) {
      return fail({.cause = fmt::format("no pattern matches the example '{}'", text),
                   .remedy = "add one to match"});
    }
  }
  return {};
}

}  // namespace muster::verdict::log

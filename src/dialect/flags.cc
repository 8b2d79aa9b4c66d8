#include "dialect/flags.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

namespace muster::dialect {
namespace {

bool may_have_value(const Flag& flag) { return contains(flag.names, "="); }
bool needs_value(const Flag& flag) { return flag.names.ends_with('='); }

std::vector<std::string_view> names_of(const Flag& flag) {
  return words(flag.names.substr(0, flag.names.find_first_of("[=")));
}

std::string dashed(std::string_view name) {
  return fmt::format("{}{}", name.size() == 1 ? "-" : "--", name);
}

class Reader {
 public:
  Reader(const Flags& flags, const Strings& words, Strings& warnings)
      : flags_(flags), rest_(words), warnings_(warnings) {}

  Result<Strings> read(Operands mode) {
    Strings operands;
    while (!rest_.empty()) {
      const auto [typed, value] = cut(rest_.front(), '=');
      const std::string name = as_plain_text(typed);
      const bool is_flag = name.size() > 1 && name.starts_with('-');
      if (!is_flag && mode == Operands::kEndFlags) break;
      const std::string& word = take();
      if (word == "--") break;
      if (!is_flag) {
        operands.push_back(word);
        continue;
      }
      const auto attached = contains(word, "=") ? std::optional(value) : std::nullopt;
      if (auto read = read_flag(name, attached); !read) return fail(read.error());
    }
    operands.insert(operands.end(), rest_.begin(), rest_.end());
    return operands;
  }

 private:
  const std::string& take() { return std::exchange(rest_, rest_.subspan(1)).front(); }

  const Flag* named(std::string_view name) const {
    const auto found = std::ranges::find_if(
        flags_, [&](const Flag& flag) { return std::ranges::count(names_of(flag), name) != 0; });
    return found == flags_.end() ? nullptr : &*found;
  }

  /// One long name for each flag that has one which starts so.
  Strings completions(std::string_view start) const {
    Strings found;
    for (const Flag& flag : flags_) {
      for (const std::string_view name : names_of(flag)) {
        if (name.size() == 1 || !name.starts_with(start) || named(name) != &flag) continue;
        found.emplace_back(name);
        break;
      }
    }
    return found;
  }

  Result<void> read_flag(std::string_view typed, std::optional<std::string_view> attached) {
    const std::string_view name =
        typed.substr(std::min(typed.find_first_not_of('-'), typed.size()));
    if (name.size() > 1 && named(name) != nullptr) return apply(name, attached);
    const Strings meant = completions(name);
    const bool has_two_dashes = typed.starts_with("--") && (name.size() != 1 || !named(name));
    if (!has_two_dashes && !(attached && name.size() > 2 && meant.size() == 1)) {
      return read_letters(attached ? fmt::format("{}={}", name, *attached) : std::string(name));
    }
    if (meant.size() == 1) return apply(meant.front(), attached);
    if (!meant.empty()) {
      return fail({.cause = fmt::format("option '{}' is ambiguous", typed),
                   .remedy = fmt::format("it may be --{}", join(meant, ", --"))});
    }
    const auto near = closest(name, completions(""));
    return fail({.cause = fmt::format("unrecognized option '{}'", typed),
                 .remedy = near ? fmt::format("did you mean --{}?", *near) : "see --help"});
  }

  Result<void> read_letters(std::string_view letters) {
    while (!letters.empty()) {
      const std::string_view name = letters.substr(0, 1);
      letters.remove_prefix(1);
      const Flag* flag = named(name);
      if (flag == nullptr) {
        return fail({.cause = fmt::format("invalid option '-{}'", name), .remedy = "see --help"});
      }
      if (may_have_value(*flag) && !letters.empty()) return apply(name, letters);
      if (auto applied = apply(name, std::nullopt); !applied) return applied;
    }
    return {};
  }

  Result<void> apply(std::string_view name, std::optional<std::string_view> value) {
    const Flag& flag = *named(name);
    if (value && !may_have_value(flag)) return fail({.cause = dashed(name) + " takes no value"});
    if (!value && needs_value(flag)) {
      if (rest_.empty()) return fail({.cause = dashed(name) + " needs a value"});
      value = take();
    }
    if (!flag.warning.empty()) {
      warnings_.push_back(fmt::format("{} has no effect here: {}", dashed(name), flag.warning));
    }
    auto applied = flag.apply ? flag.apply(value.value_or("")) : Result<void>();
    if (!applied) {
      // The long name is the one to look up.
      const auto names = names_of(flag);
      const bool has_long_name = name.size() == 1 && names.size() > 1 && names[1].size() > 1;
      applied.error().cause =
          fmt::format("{}{}: {}", dashed(name), has_long_name ? " (" + dashed(names[1]) + ")" : "",
                      applied.error().cause);
    }
    return applied;
  }

  const Flags& flags_;
  std::span<const std::string> rest_;
  Strings& warnings_;
};

}  // namespace

Result<Strings> read_flags(const Flags& flags, const Strings& words, Operands operands,
                           Strings& warnings) {
  return Reader(flags, words, warnings).read(operands);
}

std::string list_flags(const Flags& flags) {
  std::string text;
  for (const Flag& flag : flags) {
    Strings names;
    for (const std::string_view name : names_of(flag)) names.push_back(dashed(name));
    text += fmt::format("  {}{}{}\n", join(names, ", "),
                        needs_value(flag)      ? " VALUE"
                        : may_have_value(flag) ? "[=VALUE]"
                                               : "",
                        flag.apply ? "" : "  (no effect)");
  }
  return text;
}

Flag::Apply store(std::string& target) {
  return then([&target](std::string_view value) { target = value; });
}

Flag::Apply set_flag(bool& target, bool value) {
  return then([&target, value](std::string_view) { target = value; });
}

Flag::Apply collect(Strings& target) {
  return then([&target](std::string_view list) {
    for (const std::string_view item : split(list, ',')) {
      if (!trim(item).empty()) target.emplace_back(trim(item));
    }
  });
}

Flag::Apply refuse(std::string_view remedy) {
  return [remedy](std::string_view) -> Result<void> {
    return fail({.cause = "this is not supported", .remedy = std::string(remedy)});
  };
}

}  // namespace muster::dialect

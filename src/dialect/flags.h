#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"

/// Command lines as Slurm's and PBS's programs read them: letters cluster, and a long name may be
/// cut short.
namespace muster::dialect {

struct Flag {
  using Apply = std::function<Result<void>(std::string_view value)>;

  /// Such as "N nodes=". A final "=" means that it takes a value, and "[=]" that it may have one
  /// attached.
  std::string_view names;
  Apply apply;               ///< Null if it changes nothing here.
  std::string_view warning;  ///< Says why it has no effect, if that could surprise a user.
};
using Flags = std::vector<Flag>;

enum class Operands : std::uint8_t { kEndFlags, kMixWithFlags };

/// Applies the flags in `words` and gives the operands. Of two flags with one name the first
/// counts. A dash that a word processor has doubled or halved is understood.
Result<Strings> read_flags(const Flags& flags, const Strings& words, Operands operands,
                           Strings& warnings);

/// A line for each flag, for --help.
std::string list_flags(const Flags& flags);

Flag::Apply store(std::string& target);
Flag::Apply set_flag(bool& target, bool value = true);
/// Adds the items of a list with commas.
Flag::Apply collect(Strings& target);
Flag::Apply refuse(std::string_view remedy);

template <class Target, class Parse>
Flag::Apply store(Target& target, Parse parse) {
  return [&target, parse](std::string_view value) -> Result<void> {
    auto parsed = parse(value);
    if (!parsed) return fail(parsed.error());
    target = std::move(*parsed);
    return {};
  };
}

/// For a change that cannot fail.
template <class Change>
Flag::Apply then(Change change) {
  return [change](std::string_view value) -> Result<void> {
    change(value);
    return {};
  };
}

}  // namespace muster::dialect

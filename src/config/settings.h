#pragma once

#include <fmt/core.h>

#include <functional>

#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include "base/text.h"
#include "base/units.h"

/// Include this header only in the files that read muster.toml, since it is slow to compile.
namespace muster::config::settings {

using Value = const toml::node&;
using Setter = std::function<Result<void>(Value)>;
using Keys = std::vector<std::pair<std::string, Setter>>;

template <class Target, class Read>
Setter into(Target& target, Read read) {
  return [&target, read](Value value) {
    return read(value).map([&](auto found) { target = std::move(found); });
  };
}

/// "FILE:LINE".
std::string place_of(const toml::source_region& region);

/// Refuses a key that is not among `keys`, and applies the others in the order of `keys`, so that a
/// later one can rely on an earlier. An error that has no place gets the key's.
Result<void> read_table(Value value, const Keys& keys);

/// Works like `read_table`, but ignores unknown keys.
Result<void> read_keys(const toml::table& table, const Keys& keys);

/// For a [table], and for each of some [[tables]].
Setter table(Keys keys);
Setter each(Setter read);

Result<std::string> text(Value value);
Result<bool> flag(Value value);

/// A list, or one text that stands for a list of one.
Result<Strings> texts(Value value);

/// A text is for the shell, and a list is a program with its arguments.
Result<Strings> command(Value value);

/// Likewise, for one that will be given more arguments.
Result<Strings> command_with_arguments(Value value);

Result<std::string> name(Value value);
Result<Strings> hosts(Value value);
Result<Duration> length(Value value);
Result<std::optional<Duration>> length_or_never(Value value);
Result<std::uint64_t> memory(Value value);

/// Reads an integer or a floating-point number.
std::function<Result<double>(Value)> real(double least, double most);

template <class Integer>
auto integer(Integer least, Integer most) {
  return [=](Value value) -> Result<Integer> {
    const auto* found = value.as_integer();
    if (found != nullptr && found->get() >= least && found->get() <= most) {
      return static_cast<Integer>(found->get());
    }
    return fail({.cause = fmt::format("this must be a whole number from {} to {}", least, most)});
  };
}

}  // namespace muster::config::settings

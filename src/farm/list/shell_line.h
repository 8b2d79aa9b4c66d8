#pragma once

#include <string>
#include <string_view>

#include "base/environment.h"
#include "base/text.h"

/// Reading a line as a shell would, as far as is needed to do without one.
namespace muster::farm {

/// The shell for the lines that need one.
struct Shell {
  std::string path = "/bin/sh";
  Strings functions;  ///< Those that bash has exported, such as `module`.

  static Shell of(std::string path, const Environment& environment);

  /// The words of `line`, if they are all that a shell would make of it.
  std::optional<Strings> plain_words(std::string_view line) const;

  Strings command_for(std::string_view line) const;
};

/// Undoes a word processor's work on a command: dashes that open an option, curly quotes around a
/// word, and odd spaces. Whatever stands in plain quotes is left alone.
std::string without_typography(std::string_view line);

}  // namespace muster::farm

#pragma once

#include <map>
#include <string>
#include <string_view>

namespace muster {

/// Names and values are bytes, and need not be UTF-8.
using Environment = std::map<std::string, std::string, std::less<>>;

/// The PATH of a program that must not depend on any user's.
inline constexpr const char* kSystemPath =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Empty if the variable is not set. The view lives as long as the variable does.
inline std::string_view value_of(const Environment& environment, std::string_view name) {
  const auto found = environment.find(name);
  return found == environment.end() ? std::string_view() : found->second;
}

inline std::string_view search_path_of(const Environment& environment) {
  return environment.contains("PATH") ? value_of(environment, "PATH") : "/usr/bin:/bin";
}

inline std::string shell_of(const Environment& environment) {
  const std::string_view shell = value_of(environment, "SHELL");
  return std::string(shell.empty() ? "/bin/sh" : shell);
}

inline void override_with(Environment& environment, const Environment& overrides) {
  for (const auto& [name, value] : overrides) environment[name] = value;
}

}  // namespace muster

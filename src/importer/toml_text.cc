#include "importer/toml_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/host_list.h"

namespace muster::importer {

std::string toml_string(std::string_view text) {
  std::string escaped = printable(text);
  replace_all(escaped, "\\", "\\\\");
  replace_all(escaped, "\"", "\\\"");
  return '"' + escaped + '"';
}

std::string toml_list(const Strings& texts) {
  constexpr std::size_t kWidth = 80;
  Strings lines{""};
  for (const std::string& text : texts) {
    if (!lines.back().empty() && lines.back().size() + text.size() > kWidth) lines.emplace_back();
    lines.back() += (lines.back().empty() ? "" : ", ") + toml_string(text);
  }
  return lines.size() == 1 ? "[" + lines[0] + "]" : "[\n  " + join(lines, ",\n  ") + ",\n]";
}

std::string toml_hosts(const Strings& names) { return toml_string(fold_hosts(names)); }

std::string toml_length(Duration length) {
  return toml_string(format_duration(std::clamp<Duration>(length, 1s, kTenYears)));
}

std::string toml_memory(std::uint64_t mib) {
  return mib % 1024 == 0 ? fmt::format(R"("{}G")", mib / 1024) : fmt::format(R"("{}M")", mib);
}

std::string toml_key(std::string_view name) {
  const bool is_bare = !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_';
  });
  return is_bare ? std::string(name) : toml_string(name);
}

void TomlText::table(std::string_view header, std::string_view source) {
  text_ += '\n';
  if (!source.empty()) comment(source);
  text_ += fmt::format("{}\n", header);
}

void TomlText::set(std::string_view key, std::string_view value, std::string_view remark) {
  text_ +=
      fmt::format("{} = {}{}{}\n", key, value, remark.empty() ? "" : "  # ", printable(remark));
}

void TomlText::comment(std::string_view text) { text_ += fmt::format("# {}\n", printable(text)); }

}  // namespace muster::importer

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/units.h"

namespace muster::importer {

/// Each gives a value as muster.toml has it.
std::string toml_string(std::string_view text);
std::string toml_list(const Strings& texts);
std::string toml_hosts(const Strings& names);
std::string toml_length(Duration length);
std::string toml_memory(std::uint64_t mib);

/// A key, in quotes if it needs them.
std::string toml_key(std::string_view name);

/// The text of a TOML file, written from the top down.
class TomlText {
 public:
  /// Begins a table such as "[jobs]" or "[[queue]]". `source` is what it was made from.
  void table(std::string_view header, std::string_view source = "");

  /// `value` is TOML already.
  void set(std::string_view key, std::string_view value, std::string_view remark = "");
  void comment(std::string_view text);
  void append(const TomlText& more) { text_ += more.text_; }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace muster::importer

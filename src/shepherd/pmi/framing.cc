#include "shepherd/pmi/framing.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace muster::shepherd::pmi {
namespace {

constexpr std::size_t kLengthBytes = 6;

/// Removes a value and the semicolon that ends it. Within a value, semicolons are doubled.
std::optional<std::string> take_value(std::string_view& text) {
  std::string value;
  for (std::size_t end = 0; (end = text.find(';')) != std::string_view::npos;) {
    value += text.substr(0, end);
    text.remove_prefix(end + 1);
    if (!text.starts_with(';')) return value;
    value += ';';
    text.remove_prefix(1);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Request> take_request(std::string_view& unread) {
  const std::size_t line_end = unread.find('\n');
  // Slurm's client pads the length on the right, and MPICH's on the left.
  const auto length = unread.size() >= kLengthBytes && line_end >= kLengthBytes
                          ? parse_integer<std::size_t>(trim(unread.substr(0, kLengthBytes)))
                          : std::nullopt;
  if (length ? unread.size() < kLengthBytes + *length : line_end == std::string_view::npos)
    return std::nullopt;
  const Request request{length.has_value(),
                        length ? unread.substr(kLengthBytes, *length) : unread.substr(0, line_end)};
  unread.remove_prefix(length ? kLengthBytes + *length : line_end + 1);
  return request;
}

std::string Command::operator[](std::string_view key) const {
  const auto found = std::ranges::find(fields, key, &Fields::value_type::first);
  return found == fields.end() ? "" : found->second;
}

std::optional<Command> parse_command(std::string_view text) {
  Command::Fields fields;
  while (!text.empty()) {
    const std::size_t end = text.find_first_of("=;");
    if (end == std::string_view::npos) return std::nullopt;
    const std::string_view key = text.substr(0, end);
    const bool has_value = text[end] == '=';
    text.remove_prefix(end + 1);
    auto value = has_value ? take_value(text) : "";
    if (!value) return std::nullopt;
    fields.emplace_back(key, std::move(*value));
  }
  if (fields.empty() || fields.front().first != "cmd") return std::nullopt;
  return Command{fields.front().second, {fields.begin() + 1, fields.end()}};
}

std::string frame_of(const Command& command) {
  std::string text;
  const auto add = [&](std::string_view key, std::string value) {
    replace_all(value, ";", ";;");
    text += fmt::format("{}={};", key, value);
  };
  add("cmd", command.name);
  for (const auto& [key, value] : command.fields) add(key, value);
  return fmt::format("{:<{}}{}", text.size(), kLengthBytes, text);
}

}  // namespace muster::shepherd::pmi

#include "base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>
#include <utility>

namespace muster {
namespace {

constexpr std::string_view kSpaces = " \t\r\n\v\f";

/// The length of the well-formed UTF-8 character that `bytes` starts with, or 0.
std::size_t character_length(std::string_view bytes) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(bytes[i]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (bytes.size() < length) return 0;
  // These bounds rule out overlong forms, surrogates and values past U+10FFFF.
  const unsigned lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const unsigned highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (byte(1) < lowest || byte(1) > highest) return 0;
  for (std::size_t i = 2; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
  }
  return length;
}

bool is_control(std::string_view character) {
  const auto lead = static_cast<unsigned char>(character[0]);
  if (character.size() == 1) return (lead < 0x20 && lead != '\t') || lead == 0x7F;
  return lead == 0xC2 && static_cast<unsigned char>(character[1]) < 0xA0;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == to[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(kSpaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpaces) - first + 1);
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  pieces.push_back(text);
  return pieces;
}

std::vector<std::string_view> words(std::string_view text) {
  std::vector<std::string_view> found;
  for (text = trim(text); !text.empty(); text = trim(text.substr(found.back().size()))) {
    found.push_back(text.substr(0, text.find_first_of(kSpaces)));
  }
  return found;
}

std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator) {
  const std::size_t at = text.find(separator);
  if (at == std::string_view::npos) return {text, {}};
  return {text.substr(0, at), text.substr(at + 1)};
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) {
    if (&part != parts.data()) joined += separator;
    joined += part;
  }
  return joined;
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view folder_of(std::string_view path) { return path.substr(0, path.rfind('/')); }

bool starts_with_any(std::string_view text, std::span<const std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

void replace_all(std::string& text, std::string_view part, std::string_view replacement) {
  for (std::size_t at = 0; (at = text.find(part, at)) != text.npos; at += replacement.size())
    text.replace(at, part.size(), replacement);
}

std::string_view cut_to(std::string_view text, std::size_t bytes) {
  while (bytes > 0 && bytes < text.size() && (text[bytes] & 0xC0) == 0x80) --bytes;
  return text.substr(0, bytes);
}

std::string message_line(std::string_view text) { return "muster: " + printable(text) + "\n"; }

std::optional<std::string> from_hex(std::string_view hex) {
  std::string bytes;
  for (; !hex.empty(); hex.remove_prefix(2)) {
    const auto byte = parse_integer<std::uint8_t>(hex.substr(0, 2), 16);
    if (!byte || hex.size() < 2) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

std::uint64_t stable_hash(std::string_view bytes, std::uint64_t hash) {
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  return hash;
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string from_utf16(std::string_view bytes, bool little_endian) {
  std::string utf8;
  const auto put = [&](unsigned bits) { utf8 += static_cast<char>(bits); };
  const auto unit_at = [&](std::size_t i) {
    const unsigned first = static_cast<unsigned char>(bytes[i]);
    const unsigned second = static_cast<unsigned char>(bytes[i + 1]);
    return little_endian ? second << 8 | first : first << 8 | second;
  };
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) {
    unsigned code = unit_at(i);
    if (code >= 0xD800 && code < 0xDC00 && i + 3 < bytes.size()) {
      i += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit_at(i) & 0x3FF));
    }
    const unsigned trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    constexpr std::array<unsigned, 4> kLeadBits{0x00, 0xC0, 0xE0, 0xF0};
    put(kLeadBits.at(trailing) | code >> (6 * trailing));
    for (unsigned left = trailing; left > 0; --left) put(0x80 | (code >> (6 * (left - 1)) & 0x3F));
  }
  return utf8;
}

std::string as_unix_text(std::string saved) {
  if (saved.starts_with("\xFF\xFE") || saved.starts_with("\xFE\xFF")) {
    saved = from_utf16(std::string_view(saved).substr(2), saved[0] == '\xFF');
  }
  if (saved.starts_with("\uFEFF")) saved.erase(0, 3);
  if (saved.ends_with('\x1A')) saved.pop_back();
  std::size_t kept = 0;
  for (std::size_t i = 0; i < saved.size(); ++i) {
    if (saved[i] != '\r') {
      saved[kept++] = saved[i];
    } else if (saved[i + 1] != '\n' && saved[i + 1] != '\r') {
      saved[kept++] = '\n';
    }
  }
  saved.resize(kept);
  return saved;
}

std::string as_plain_text(std::string_view saved) {
  if (saved.starts_with("\xFF\xFE") || saved.starts_with("\xFE\xFF")) {
    return as_plain_text(from_utf16(saved.substr(2), saved[0] == '\xFF'));
  }
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 17> kPlain{{
      {"\r\n", "\n"},
      {"\r", "\n"},
      {"\uFEFF", ""},
      {"\u200B", ""},
      {"\u00A0", " "},
      {"\u202F", " "},
      {"\u2009", " "},
      {"\u2010", "-"},
      {"\u2011", "-"},
      {"\u2013", "-"},
      {"\u2014", "-"},
      {"\u2212", "-"},
      {"\u2018", "'"},
      {"\u2019", "'"},
      {"\u201C", "\""},
      {"\u201D", "\""},
      {"\x1A", ""},
  }};
  std::string plain;
  while (!saved.empty()) {
    const auto* found = std::ranges::find_if(
        kPlain, [&](const auto& rule) { return saved.starts_with(rule.first); });
    plain += found == kPlain.end() ? saved.substr(0, 1) : found->second;
    saved.remove_prefix(found == kPlain.end() ? 1 : found->first.size());
  }
  return plain;
}

std::string printable(std::string_view bytes) {
  std::string shown;
  while (!bytes.empty()) {
    const std::string_view character = bytes.substr(0, character_length(bytes));
    if (character.empty() || is_control(character)) {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes[0]));
      bytes.remove_prefix(1);
    } else {
      shown += character;
      bytes.remove_prefix(character.size());
    }
  }
  return shown;
}

std::string shell_quote(std::string_view word) {
  const auto is_safe = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("_-+./:,@%", {&c, 1});
  };
  if (!word.empty() && std::ranges::all_of(word, is_safe)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

Result<Strings> shell_words(std::string_view command) {
  Strings found;
  bool in_word = false;
  char quote = 0;
  for (std::size_t i = 0; i < command.size(); ++i) {
    const char c = command[i];
    if (quote == 0 && contains(kSpaces, {&c, 1})) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) found.emplace_back();
    const bool escapes = c == '\\' && quote != '\'' && i + 1 < command.size() &&
                         (quote == 0 || contains("\"\\$`", command.substr(i + 1, 1)));
    if (escapes) {
      found.back() += command[++i];
    } else if (quote == 0 && (c == '\'' || c == '"')) {
      quote = c;
    } else if (quote != 0 && c == quote) {
      quote = 0;
    } else {
      found.back() += c;
    }
  }
  if (quote != 0) {
    return fail({.cause = fmt::format("a {} quote is never closed", quote),
                 .remedy = "close it, or put a backslash before it"});
  }
  return found;
}

std::optional<std::string> closest(std::string_view typed,
                                   std::span<const std::string> candidates) {
  std::optional<std::string> best;
  std::size_t best_distance = std::min<std::size_t>(typed.size(), 3);
  for (const std::string& candidate : candidates) {
    const std::size_t distance = edit_distance(typed, candidate);
    if (distance < best_distance) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best;
}

}  // namespace muster

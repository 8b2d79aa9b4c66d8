#include "base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <codecvt>
#include <locale>
#include <numeric>
#include <set>
#include <utility>

namespace muster {
namespace {

constexpr std::string_view kSpaces = " \t\r\n\v\f";

// The C++ library converts text, because it is linked in. iconv loads UTF-16 from a module, which
// the tarball's glibc lacks, and mbrtoc32 depends on the user's locale.
using Utf8 = std::codecvt_utf8<char32_t>;
constexpr char32_t kLastCodePoint = 0x10FFFF;

/// The length of the character that `bytes` starts with, or 0 if it is malformed or a control.
std::size_t printable_length(std::string_view bytes) {
  static const Utf8 utf8;
  std::mbstate_t state{};
  const char* next = nullptr;
  char32_t code = 0;
  char32_t* stored = nullptr;
  utf8.in(state, bytes.data(), bytes.data() + bytes.size(), next, &code, &code + 1, stored);
  const bool is_control = (code < 0x20 && code != '\t') || (code >= 0x7F && code < 0xA0);
  const bool is_surrogate = code >= 0xD800 && code < 0xE000;  // libstdc++ 12 accepts these.
  // These make a terminal show the text after them in another order.
  const bool reorders = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return is_control || is_surrogate || reorders ? 0 : static_cast<std::size_t>(next - bytes.data());
}

std::string decode_utf16(std::string_view& bytes,
                         const std::codecvt<char32_t, char, std::mbstate_t>& utf16) {
  std::wstring_convert<Utf8, char32_t> utf8;
  std::array<char32_t, 1024> block{};
  std::string text;
  while (true) {
    std::mbstate_t state{};
    const char* next = nullptr;
    char32_t* stored = nullptr;
    const auto result = utf16.in(state, bytes.data(), bytes.data() + bytes.size() / 2 * 2, next,
                                 block.data(), block.data() + block.size(), stored);
    text += utf8.to_bytes(block.data(), stored);
    bytes.remove_prefix(static_cast<std::size_t>(next - bytes.data()));
    if (result == std::codecvt_base::error) {
      text += "\uFFFD";
      bytes.remove_prefix(2);
    } else if (stored == block.data()) {
      return text;
    }
  }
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

void drop_repeats(Strings& list) {
  std::set<std::string> seen;
  std::erase_if(list, [&](const std::string& item) { return !seen.insert(item).second; });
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

std::string mask_numbers(std::string_view text) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  std::string shape;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool starts_number =
        is_digit(text[at]) || (text[at] == '-' && at + 1 < text.size() && is_digit(text[at + 1]));
    if (!starts_number) {
      shape += text[at];
      continue;
    }
    shape += '0';
    const std::size_t end = std::min(text.find_first_not_of("0123456789.eE+-", at), text.size());
    at = text.find_last_of("0123456789", end - 1);
  }
  return shape;
}

void append_to_tail(std::string& tail, std::string_view bytes, std::size_t kept) {
  if (bytes.size() >= kept) {
    tail = bytes.substr(bytes.size() - kept);
    return;
  }
  if (tail.size() + bytes.size() > 2 * kept) tail.erase(0, tail.size() - kept);
  tail += bytes;
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::optional<double> parse_real(std::string_view text) {
  double value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc{} || stop != end || !std::isfinite(value)) return std::nullopt;
  return value;
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == ':';
  });
}

std::optional<std::endian> utf16_byte_order(std::string_view start) {
  if (start.starts_with("\xFF\xFE")) return std::endian::little;
  if (start.starts_with("\xFE\xFF")) return std::endian::big;
  return std::nullopt;
}

std::string take_utf16(std::string_view& bytes, std::endian order) {
  static const std::codecvt_utf16<char32_t, kLastCodePoint, std::little_endian> little;
  static const std::codecvt_utf16<char32_t, kLastCodePoint> big;
  return order == std::endian::little ? decode_utf16(bytes, little) : decode_utf16(bytes, big);
}

std::string as_unix_text(std::string saved) {
  if (const auto order = utf16_byte_order(saved)) {
    std::string_view bytes = saved;
    saved = take_utf16(bytes, *order);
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
  if (const auto order = utf16_byte_order(saved)) return as_plain_text(take_utf16(saved, *order));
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
  const auto* other = std::ranges::find_if(bytes, [](char c) { return c < ' ' || c > '~'; });
  std::string shown(bytes.begin(), other);
  bytes.remove_prefix(shown.size());
  while (!bytes.empty()) {
    const std::string_view character = bytes.substr(0, printable_length(bytes));
    if (character.empty()) {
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

#pragma once

#include <bit>
#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace muster {

using Strings = std::vector<std::string>;

std::string_view trim(std::string_view text);
bool contains(std::string_view text, std::string_view part);
std::string lower_case(std::string_view text);

/// Keeps empty pieces, so "a,,b" gives three.
std::vector<std::string_view> split(std::string_view text, char separator);

/// Splits at runs of white space.
std::vector<std::string_view> words(std::string_view text);

/// The text before and after the first `separator`. The second is empty if there is none.
std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator);

std::string join(std::span<const std::string> parts, std::string_view separator);

/// Keeps the first of each, in order.
void drop_repeats(Strings& list);

/// What follows the last slash.
std::string_view base_name(std::string_view path);

/// What comes before the last slash.
std::string_view folder_of(std::string_view path);

bool starts_with_any(std::string_view text, std::span<const std::string_view> prefixes);
void replace_all(std::string& text, std::string_view part, std::string_view replacement);

/// The start of `text`, cut to at most `bytes` bytes and never inside a character.
std::string_view cut_to(std::string_view text, std::size_t bytes);

/// "muster: TEXT", as a line that is safe to print.
std::string message_line(std::string_view text);

/// The bytes that `hex` spells. Nothing unless it is all pairs of hexadecimal digits.
std::optional<std::string> from_hex(std::string_view hex);

/// FNV-1a, for what must hash the same in every release.
std::uint64_t stable_hash(std::string_view bytes, std::uint64_t hash = 0xCBF29CE484222325);

/// The text with each number replaced by 0. Copies of a message, and lines of progress, share it.
std::string mask_numbers(std::string_view text);

/// Adds `bytes` to `tail`, of which at least the last `kept` bytes and at most twice that remain.
void append_to_tail(std::string& tail, std::string_view bytes, std::size_t kept);

/// "1 host", "2 hosts".
std::string count_of(std::size_t count, std::string_view noun);

/// Accepts only the whole of `text`, and only a value that fits.
template <class Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

/// Accepts only the whole of `text`, and only a finite number.
std::optional<double> parse_real(std::string_view text);

/// Whether muster.toml accepts it as the name of a host, a queue, a group or a QOS.
bool is_plain_name(std::string_view name);

/// The byte order that a UTF-16 byte order mark at `start` announces. Nothing if there is no mark.
std::optional<std::endian> utf16_byte_order(std::string_view start);

/// Removes every whole UTF-16 character from `bytes`, and returns them as UTF-8. An unpaired
/// surrogate becomes U+FFFD. The first part of a character is left for the caller to complete.
std::string take_utf16(std::string_view& bytes, std::endian order);

/// Converts a file to UTF-8 with no byte order mark and LF line ends. Nothing else is changed.
std::string as_unix_text(std::string saved);

/// Undoes what editors and web pages do to a file of settings: byte order marks, UTF-16, CR and
/// CRLF line ends, no-break and zero-width spaces, curly quotes and typographic dashes.
std::string as_plain_text(std::string_view saved);

/// Writes control characters and bytes that are not UTF-8 as \xNN, so that a terminal shows them.
std::string printable(std::string_view bytes);

/// Quotes `word`, if it needs it, so that a POSIX shell reads it back as one word of plain text.
std::string shell_quote(std::string_view word);

/// Splits a command as a shell would, honouring quotes and backslashes, and expanding nothing.
Result<Strings> shell_words(std::string_view command);

/// The candidate that `typed` is most likely a mistyping of, if any is close.
std::optional<std::string> closest(std::string_view typed, std::span<const std::string> candidates);

}  // namespace muster

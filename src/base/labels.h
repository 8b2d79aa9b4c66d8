#pragma once

#include <array>
#include <optional>
#include <string_view>

/// Gives each enumerator a label, by which it travels and is stored, and defines `label(Enum)`:
///
///     MUSTER_LABELS(Colour, {kRed, "red"}, {kGreen, "green"})
///
/// A label that has been released is never given another meaning.
#define MUSTER_LABELS(Enum, ...)                                \
  constexpr auto labels_of(Enum) {                              \
    using enum Enum;                                            \
    return std::to_array<::muster::Label<Enum>>({__VA_ARGS__}); \
  }                                                             \
  constexpr std::string_view label(Enum value) { return ::muster::find_label(value); }

namespace muster {

template <class Enum>
struct Label {
  Enum value;
  std::string_view text;
};

template <class Enum>
concept Labelled = requires(Enum value) {
  labels_of(value);
};

template <class Enum>
inline constexpr auto kLabels = labels_of(Enum{});

template <class Enum>
constexpr std::string_view find_label(Enum value) {
  for (const auto& one : kLabels<Enum>) {
    if (one.value == value) return one.text;
  }
  return "";
}

template <Labelled Enum>
constexpr std::optional<Enum> from_label(std::string_view text) {
  for (const auto& one : kLabels<Enum>) {
    if (one.text == text) return one.value;
  }
  return std::nullopt;
}

}  // namespace muster

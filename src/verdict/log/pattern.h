#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/text.h"

namespace re2 {
class RE2;
}

namespace muster::verdict::log {

/// What a pattern can capture, with a placeholder such as {rank} or a group such as (?P<what>.+).
enum class Field : std::uint8_t {
  kRank,
  kTasks,  ///< srun's list of tasks, which are ranks only if srun started the ranks.
  kWorld,  ///< Open MPI's J in [[job,J],N]. Where it is 0, N numbers a daemon.
  kHost,
  kNid,  ///< Cray's node number.
  kSignal,
  kCode,
  kWait,  ///< A number that may be either a signal or an exit code.
  kStep,
  kWhat,
  kCause,
};
inline constexpr std::size_t kFieldCount = 11;

/// Where each field lies in a line. Being positions, they fit any line of the same shape.
class Captures {
 public:
  std::string_view in(std::string_view line, Field field) const {
    const Span span = spans_[slot_of(field)];
    return {line.data() + span.start, span.size};
  }

  /// Takes from `other` the fields that are still empty.
  void fill_from(const Captures& other);

 private:
  friend class Pattern;
  struct Span {
    std::uint16_t start = 0;
    std::uint16_t size = 0;
  };

  static constexpr std::size_t slot_of(Field field) {
    switch (field) {
      case Field::kRank:
        return 0;
      case Field::kTasks:
        return 1;
      case Field::kWorld:
        return 2;
      case Field::kHost:
        return 3;
      case Field::kNid:
        return 4;
      case Field::kSignal:
        return 5;
      case Field::kCode:
        return 6;
      case Field::kWait:
        return 7;
      case Field::kStep:
        return 8;
      case Field::kWhat:
        return 9;
      case Field::kCause:
        return 10;
    }
    return 0;
  }

  std::array<Span, kFieldCount> spans_{};
};

/// The most text that a pattern is tried on at once.
inline constexpr std::size_t kMaxLineBytes = 4096;

/// An RE2 expression with placeholders. It is compiled when first needed, since a log wakes only
/// a few of the hundreds that there are. Not for use by two threads at once.
class Pattern {
 public:
  explicit Pattern(std::string source);

  const std::string& source() const { return source_; }

  /// The runs of plain text that every match contains.
  const Strings& literals() const { return literals_; }

  /// The longest part of those that holds no digit. Lines without it need not be tried.
  const std::string& anchor() const { return anchor_; }

  /// Whether two lines that differ only in the values of their digits might match differently.
  bool tells_digits_apart() const { return tells_digits_apart_; }

  /// Says what is wrong with the expression, if anything.
  Result<void> check() const;

  bool match(std::string_view line, Captures& captures) const;

 private:
  const re2::RE2& compiled() const;

  std::string source_;
  Strings literals_;
  std::string anchor_;
  bool tells_digits_apart_ = false;
  mutable std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace muster::verdict::log

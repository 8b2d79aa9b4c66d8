#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace muster::verdict::log {

/// Consecutive lines of a log.
struct Excerpt {
  std::uint64_t first_line = 1;
  std::string text;
};

/// Keeps the parts of a log where a program's last words may be: the end, and the lines around each
/// marked one. The rest passes through, so the memory that it takes is bounded.
class Excerpts {
 public:
  /// Keeps the surroundings of a line of the text that is added next. Marks past a limit are
  /// ignored.
  void mark(std::uint64_t line);

  /// Takes the log's next lines, the first of which has this number.
  void add(std::string_view text, std::uint64_t first_line);

  /// The excerpts in order. No line is in two.
  std::vector<Excerpt> finish(std::uint64_t last_line);

 private:
  void keep_around_marks();
  void keep(std::uint64_t first, std::uint64_t last);

  std::vector<Excerpt> recent_;       ///< The latest few pieces.
  std::vector<std::uint64_t> marks_;  ///< Those whose surroundings have not been kept yet.
  std::size_t marks_taken_ = 0;
  std::vector<Excerpt> kept_;
  std::uint64_t next_unkept_ = 1;
};

}  // namespace muster::verdict::log

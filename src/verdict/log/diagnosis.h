#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "verdict/reading.h"

namespace muster::verdict::log {

struct Rule;

/// Reads the logs of one job, of any size, in bounded memory, and gives one verdict. Does no I/O.
class Diagnosis {
 public:
  /// The site's rules, from parse_site_rules, are tried before the built-in ones.
  explicit Diagnosis(std::vector<Rule> site_rules);
  Diagnosis();
  ~Diagnosis();

  /// Starts a file, or the rest of one, whose bytes then come in pieces of any size.
  void begin_file(std::string name, std::uint64_t first_line = 1);
  void feed(std::string_view bytes);
  void end_file();

  /// All three steps at once.
  void add_file(std::string name, std::string_view bytes);

  Reading reading(End end = End::kUnknown) const;

  /// Forgets the files so far, and reads these instead, at far less cost than a new Diagnosis.
  Reading read_tails(std::span<const Tail> tails, End end);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Reads short texts, such as the ends of a rank's output, by the built-in rules. The first call
/// takes 20 ms.
Reading read_tails(std::span<const Tail> tails, End end);

}  // namespace muster::verdict::log

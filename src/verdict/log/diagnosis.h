#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "verdict/verdict.h"

namespace muster::verdict::log {

struct Rule;

/// Reads the logs of one job, of any size, in bounded memory, and gives one verdict. Does no I/O.
class Diagnosis {
 public:
  /// The site's rules, from parse_site_rules, are tried before the built-in ones.
  explicit Diagnosis(std::vector<Rule> site_rules);
  Diagnosis();
  ~Diagnosis();

  /// Starts a file, whose bytes then come in pieces of any size.
  void begin_file(std::string name);
  void feed(std::string_view bytes);
  void end_file();

  /// All three steps at once.
  void add_file(std::string name, std::string_view bytes);

  Verdict verdict() const;

  /// Makes it ready for another job, at far less cost than a new one.
  void forget_files();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The verdict on a short text, such as the end of a rank's stderr, by the built-in rules.
/// The cause is kNone or kUnknown where the text explains nothing. The first call takes 20 ms.
Verdict diagnose_text(std::string_view text);

}  // namespace muster::verdict::log

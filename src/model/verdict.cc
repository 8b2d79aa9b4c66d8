#include "model/verdict.h"

#include <algorithm>

namespace muster::model {
namespace {

constexpr std::size_t kMostBytesOfLine = 450;
constexpr std::size_t kMostBytesOfName = 64;

void bound(std::string& text, std::size_t bytes = kMostBytesOfLine) {
  text = std::string(cut_to(printable(cut_to(text, bytes)), bytes));
}

void bound(Strings& lines, std::size_t count, std::size_t bytes = kMostBytesOfLine) {
  lines.resize(std::min(lines.size(), count));
  for (std::string& line : lines) bound(line, bytes);
}

}  // namespace

Verdict bounded(Verdict verdict) {
  for (std::string* text : {&verdict.summary, &verdict.last_words, &verdict.advice}) bound(*text);
  if (verdict.host) bound(*verdict.host, kMostBytesOfName);
  bound(verdict.hosts, 32, kMostBytesOfName);
  bound(verdict.stack, 16, kMostBytesOfLine / 2);
  bound(verdict.fallout, 4);
  bound(verdict.notes, 6);
  verdict.evidence.resize(std::min<std::size_t>(verdict.evidence.size(), 12));
  for (Evidence& item : verdict.evidence) {
    bound(item.text);
    bound(item.file, kMostBytesOfLine / 2);
  }
  verdict.replaced_hosts.resize(std::min<std::size_t>(verdict.replaced_hosts.size(), 4));
  for (ReplacedHost& replaced : verdict.replaced_hosts) {
    bound(replaced.host, kMostBytesOfName);
    bound(replaced.reason);
  }
  return verdict;
}

FirstFailure bounded(FirstFailure failure) {
  failure.verdict = bounded(std::move(failure.verdict));
  bound(failure.later, kMostBytesOfLine / 2);
  return failure;
}

std::string FirstFailure::text() const {
  const std::string subject = step           ? "step " + std::to_string(*step)
                              : is_of_launch ? "a launch"
                                             : "a command";
  return subject + " failed: " + verdict.headline();
}

}  // namespace muster::model

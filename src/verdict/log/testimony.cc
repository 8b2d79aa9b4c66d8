#include "verdict/log/testimony.h"

namespace muster::verdict::log {

namespace {

auto merit(const Testimony& one) {
  const bool is_plain = one.words->alarm >= Alarm::kFailure;
  return std::tuple(is_plain && !one.words->is_terse, is_plain && one.file->ends_on_error,
                    one.words->alarm, !one.words->text.empty());
}

}  // namespace

std::vector<Evidence> Testimony::quotes() const {
  std::vector<Evidence> quotes = words->quotes;
  for (Evidence& quote : quotes) quote.file = file->name;
  return quotes;
}

std::optional<Testimony> final_testimony(const Findings& findings) {
  std::optional<Testimony> best;
  for (const LogFile& file : findings.files) {
    const Testimony one{&file.last_words, &file};
    if (file.ends_on_error && (!best || merit(one) > merit(*best))) best = one;
  }
  return best;
}

Testimony testimony_for(const Finding* root, const Findings& findings) {
  const LogFile& own = findings.files[root != nullptr ? root->file : 0];
  Testimony best{root != nullptr ? &root->words : &own.last_words, &own};
  const bool is_passed_on = root == nullptr || !reports_cause(root->role);
  // Unless the program chose its end, only an error that it had not got over can explain that.
  const bool is_chosen = root == nullptr || root->role == Role::kAbort ||
                         root->role == Role::kExit || root->role == Role::kVerdict;
  const bool is_enough = best.words->alarm == Alarm::kError && !best.words->is_terse;
  if (!is_passed_on || (root != nullptr && is_enough)) return best;
  for (const LogFile& file : findings.files) {
    const Testimony other{&file.last_words, &file};
    if (&file != &own && (is_chosen || file.ends_on_error) && merit(other) > merit(best))
      best = other;
  }
  return best;
}

}  // namespace muster::verdict::log

#include "importer/audit.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <set>
#include <tuple>

#include "base/host_list.h"
#include "dialect/slurm_values.h"
#include "importer/setting_table.h"

namespace muster::importer {
namespace {

bool has_key(const Setting& setting, std::string_view keys) {
  const auto fold = [](unsigned char c) { return std::tolower(c); };
  return std::ranges::any_of(words(keys), [&](std::string_view key) {
    return std::ranges::equal(key, setting.key, {}, fold, fold);
  });
}

bool is_unlimited(const Setting* setting) {
  if (setting == nullptr) return true;
  const std::string word = lower_case(setting->value);
  return word.empty() || word == "unlimited" || word == "infinite" || word == "-1";
}

/// A password stays out of the report, which anybody may read.
std::string subject_of(const Setting& setting) {
  const bool is_secret = lower_case(setting.key).ends_with("pass") ||
                         contains(lower_case(setting.value), "pass") ||
                         (contains(setting.value, "://") && contains(setting.value, "@"));
  constexpr std::size_t kMostShown = 200;
  const std::string_view shown = is_secret ? "" : cut_to(setting.value, kMostShown);
  return fmt::format("{}={}{}", setting.key, shown, shown == setting.value ? "" : "...");
}

}  // namespace

void Record::inherit(const Record& defaults) {
  settings_.insert(settings_.begin() + (settings_.empty() ? 0 : 1), defaults.settings_.begin(),
                   defaults.settings_.end());
}

Setting* Record::find(std::string_view keys) const {
  const auto found = std::find_if(settings_.rbegin(), settings_.rend(),
                                  [&](const Setting* one) { return has_key(*one, keys); });
  return found == settings_.rend() ? nullptr : *found;
}

Setting* Record::take(std::string_view keys) const {
  Setting* last = nullptr;
  for (Setting* one : settings_) {
    if (has_key(*one, keys)) (last = one)->is_settled = true;
  }
  return last;
}

std::string Record::text(std::string_view keys) const {
  const Setting* found = take(keys);
  return found != nullptr ? found->value : "";
}

Strings Record::list(std::string_view keys) const {
  Strings items;
  const std::string all = text(keys);
  for (const std::string_view item : split(all, ',')) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

bool Record::mentions(std::string_view keys, std::string_view word) const {
  const Setting* found = find(keys);
  const std::string all = found != nullptr ? lower_case(found->value) : "";
  return std::ranges::count(split(all, ','), word, trim) != 0;
}

void Record::dismiss() const {
  for (Setting* one : settings_) one->is_settled = true;
}

void Audit::note(Fate fate, Setting& setting, std::string advice) {
  setting.is_settled = true;
  notes_.push_back({fate, setting.place, subject_of(setting), std::move(advice)});
}

void Audit::refuse(Error error) {
  if (!fault_) fault_ = std::move(error);
}

void Audit::refuse(const Setting& setting, std::string_view cause, std::string remedy) {
  refuse({fmt::format("in {}, {}", subject_of(setting), cause), setting.place, std::move(remedy)});
}

std::optional<std::uint64_t> Audit::count(const Setting* setting) {
  if (is_unlimited(setting)) return std::nullopt;
  std::string_view digits = setting->value;
  const bool is_in_k = digits.ends_with('k') || digits.ends_with('K');
  if (is_in_k) digits.remove_suffix(1);
  const auto found = parse_integer<std::uint32_t>(digits);
  if (found) return std::uint64_t{*found} * (is_in_k ? 1024 : 1);
  refuse(*setting, "the value must be a whole number");
  return std::nullopt;
}

std::optional<Duration> Audit::minutes(const Setting* setting) {
  if (is_unlimited(setting) || lower_case(setting->value) == "none") return std::nullopt;
  const auto time = dialect::slurm::parse_time(setting->value);
  if (!time) refuse(*setting, time.error().cause, time.error().remedy);
  return time ? std::optional(std::min(*time, kTenYears)) : std::nullopt;
}

std::optional<double> Audit::real(const Setting* setting) {
  if (is_unlimited(setting)) return std::nullopt;
  const auto found = parse_non_negative(setting->value);
  if (!found) refuse(*setting, "the value must be a number");
  return found;
}

bool Audit::is_yes(const Setting* setting) {
  const std::string word = setting != nullptr ? lower_case(setting->value) : "no";
  if (word == "yes" || word == "up" || word == "true" || word == "1") return true;
  if (word != "no" && word != "down" && word != "false" && word != "0")
    refuse(*setting, "the value must be YES or NO");
  return false;
}

Strings Audit::hosts(const Setting& setting) {
  if (trim(setting.value).empty()) return {};
  auto names = expand_hosts(setting.value);
  if (!names) refuse(setting, names.error().cause, names.error().remedy);
  if (names && !std::ranges::all_of(*names, is_plain_name)) {
    refuse(setting, "a name has more than letters, digits, '-', '_' and '.'",
           "if this is a template, import the file that is made from it");
  }
  return names.value_or(Strings{});
}

std::vector<Note> Audit::finish() {
  for (Setting& setting : settings_) {
    if (setting.is_settled) continue;
    auto [fate, advice] = advice_on(setting);
    note(fate, setting, std::move(advice));
  }
  std::vector<Note> notes;
  std::set<std::tuple<std::string_view, std::string_view, std::string_view>> seen;
  for (const Note& one : notes_) {
    if (seen.emplace(one.place, one.subject, one.advice).second) notes.push_back(one);
  }
  std::ranges::stable_sort(notes, {}, &Note::fate);
  return notes;
}

std::optional<double> parse_non_negative(std::string_view text) {
  const auto value = parse_real(text);
  return value >= 0 ? value : std::nullopt;
}

std::string format_notes(std::span<const Note> notes, std::size_t most_places) {
  constexpr std::array<std::string_view, 4> kHeadings{
      "MORE OPEN THAN SLURM. Settle these before users come:",
      "CLOSED UNTIL YOU ACT, so as not to allow more than Slurm did:", "DIFFERENT FROM SLURM:",
      "NOT NEEDED:"};
  std::vector<std::vector<const Note*>> sets;
  std::map<std::pair<Fate, std::string_view>, std::size_t> index;
  for (const Note& note : notes) {
    const auto [entry, is_new] = index.try_emplace({note.fate, note.advice}, sets.size());
    if (is_new) sets.emplace_back();
    sets[entry->second].push_back(&note);
  }
  std::string text;
  std::optional<Fate> fate;
  for (const std::vector<const Note*>& set : sets) {
    if (std::exchange(fate, set.front()->fate) != set.front()->fate)
      text += fmt::format("{}\n\n", kHeadings.at(static_cast<std::size_t>(*fate)));
    for (const Note* note : std::span(set).first(std::min(set.size(), most_places)))
      text += fmt::format("  {}: {}\n", printable(note->place), printable(note->subject));
    if (set.size() > most_places) text += fmt::format("  and {} more\n", set.size() - most_places);
    std::string line;
    for (const std::string_view word : words(set.front()->advice)) {
      if (line.size() + word.size() > 90) text += fmt::format("     {}\n", std::exchange(line, ""));
      line += " " + printable(word);
    }
    text += fmt::format("     {}\n\n", line);
  }
  return text;
}

}  // namespace muster::importer

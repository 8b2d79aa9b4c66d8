#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/units.h"

/// Turns Slurm's files into Muster's. Nothing in this folder does any I/O.
namespace muster::importer {

/// What Slurm's files describe. A key means different things in each.
enum class Scope : std::uint8_t { kCluster, kNode, kPartition, kGres, kSwitch, kAssociation, kQos };

/// One KEY=VALUE in a file of Slurm's.
struct Setting {
  Scope scope{};
  std::string key;  ///< As it was written.
  std::string value;
  std::string place;        ///< "FILE:LINE".
  bool is_settled = false;  ///< It has been carried over, or has a note.
};

/// What has become of a setting that was not carried over as it stood. The gravest comes first.
enum class Fate : std::uint8_t {
  kOpener,    ///< Muster allows something that Slurm did not.
  kClosed,    ///< Muster refuses something that Slurm allowed, rather than allow too much.
  kChanged,   ///< Muster behaves differently.
  kUnneeded,  ///< Muster has no use for it, or does the same without it.
};

struct Note {
  Fate fate{};
  std::string place;
  std::string subject;  ///< Usually "KEY=VALUE".
  std::string advice;
};

/// The settings of one node, partition, account or the like.
class Record {
 public:
  void add(Setting& setting) { settings_.push_back(&setting); }

  /// Puts these before its own, which therefore win.
  void inherit(const Record& defaults);

  /// The first setting, which says what a line is about. There must be one.
  Setting& head() const { return *settings_.front(); }

  /// The last setting with one of `keys`, which are separated by spaces and may be in any case.
  /// Null if there is none.
  Setting* find(std::string_view keys) const;

  /// Like `find`, and the caller answers for carrying the setting over or for a note on it.
  Setting* take(std::string_view keys) const;

  /// Takes the value, or gives an empty text.
  std::string text(std::string_view keys) const;

  /// Takes a list with commas. It is empty if there is no such setting.
  Strings list(std::string_view keys) const;

  /// Whether the list has this word, in any case. It takes nothing.
  bool mentions(std::string_view keys, std::string_view word) const;

  /// Takes all its settings, for a record that has a note as a whole.
  void dismiss() const;

  const std::vector<Setting*>& settings() const { return settings_; }

 private:
  std::vector<Setting*> settings_;
};

/// Holds every setting that was read, so that none is dropped without a note. It also keeps the
/// first fault, so the readers of values simply give nothing for a malformed one.
class Audit {
 public:
  Setting& add(Setting setting) { return settings_.emplace_back(std::move(setting)); }

  void note(Fate fate, Setting& setting, std::string advice);
  void note(Note note) { notes_.push_back(std::move(note)); }

  /// Makes the whole import fail.
  void refuse(Error error);
  void refuse(const Setting& setting, std::string_view cause, std::string remedy = {});
  const std::optional<Error>& fault() const { return fault_; }

  /// Each gives nothing for a null setting, and for one that says that there is no limit.
  std::optional<std::uint64_t> count(const Setting* setting);
  std::optional<Duration> minutes(const Setting* setting);
  std::optional<double> real(const Setting* setting);

  /// False for a null setting.
  bool is_yes(const Setting* setting);

  Strings hosts(const Setting& setting);

  /// Gives each setting that is not settled its note from the table. Returns all the notes, the
  /// gravest first, and each only once.
  std::vector<Note> finish();

 private:
  std::deque<Setting> settings_;
  std::vector<Note> notes_;
  std::optional<Error> fault_;
};

/// Accepts only the whole of `text`, and only a number that is finite and not negative.
std::optional<double> parse_non_negative(std::string_view text);

/// The notes under a heading for each fate, with those that give the same advice together. Only
/// `most_places` of those are listed.
std::string format_notes(std::span<const Note> notes, std::size_t most_places);

}  // namespace muster::importer

#include "importer/slurm_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace muster::importer {
namespace {

constexpr std::size_t kMostFiles = 1000;
constexpr std::string_view kBlanks = " \t\v\f";

std::string_view without_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kBlanks), text.size()));
}

/// Adds a line without its comment and its escapes. Says whether the next line continues it.
bool append_line(std::string_view line, std::string& text) {
  for (std::size_t i = 0; i < line.size() && line[i] != '#'; ++i) {
    if (line[i] == '\\') {
      const std::string_view rest = line.substr(i + 1);
      const std::string_view next = without_blanks(rest);
      if (next.empty() || (next.starts_with('#') && !rest.starts_with('#'))) return true;
      ++i;
    }
    text += line[i];
  }
  return false;
}

/// Removes KEY=VALUE from the front of `text`. There may be blanks around the '='.
std::optional<Setting> take_pair(std::string_view& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos) return std::nullopt;
  std::string_view key = trim(text.substr(0, equals));
  if (key.ends_with('+')) key.remove_suffix(1);
  if (!is_plain_name(trim(key))) return std::nullopt;
  text = without_blanks(text.substr(equals + 1));
  const std::size_t close = text.starts_with('"') ? text.find('"', 1) : std::string_view::npos;
  const bool is_quoted = close != std::string_view::npos;
  const std::size_t end =
      is_quoted ? close + 1 : std::min(text.find_first_of(kBlanks), text.size());
  Setting setting{
      .key = std::string(trim(key)),
      .value = std::string(is_quoted ? text.substr(1, close - 1) : text.substr(0, end))};
  text = without_blanks(text.substr(end));
  return setting;
}

std::optional<Scope> scope_opened_by(const std::string& key) {
  if (key == "partitionname") return Scope::kPartition;
  if (key == "nodename" || key == "nodeset" || key == "downnodes" || key == "frontendname" ||
      key == "poweraction")
    return Scope::kNode;
  return std::nullopt;
}

class FileReader {
 public:
  FileReader(std::string path, Scope scope, const ReadFile& read, Audit& audit)
      : top_(std::move(path)), scope_(scope), read_(read), audit_(audit) {}

  std::vector<Record> read_all() && {
    if (const auto saved = read_(top_); saved) {
      read_text(top_, *saved);
    } else {
      audit_.refuse(saved.error());
    }
    return std::move(records_);
  }

 private:
  void read_text(const std::string& path, std::string_view saved) {
    open_.push_back(path);
    const std::string plain = as_plain_text(saved);
    const auto lines = split(plain, '\n');
    for (std::size_t i = 0; i < lines.size() && !audit_.fault(); ++i) {
      const std::string place = fmt::format("{}:{}", path, i + 1);
      std::string text;
      while (append_line(lines[i], text) && i + 1 < lines.size()) ++i;
      const auto parts = words(text);
      if (parts.size() == 2 && lower_case(parts[0]) == "include") {
        include(std::string(parts[1]), place);
      } else {
        read_line(trim(text), place);
      }
    }
    open_.pop_back();
  }

  void include(std::string name, const std::string& place) {
    replace_all(name, "%c", lower_case(cluster_name_));
    std::string path = name.starts_with('/') ? name : beside(top_, name);
    auto saved = read_(path);
    // Slurm's files are often imported from a copy of their folder.
    if (const std::string copy = beside(top_, base_name(name));
        !saved && saved.error().kind == Error::Kind::kNotFound && read_(copy)) {
      audit_.note({Fate::kChanged, place, "Include " + name,
                   fmt::format("There is no such file, so {} was read in its place.", copy)});
      saved = read_(path = copy);
    }
    if (!saved) {
      audit_.refuse({saved.error().cause, place, "put that file beside " + top_});
    } else if (std::ranges::count(open_, path) != 0 || ++files_ > kMostFiles) {
      audit_.refuse(
          {fmt::format("{} includes itself, or over {} files are included", path, kMostFiles),
           place});
    } else {
      read_text(path, *saved);
    }
  }

  void read_line(std::string_view text, const std::string& place) {
    Scope scope = scope_;
    for (bool is_first = true; !text.empty(); is_first = false) {
      auto setting = take_pair(text);
      if (!setting) {
        // The rest of the line could be a password with a blank in it.
        return audit_.refuse({fmt::format("'{}' is not KEY=VALUE", cut_to(words(text).front(), 40)),
                              place,
                              "put a value that has blanks in quotes; if this is a template, "
                              "import the file that is made from it"});
      }
      const std::string key = lower_case(setting->key);
      const auto opened = scope == Scope::kCluster ? scope_opened_by(key) : std::nullopt;
      if (is_first || opened) records_.emplace_back();
      setting->scope = scope = opened.value_or(scope);
      setting->place = place;
      if (key == "clustername") cluster_name_ = setting->value;
      records_.back().add(audit_.add(std::move(*setting)));
    }
  }

  std::string top_;
  Scope scope_;
  const ReadFile& read_;
  Audit& audit_;
  std::string cluster_name_;
  Strings open_;
  std::size_t files_ = 0;
  std::vector<Record> records_;
};

/// Of a key that is given twice, Slurm takes the last value. A few keys make a list instead.
void note_repeats(const Record& record, Audit& audit) {
  std::map<std::string, Setting*> last;
  for (Setting* setting : record.settings()) {
    const std::string key = lower_case(setting->key);
    if (key == "slurmctldhost" || key.starts_with("prolog") || key.starts_with("epilog")) continue;
    if (Setting* earlier = std::exchange(last[key], setting))
      audit.note(Fate::kUnneeded, *earlier, "It is set again later, and the last value counts.");
  }
}

/// A line named DEFAULT adds to the defaults of the lines that follow it.
std::vector<Record> with_defaults(const std::vector<Record>& lines, Audit& audit) {
  std::vector<Record> records;
  std::map<std::string, Setting*> defaults;
  std::vector<Setting*> unused;
  for (const Record& line : lines) {
    line.head().is_settled = true;
    if (lower_case(line.head().value) == "default") {
      for (Setting* one : std::span(line.settings()).subspan(1)) {
        defaults[lower_case(one->key)] = one;
        unused.push_back(one);
      }
      continue;
    }
    Record inherited;
    for (const auto& [key, one] : defaults) {
      if (line.find(key) != nullptr) continue;
      inherited.add(*one);
      std::erase(unused, one);
    }
    records.emplace_back(line).inherit(inherited);
  }
  for (Setting* one : unused) audit.note(Fate::kUnneeded, *one, "No line takes this default.");
  return records;
}

}  // namespace

std::string beside(std::string_view path, std::string_view name) {
  return fmt::format("{}{}", path.substr(0, path.rfind('/') + 1), name);
}

std::vector<Record> read_slurm_file(const std::string& path, Scope scope, const ReadFile& read,
                                    Audit& audit) {
  return FileReader(path, scope, read, audit).read_all();
}

SlurmConf read_slurm_conf(const std::string& path, const ReadFile& read, Audit& audit) {
  SlurmConf conf;
  for (const Record& line : read_slurm_file(path, Scope::kCluster, read, audit)) {
    if (line.head().scope == Scope::kCluster) {
      for (Setting* setting : line.settings()) conf.cluster.add(*setting);
      continue;
    }
    note_repeats(line, audit);
    const std::string key = lower_case(line.head().key);
    if (key == "frontendname" || key == "poweraction") {
      line.dismiss();
      audit.note(Fate::kChanged, line.head(),
                 "Muster has no such line. Each node runs its own agent, and [power] says how "
                 "nodes are switched.");
      continue;
    }
    (key == "nodename"    ? conf.nodes
     : key == "nodeset"   ? conf.node_sets
     : key == "downnodes" ? conf.down_nodes
                          : conf.partitions)
        .push_back(line);
  }
  note_repeats(conf.cluster, audit);
  conf.nodes = with_defaults(conf.nodes, audit);
  conf.partitions = with_defaults(conf.partitions, audit);
  return conf;
}

}  // namespace muster::importer

// A node's GPUs and named resources. slurm.conf says how many there are, and gres.conf which.
#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"
#include "importer/site.h"
#include "model/spec.h"

namespace muster::importer {
namespace {

/// "4", or "4G" for a resource such as bandwidth.
std::optional<std::uint64_t> parse_gres_count(std::string_view text) {
  const auto plain = parse_integer<std::uint64_t>(text);
  const bool has_unit = !text.empty() && contains("kmgtp", text.substr(text.size() - 1));
  return plain || !has_unit ? plain : parse_bytes(text);
}

/// Reads one "NAME[:TYPE][:no_consume][:COUNT]".
void add_item(std::string_view item, Setting& setting, Gres& gres, Audit& audit) {
  auto parts = split(cut(item, '(').first, ':');
  const auto stated = parts.size() > 1 ? parse_gres_count(parts.back()) : std::nullopt;
  if (stated) parts.pop_back();
  const bool is_consumed = std::erase(parts, "no_consume") == 0;
  const std::uint64_t count = stated.value_or(1);
  const bool is_gpu = !parts.empty() && parts[0] == "gpu";
  if (parts.empty() || parts.size() > 2 || !std::ranges::all_of(parts, is_plain_name) ||
      count > (is_gpu ? model::kMaxGpus - gres.gpu_types.size() : model::kMaxNamedCount))
    return audit.refuse(setting, fmt::format("'{}' is not like gpu:2 or gpu:a100:2", item));
  if (parts[0] == "mps" || parts[0] == "shard")
    return audit.note(
        Fate::kClosed, setting,
        "A job cannot have a part of a GPU by mps or shard. Divide the GPUs with MIG.");
  if (!is_consumed)
    audit.note(
        Fate::kChanged, setting,
        "Every resource is used up by the jobs that hold it. For no_consume, use a feature.");
  if (is_gpu) {
    gres.gpu_types.insert(gres.gpu_types.end(), count,
                          std::string(parts.size() == 2 ? parts[1] : ""));
    return;
  }
  if (parts.size() == 2)
    audit.note(Fate::kChanged, setting,
               "Only GPUs have types. Jobs ask for any other resource by its name alone.");
  gres.named[std::string(parts[0])] += count;
}

/// The types of the GPUs that these lines list, by the numbers of their device files.
std::multimap<std::uint32_t, std::string> devices_in(const std::vector<const Record*>& lines,
                                                     Audit& audit) {
  std::multimap<std::uint32_t, std::string> devices;
  for (const Record* line : lines) {
    const std::string name = lower_case(line->text("Name"));
    const std::string type = lower_case(line->text("Type"));
    line->take("NodeName Count");
    Setting* files = line->take("File Files");
    if (Setting* several = line->take("MultipleFiles"))
      audit.note(Fate::kUnneeded, *several, "Each agent finds its GPUs' files, and those of MIG.");
    if (files == nullptr || name == "mps" || name == "shard") continue;
    if (name != "gpu") {
      audit.note(
          Fate::kOpener, *files,
          "Only the files of GPUs are kept from other jobs. Any other resource is only counted.");
      continue;
    }
    for (const std::string& file : expand_hosts(files->value).value_or(Strings{})) {
      const auto number =
          parse_integer<std::uint32_t>(file.substr(file.find_last_not_of("0123456789") + 1));
      if (file.starts_with("/dev/nvidia") && number) {
        devices.emplace(*number, type);
      } else {
        audit.note(Fate::kChanged, *files,
                   "Muster finds NVIDIA's and AMD's GPUs by their drivers, and not by this file. "
                   "See what muster nodes shows.");
      }
    }
  }
  return devices;
}

}  // namespace

Gres gres_of(const Record& node, const std::vector<const Record*>& lines, Site& site) {
  Gres gres;
  Setting* setting = node.take("Gres");
  if (setting == nullptr) return gres;
  const std::string all = lower_case(setting->value);
  std::string_view rest = all == "(null)" ? "" : std::string_view(all);
  while (!rest.empty()) {
    // As `slurmd -C` prints it, an item can end in its sockets: "gpu:4(S:0,1)".
    const std::size_t open = rest.find_first_of(",(");
    const std::size_t end =
        rest.find(',', open != rest.npos && rest[open] == '(' ? rest.find(')', open) : 0);
    add_item(rest.substr(0, end), *setting, gres, site.audit);
    rest = end == rest.npos ? "" : rest.substr(end + 1);
  }

  const auto devices = devices_in(lines, site.audit);
  if (devices.empty() || gres.gpu_types.empty()) return gres;
  Strings types;
  for (const auto& [number, type] : devices) types.push_back(type);
  if (devices.rbegin()->first >= devices.size()) {
    site.audit.note(Fate::kOpener, *setting,
                    "gres.conf leaves out some of these nodes' GPUs, and Muster takes the first "
                    "ones. It may give jobs a GPU that Slurm kept back.");
  }
  const bool is_untyped = std::ranges::all_of(gres.gpu_types, &std::string::empty);
  const bool are_plain = std::ranges::all_of(types, is_plain_name);
  if (are_plain && types.size() == gres.gpu_types.size() &&
      (is_untyped || std::ranges::is_permutation(types, gres.gpu_types))) {
    gres.gpu_types = types;
  } else if (types.size() != gres.gpu_types.size() ||
             !std::ranges::all_of(types, &std::string::empty)) {
    site.audit.note(
        Fate::kChanged, *setting,
        "gres.conf lists other GPUs than this, which was followed. Check gpus in [[nodes]].");
  }
  return gres;
}

}  // namespace muster::importer

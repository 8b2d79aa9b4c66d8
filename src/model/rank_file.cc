#include "model/rank_file.h"

#include <fmt/core.h>

#include <map>

#include "resource/binding_text.h"

namespace muster::model {
namespace {

struct RankLine {
  std::uint32_t rank = 0;
  Host host;
  resource::ListedCpus cpus{.unit = resource::Level::kCore};
};

Result<void> read_cores(std::string_view slots, resource::ListedCpus& cpus) {
  if (contains(slots, ":")) {
    cpus.socket = parse_integer<std::uint32_t>(cut(slots, ':').first);
    if (cpus.socket) slots = cut(slots, ':').second;
  }
  if (slots == "*") return {};
  return resource::parse_numbers(slots).map([&](const auto& numbers) { cpus.numbers = numbers; });
}

Result<RankLine> parse_rank_line(std::string line) {
  replace_all(line, "=", " = ");
  const auto parts = words(line);
  const bool has_slots = parts.size() == 7 && parts[4].starts_with("slot") && parts[5] == "=";
  const bool is_whole = (parts.size() == 4 || has_slots) && parts[0] == "rank" && parts[2] == "=";
  const auto rank = is_whole ? parse_integer<std::uint32_t>(parts[1]) : std::nullopt;
  if (!rank) {
    return fail({.cause = "cannot understand the line",
                 .remedy = "write it as rank 0=NAME slot=0-3, or slot=SOCKET:CORES"});
  }
  RankLine read{*rank, {std::string(parts[3])}};
  if (!parts[3].starts_with("+n")) {
    const auto hosts = mentions_in_list(parts[3]);
    if (!hosts) return fail(hosts.error());
    read.host = {hosts->front().name, 0, hosts->front().user};
  }
  return read_cores(has_slots ? parts[6] : "*", read.cpus).map([&] { return read; });
}

}  // namespace

Result<RankFile> parse_rank_file(std::string_view saved, std::string_view file_name) {
  const std::string plain = as_plain_text(saved);
  std::map<std::uint32_t, RankLine> lines;
  std::size_t line_number = 0;
  for (const std::string_view whole : split(plain, '\n')) {
    ++line_number;
    const std::string_view text = trim(cut(whole, '#').first);
    if (text.empty()) continue;
    auto line = parse_rank_line(std::string(text));
    if (line && !lines.emplace(line->rank, *line).second)
      line = fail({.cause = fmt::format("rank {} has a line already", line->rank)});
    if (!line) {
      line.error().place = fmt::format("{}:{}", file_name, line_number);
      return fail(line.error());
    }
  }
  RankFile file;
  for (const auto& [rank, line] : lines) {
    if (rank != file.hosts.size()) break;
    file.hosts.push_back(line.host);
    file.cpus.push_back(line.cpus);
  }
  if (!lines.empty() && file.hosts.size() == lines.size()) return file;
  return fail({fmt::format("rank {} has no line", file.hosts.size()), std::string(file_name),
               "give each rank one, from rank 0"});
}

}  // namespace muster::model

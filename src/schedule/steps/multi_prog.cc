#include "schedule/steps/multi_prog.h"

#include <fmt/core.h>

#include <numeric>

#include "base/host_list.h"
#include "model/spec_text.h"

namespace muster::schedule {

Result<std::vector<model::Program>> parse_multi_prog(std::string_view saved,
                                                     std::string_view file_name,
                                                     std::uint32_t tasks) {
  const std::string plain = as_plain_text(saved);
  std::vector<Strings> commands(tasks);
  std::size_t line_number = 0;
  for (const std::string_view line : split(plain, '\n')) {
    const std::string place = fmt::format("{}:{}", file_name, ++line_number);
    if (trim(line).empty() || trim(line).starts_with('#')) continue;
    const Strings words = shell_words(line).value_or(Strings{});
    std::vector<std::uint32_t> ranks = expand_numbers(words.size() < 2 ? "" : words[0]);
    if (words.size() >= 2 && words[0] == "*") {
      ranks.resize(tasks);
      std::iota(ranks.begin(), ranks.end(), 0);
    }
    if (ranks.empty()) return fail({"this is not a list of tasks and a command", place});
    for (std::size_t offset = 0; offset < ranks.size(); ++offset) {
      const std::uint32_t rank = ranks[offset];
      if (rank >= tasks || !commands[rank].empty()) continue;
      for (const std::string& word : std::span(words).subspan(1)) {
        commands[rank].push_back(
            model::replace_fields(word, [&](char letter) -> std::optional<std::string> {
              if (letter != 't' && letter != 'o') return std::nullopt;
              return std::to_string(letter == 't' ? rank : offset);
            }));
      }
    }
  }
  std::vector<model::Program> programs;
  for (std::uint32_t rank = 0; rank < tasks; ++rank) {
    if (commands[rank].empty()) {
      return fail({fmt::format("there is no command for task {}", rank), std::string(file_name)});
    }
    if (programs.empty() || programs.back().arguments != commands[rank]) {
      programs.push_back({.arguments = commands[rank]});
    }
    ++programs.back().ranks;
  }
  return programs;
}

}  // namespace muster::schedule

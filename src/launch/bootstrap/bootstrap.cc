#include "launch/bootstrap/bootstrap.h"

#include <algorithm>

namespace muster::launch {

std::optional<CallFailure> Bootstrap::explain(ExitStatus status, std::string_view errors) const {
  constexpr std::size_t kMaxQuoted = 200;
  // The shepherd's own message says most. Otherwise we take the last line, which follows any
  // banner.
  const auto lines = split(trim(errors), '\n');
  const auto own =
      std::ranges::find_if(lines, [](auto l) { return contains(l, "muster-shepherd"); });
  const std::string said(trim(own != lines.end() ? *own : lines.back()).substr(0, kMaxQuoted));

  CallFailure failure{{.text = said.empty() ? "its shepherd " + status.text() : said}};
  if (contains(said, "cannot connect back")) {
    failure.problem.advice =
        "let the hosts reach each other's TCP ports; a firewall may be in the way";
  } else if (contains(said, "no ticket arrived")) {
    failure.problem.text = "a login script has read the stdin that was meant for the shepherd";
    failure.problem.is_of_login = true;
    failure.problem.advice =
        "have ~/.bashrc and its like read stdin only in interactive shells; with --rsh, see that "
        "the command passes stdin on, which ssh -n does not";
    failure.max_tries = 1;
  } else if (status.code == 126 || status.code == 127) {
    failure.problem.advice = "install this version of Muster at the same path on every host";
    failure.max_tries = 2;  // An automounter can miss once.
  }
  return failure;
}

}  // namespace muster::launch

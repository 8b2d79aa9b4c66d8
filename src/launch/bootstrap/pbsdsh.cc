#include <algorithm>

#include "launch/bootstrap/bootstrap.h"
#include "os/self.h"

namespace muster::launch {
namespace {

/// Uses only what TORQUE's and OpenPBS's pbsdsh have in common: `-n INDEX -- PROGRAM`. TORQUE alone
/// has -h, and -o means a different thing in each. Neither passes on stdin or the environment.
class Pbsdsh final : public Bootstrap {
 public:
  Pbsdsh(Strings lines, Environment environment)
      : lines_(std::move(lines)), environment_(std::move(environment)) {}

  TicketBy ticket_by() const override { return TicketBy::kFile; }
  bool reports_on_stdout() const override { return true; }

  os::Process command(std::span<const model::Host> hosts, const Strings& shepherd) const override {
    const auto index = std::ranges::find(lines_, hosts.front().name) - lines_.begin();
    Strings arguments = knock_first(hosts.front());
    arguments.insert(arguments.end(), {"pbsdsh", "-n", std::to_string(index), "--"});
    arguments.insert(arguments.end(), shepherd.begin(), shepherd.end());
    return {.arguments = arguments, .environment = environment_};
  }

  /// OpenPBS's exits with 0 whatever became of the task, and prints "task 0x00000002 exit status
  /// 1".
  std::optional<CallFailure> explain(ExitStatus status, std::string_view errors) const override {
    constexpr std::string_view kStatus = " exit status ";
    const std::size_t at = errors.rfind(kStatus);
    if (!status.ok() || at == std::string_view::npos) return Bootstrap::explain(status, errors);
    const int code =
        parse_integer<int>(trim(cut(errors.substr(at + kStatus.size()), '\n').first)).value_or(1);
    constexpr int kCannotExecute = 254;
    constexpr int kSignalled = 256;
    if (code > kSignalled) return Bootstrap::explain({.signal = code - kSignalled}, "");
    return Bootstrap::explain({.code = code == kCannotExecute ? 127 : code}, "");
  }

 private:
  /// TORQUE's daemon on this node starts nothing else, for minutes, while it tries to connect to a
  /// dead node. So it hears only of nodes that have just answered on the port that it will use.
  Strings knock_first(const model::Host& host) const {
    const std::string port(value_of(environment_, "PBS_MOMPORT"));
    const bool is_torque = value_of(environment_, "PBS_VERSION").starts_with("TORQUE");
    if (!is_torque || !parse_integer<std::uint16_t>(port)) return {};
    return {os::installed_file("muster"), "cluster", "knock", host.name, port};
  }

  Strings lines_;
  Environment environment_;
};

}  // namespace

std::unique_ptr<Bootstrap> pbsdsh(Strings node_file_lines, Environment environment) {
  return std::make_unique<Pbsdsh>(std::move(node_file_lines), std::move(environment));
}

}  // namespace muster::launch

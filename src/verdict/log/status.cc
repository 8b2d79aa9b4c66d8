#include "verdict/log/status.h"

#include <strings.h>

#include <array>
#include <csignal>

namespace muster::verdict::log {
namespace {

constexpr int kShellSignalBase = 128;
constexpr int kLastSignal = 31;

/// How the names and descriptions start, as far as is needed to tell them apart.
constexpr auto kSignalNames = std::to_array<std::pair<std::string_view, int>>({
    {"Killed", SIGKILL},  {"Terminated", SIGTERM}, {"Seg", SIGSEGV},     {"SIGSEGV", SIGSEGV},
    {"SIGTERM", SIGTERM}, {"SIGKILL", SIGKILL},    {"Abort", SIGABRT},   {"SIGABRT", SIGABRT},
    {"SIGIOT", SIGABRT},  {"Bus", SIGBUS},         {"SIGBUS", SIGBUS},   {"Float", SIGFPE},
    {"SIGFPE", SIGFPE},   {"Illegal", SIGILL},     {"SIGILL", SIGILL},   {"Trace", SIGTRAP},
    {"SIGTRAP", SIGTRAP}, {"Interrupt", SIGINT},   {"SIGINT", SIGINT},   {"Hangup", SIGHUP},
    {"SIGHUP", SIGHUP},   {"Broken", SIGPIPE},     {"SIGPIPE", SIGPIPE}, {"CPU", SIGXCPU},
    {"SIGXCPU", SIGXCPU}, {"File", SIGXFSZ},       {"SIGXFSZ", SIGXFSZ}, {"SIGUSR1", SIGUSR1},
    {"SIGUSR2", SIGUSR2}, {"SIGQUIT", SIGQUIT},    {"SIGSYS", SIGSYS},   {"IOT", SIGABRT},
});

std::optional<int> parse_signal(std::string_view text) {
  if (const auto number = parse_integer<int>(text)) {
    return *number > 0 && *number <= SIGRTMAX ? number : std::nullopt;
  }
  for (const auto& [name, signal] : kSignalNames) {
    if ((text[0] | 0x20) == (name[0] | 0x20) && text.size() >= name.size() &&
        strncasecmp(text.data(), name.data(), name.size()) == 0) {
      return signal;
    }
  }
  return std::nullopt;
}

/// Shells add 128 to a signal, and PBS adds 256.
ExitStatus from_code(int code) {
  for (const int base : {kShellSignalBase, 2 * kShellSignalBase}) {
    if (code > base && code <= base + kLastSignal) return {.signal = code - base};
  }
  return {.code = code};
}

/// Hydra prints signals and exit codes alike, and Python negates signals.
ExitStatus from_either(int value) {
  if (value < -1 && value >= -kLastSignal) return {.signal = -value};
  for (const int signal : {SIGILL, SIGABRT, SIGFPE, SIGKILL, SIGSEGV, SIGTERM}) {
    if (value == signal) return {.signal = signal};
  }
  return from_code(value);
}

std::optional<ExitStatus> status_in(const RuleMatch& match) {
  if (const std::string_view text = match[Field::kSignal]; !text.empty()) {
    if (const auto signal = parse_signal(text)) return ExitStatus{.signal = *signal};
  }
  if (const auto code = parse_integer<int>(match[Field::kCode])) return from_code(*code);
  if (const auto value = parse_integer<int>(match[Field::kWait])) return from_either(*value);
  return std::nullopt;
}

bool is_harmless(int signal) {
  return signal == SIGCHLD || signal == SIGCONT || signal == SIGTSTP || signal == SIGWINCH;
}

/// An error that is printed as a warning gets the next weaker role.
Role allow_for_hedging(const Rule& rule, std::string_view text) {
  const bool can_hedge = rule.role == Role::kSuspect || (rule.role == Role::kFault && rule.broad);
  if (!can_hedge || !(contains(text, "arning: ") || contains(text, "WARNING: "))) return rule.role;
  return rule.role == Role::kFault ? Role::kSuspect : Role::kWarning;
}

std::pair<Role, Cause> interpret(ExitStatus status) {
  if (status.ok()) return {Role::kSuccess, Cause::kNone};
  if (is_harmless(status.signal)) return {Role::kNoise, Cause::kUnknown};
  if (status.code == 126 || status.code == 127) return {Role::kExit, Cause::kMissingProgram};
  switch (status.signal) {
    case 0:
      return {Role::kExit, Cause::kAppExit};
    case SIGILL:
      return {Role::kFault, Cause::kIllegalInstruction};
    case SIGABRT:
      return {Role::kAbort, Cause::kAppCrash};
    case SIGKILL:
      return {Role::kKilled, Cause::kUnknown};
    case SIGXCPU:
      return {Role::kEnding, Cause::kTimeLimit};
    case SIGXFSZ:
      return {Role::kFault, Cause::kResourceLimit};
    default:
      if (is_crash_signal(status.signal)) return {Role::kCrash, Cause::kAppCrash};
      return {Role::kFallout, Cause::kUnknown};
  }
}

/// The machine is blamed only for what a user cannot cause, and a loose rule may have caught a
/// program's own remark.
std::optional<Blame> blame_by(const Rule& rule) {
  if (rule.blame || rule.from_site || usual_blame(rule.cause) != Blame::kMachine) return rule.blame;
  if (const auto blame = blame_for_limit(rule.cause)) return blame;
  return rule.broad || rule.role == Role::kSuspect ? std::optional(Blame::kUnknown) : std::nullopt;
}

Meaning read_verdict(const RuleMatch& match) {
  const std::optional<Cause> cause = from_label<Cause>(match[Field::kCause]);
  if (!cause) return {Role::kNoise, Cause::kUnknown};
  // The rest of the job's script can still fail after a good run.
  if (*cause == Cause::kNone) return {Role::kSuccess, Cause::kNone};
  return {Role::kVerdict, *cause};
}

}  // namespace

Meaning meaning_of(const RuleMatch& match) {
  const Rule& rule = match.rule;
  if (rule.role == Role::kVerdict) return read_verdict(match);
  if (rule.role != Role::kStatus)
    return {allow_for_hedging(rule, match.text), rule.cause, blame_by(rule)};
  const std::optional<ExitStatus> status = status_in(match);
  if (!status) return {Role::kNoise, Cause::kUnknown};
  const auto [role, cause] = interpret(*status);
  return {role, cause, rule.blame, status};
}

}  // namespace muster::verdict::log

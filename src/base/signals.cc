#include "base/signals.h"

#include <fmt/core.h>

#include <csignal>
#include <cstring>

#include "base/text.h"

namespace muster {

std::string signal_name(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
}

std::string describe_signal(int signal) {
  const char* meaning = sigdescr_np(signal);
  // These names say it all: "SIGKILL (killed)" would only repeat itself.
  if (meaning == nullptr || signal == SIGKILL || signal == SIGTERM) return signal_name(signal);
  return fmt::format("{} ({})", signal_name(signal), lower_case(meaning));
}

bool is_request_to_end(int signal) {
  return signal == SIGTERM || signal == SIGKILL || signal == SIGHUP || signal == SIGINT;
}

bool is_crash_signal(int signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL ||
         signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

std::string ExitStatus::text() const {
  return signal != 0 ? fmt::format("was killed by {}", describe_signal(signal))
                     : fmt::format("exited with status {}", code);
}

}  // namespace muster

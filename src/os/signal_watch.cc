#include "os/signal_watch.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <thread>

namespace muster::os {

SignalWatch::SignalWatch(EventLoop& loop, const std::vector<int>& signals,
                         std::function<void(int)> on_signal) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  // Whoever started us may have ignored SIGCHLD, which would throw away every exit status.
  for (const int signal : signals) std::signal(signal, SIG_DFL);

  fd_ = Fd(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  readable_ = loop.when_readable(fd_.get(), [fd = fd_.get(), on_signal = std::move(on_signal)] {
    signalfd_siginfo info{};
    if (read(fd, &info, sizeof info) > 0) on_signal(static_cast<int>(info.ssi_signo));
  });
}

std::vector<int> with_hang_up(std::vector<int> signals) {
  struct sigaction hang_up {};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) signals.push_back(SIGHUP);
  return signals;
}

void start_thread(std::function<void()> work) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  std::thread(std::move(work)).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace muster::os

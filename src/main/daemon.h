#pragma once

#include <csignal>

#include "os/children.h"

namespace muster::main_program {

/// The parts that every daemon shares. It quits at SIGTERM, which leaves the jobs running.
struct Daemon {
  os::EventLoop loop;
  os::Children children{loop};
  std::function<void()> on_hang_up = [] {};
  os::SignalWatch signals{loop, {SIGTERM, SIGINT, SIGHUP, os::kShutdownSignal}, [this](int signal) {
                            signal == SIGHUP ? on_hang_up() : loop.stop();
                          }};
};

}  // namespace muster::main_program

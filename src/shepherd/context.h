#pragma once

#include <functional>
#include <string>

#include "os/children.h"
#include "os/event_loop.h"
#include "wire/messages.h"

namespace muster::shepherd {

/// Between SIGTERM and SIGKILL, when nobody is left to hear how a process ends.
inline constexpr Duration kGraceWithoutLeader = 500ms;

/// What every part of a shepherd works with.
struct Context {
  os::EventLoop& loop;
  os::Children& children;
  const wire::Job& job;
  std::string host;  ///< This host, by the name that the leader knows it by.
  std::function<void(const wire::Message&)> tell_leader;
};

}  // namespace muster::shepherd

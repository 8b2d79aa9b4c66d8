#pragma once

#include <functional>

#include "os/fd.h"
#include "web/http.h"

namespace muster::web {

/// Answers one request on each connection, on a thread of its own, until the process is ended.
[[noreturn]] void serve(os::Fd listener, const std::function<Response(const Request&)>& answer);

}  // namespace muster::web

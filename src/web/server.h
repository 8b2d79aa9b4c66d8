#pragma once

#include <functional>

#include "os/fd.h"
#include "web/certificate_files.h"
#include "web/http.h"

namespace muster::web {

/// Answers one request on each connection, on a thread of its own, until the process is ended.
/// It speaks only TLS, unless `certificates` is null.
[[noreturn]] void serve(os::Fd listener, CertificateFiles* certificates,
                        const std::function<Response(const Request&)>& answer);

}  // namespace muster::web

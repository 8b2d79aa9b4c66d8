#pragma once

#include "web/http.h"

namespace muster::web {

/// Turns away requests that another site has made a browser send. This is the second line of
/// defence: a token travels in a header that only our own pages can set, and never in a cookie,
/// which a browser would also give to every other port of the host.
struct Guard {
  bool checks_host = true;  ///< Only plain HTTP on loopback needs it.
  std::string url;          ///< The URL by which users reach us, if it has been given.

  /// On loopback, a name other than ours is that of a site which has pointed its own name here.
  Result<void> check_host(const Request& request) const;
  Result<void> check_origin(const Request& request) const;
};

}  // namespace muster::web

#pragma once

/// Stands between OpenPMIx and its listening socket, by defining `bind` and `accept`.
///
/// OpenPMIx has no way to be given a socket, yet ranks are already waiting on the one that the
/// shepherd made. And it believes whatever user id a client states, while any user of the host can
/// reach the port and ask it to spawn a program. Here the kernel is asked instead.
namespace muster::shepherd::pmix {

/// Connections wait in the socket's queue until this is called.
void start_accepting();

}  // namespace muster::shepherd::pmix

#pragma once

#include <string>

#include "base/environment.h"
#include "shepherd/rank_places.h"
#include "wire/messages.h"

/// A host's part in `muster run --torch`.
namespace muster::shepherd {

/// The address that gloo would choose from this host's name. Empty if no other host could reach
/// that, as when /etc/hosts gives the name to 127.0.1.1. Asks the name service, and so may hang.
std::string address_of_own_name();

/// The address from which `socket` reaches its peer. Empty if the peer is on this host too.
std::string address_toward_peer(int socket);

/// The variables that all of this host's ranks get, unless the user has set them. `named_ip` is the
/// result of `address_of_own_name`.
Environment torch_defaults(const wire::Job& job, const wire::StartWorld& world,
                           const LocalWorld& local, const std::string& named_ip);

/// The variables that say where a rank stands.
Environment torch_place(const wire::Job& job, const wire::Layout& layout, const LocalWorld& local,
                        const RankPlace& place);

}  // namespace muster::shepherd

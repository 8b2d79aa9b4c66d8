#include "os/network.h"

#include <gtest/gtest.h>
#include <poll.h>
#include <unistd.h>

namespace muster::os {
namespace {

TEST(Network, TheKernelNamesTheOwnerOfALoopbackPeer) {
  const auto listener = listen_on_loopback();
  const auto client = start_connecting({"127.0.0.1", listener->port});
  pollfd waiting{.fd = listener->socket.get(), .events = POLLIN};
  ASSERT_EQ(poll(&waiting, 1, -1), 1);
  const Fd server = accept_from(listener->socket.get());
  EXPECT_EQ(loopback_peer(server.get()), geteuid());
  EXPECT_TRUE(is_acknowledged(server.get()));
}

TEST(Network, LoopbackIsTheAddressOfLastResort) {
  EXPECT_TRUE(own_addresses(1).back().is_loopback());
}

}  // namespace
}  // namespace muster::os

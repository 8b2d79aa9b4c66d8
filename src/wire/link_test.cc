#include "wire/link.h"

#include <gtest/gtest.h>

#include <csignal>

#include "base/text.h"
#include "wire/tls.h"

namespace muster::wire {
namespace {

/// What a server receives of `frames`, up to the last of them or the end of the connection.
Strings carry(const Strings& frames, char client_key, char server_key) {
  std::signal(SIGPIPE, SIG_IGN);
  os::EventLoop loop;
  Tls client_tls(std::string(kKeyBytes, client_key));
  Tls server_tls(std::string(kKeyBytes, server_key));
  auto sockets = os::make_socket_pair();
  Strings received;
  const auto receive = [&](std::string_view frame) {
    received.emplace_back(frame);
    if (received.size() == frames.size()) loop.stop();
  };
  const Link server(loop, server_tls.secure(std::move(sockets->ours), Tls::Role::kServer),
                    {.on_frame = receive, .on_close = [&] { loop.stop(); }});
  Link client(loop, client_tls.secure(std::move(sockets->theirs), Tls::Role::kClient),
              {.on_close = [] {}});
  for (const std::string& frame : frames) client.send("", std::make_shared<std::string>(frame));
  loop.run();
  return received;
}

TEST(Link, CarriesFramesOfAnySizeInOrder) {
  const Strings frames{"a", "", std::string(3 * kMiB, 'b'), "c"};
  EXPECT_TRUE(carry(frames, 'k', 'k') == frames);
}

TEST(Link, APeerWithAnotherKeyGetsNothingThrough) { EXPECT_EQ(carry({"a"}, 'x', 'k'), Strings{}); }

TEST(Link, AnOversizedFrameCostsTheConnection) {
  os::EventLoop loop;
  auto sockets = os::make_socket_pair();
  ASSERT_TRUE(os::write_all(sockets->theirs.get(), "\xFF\xFF\xFF\xFF"));
  bool closed = false;
  const Link link(loop, plain_stream(std::move(sockets->ours)), {.on_close = [&] {
                    closed = true;
                    loop.stop();
                  }});
  loop.run();
  EXPECT_TRUE(closed);
}

}  // namespace
}  // namespace muster::wire

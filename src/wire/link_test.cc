#include "wire/link.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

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
  for (const std::string& frame : frames) client.send("", frame);
  loop.run();
  return received;
}

TEST(Link, CarriesFramesOfAnySizeInOrder) {
  const Strings frames{"a", "", std::string(3 * kMiB, 'b'), "c"};
  EXPECT_TRUE(carry(frames, 'k', 'k') == frames);
}

RC_GTEST_PROP(Link, CarriesFramesAroundTheSizeOfItsInbox, ()) {
  const auto size = rc::gen::oneOf(rc::gen::inRange<std::size_t>(0, 9000),
                                   rc::gen::inRange<std::size_t>(16 * kKiB - 8, 16 * kKiB + 4),
                                   rc::gen::just<std::size_t>(40'000));
  Strings frames;
  for (const std::size_t bytes : *rc::gen::container<std::vector<std::size_t>>(8, size))
    frames.emplace_back(bytes, static_cast<char>('a' + frames.size()));
  RC_ASSERT(carry(frames, 'k', 'k') == frames);
}

TEST(Link, AFrameThatIsKeptIsNotOverwrittenByTheNext) {
  os::EventLoop loop;
  auto sockets = os::make_socket_pair();
  std::vector<Bytes> kept;
  const Link server(loop, plain_stream(std::move(sockets->ours)),
                    {.on_frame = [&](const Bytes& frame) {
                      kept.push_back(frame);
                      if (kept.size() == 2) loop.stop();
                    }});
  Link client(loop, plain_stream(std::move(sockets->theirs)), {});
  for (const char letter : {'a', 'b'}) client.send(std::string(kMiB, letter));
  loop.run();
  EXPECT_TRUE(kept.at(0).view() == std::string(kMiB, 'a'));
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

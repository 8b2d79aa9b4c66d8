#include "client/client.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "os/command.h"
#include "os/files.h"
#include "os/local_socket.h"
#include "os/self.h"

namespace muster::client {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kLengthBytes = sizeof(std::uint32_t);
constexpr Duration kReplyLimit = 60s;
constexpr Duration kSayAfter = 3s;

/// For how long a silent controller is waited for, in one try.
std::optional<Duration> reply_limit(protocol::Latency latency, Duration patience) {
  if (latency == protocol::Latency::kUnbounded) return std::nullopt;
  if (latency == protocol::Latency::kLong) return kReplyLimit;
  return std::clamp<Duration>(2 * patience, 5s, kReplyLimit);
}

/// Every way in which a reply can say no becomes a Refused.
std::optional<protocol::Reply> read_reply(std::string_view frame) {
  auto received = protocol::decode_reply(frame);
  if (received.fault == protocol::FrameFault::kOldRelease) {
    return protocol::refusal({.cause = "this host's musterd is of release 0.1, and did nothing",
                              .remedy = "let its jobs end, and then restart it from this release",
                              .kind = Error::Kind::kUnsupported});
  }
  const auto* unsupported =
      received.message ? std::get_if<protocol::Unsupported>(&*received.message) : nullptr;
  if (unsupported == nullptr) return std::move(received.message);
  return protocol::refusal({.cause = "the controller " + describe(*unsupported),
                            .remedy = "it is older than this command, and must be upgraded first",
                            .kind = Error::Kind::kUnsupported});
}

bool becomes_ready(int socket, short event, std::optional<Duration> limit) {
  pollfd entry{.fd = socket, .events = event};
  return TEMP_FAILURE_RETRY(poll(&entry, 1, limit ? static_cast<int>(limit->count()) : -1)) == 1;
}

}  // namespace

Result<Client> Client::open(const Environment& environment, Say say) {
  Client client;
  auto location = config::locate(environment);
  if (!location) return fail(location.error());
  client.location_ = std::move(*location);
  client.environment_ = environment;
  client.say_ = say ? std::move(say) : [](const std::string&) {};
  if (const std::string_view text = value_of(environment, "MUSTER_PATIENCE"); !text.empty()) {
    auto patience = parse_duration(text);
    if (!patience)
      return fail({patience.error().cause, "MUSTER_PATIENCE", patience.error().remedy});
    client.patience_ = *patience;
  }
  return client;
}

Client Client::with_token(std::string token) const {
  Client other;
  other.location_ = location_;
  other.environment_ = environment_;
  other.say_ = say_;
  other.patience_ = patience_;
  other.token_ = std::move(token);
  return other;
}

Result<void> Client::enter_folder() {
  if (chdir(location_.folder.c_str()) != 0)
    return fail(system_error("cannot enter " + location_.folder));
  if (location_.folder != config::kSystemFolder) location_.folder = ".";
  return {};
}

bool Client::exists() const {
  return !location_.is_personal() ||
         access(fmt::format("{}/{}", location_.folder, location_.host).c_str(), F_OK) == 0;
}

Result<void> Client::connect() {
  auto socket = os::connect_to(location_.controller_socket());
  if (!socket && !location_.is_personal()) socket = os::connect_to(location_.agent_socket());
  if (!socket) {
    return fail({.cause = fmt::format("no musterd answers on {}", location_.host),
                 .place = location_.run_folder(),
                 .remedy = "this host needs a running controller or agent"});
  }
  socket_ = std::move(*socket);
  was_reached_ = true;
  return {};
}

Result<void> Client::start_personal_cluster(bool announce) {
  // It returns once the daemon listens. Each job brings its own environment.
  const auto result = os::run_command({.arguments = {os::installed_file("musterd"), "personal"},
                                       .environment = environment_,
                                       .grouping = os::Grouping::kOwnSession},
                                      kReplyLimit);
  if (!result) return fail(result.error());
  if (!result->status.ok()) {
    return fail(
        {.cause = fmt::format("cannot start the personal cluster: {}", trim(result->errors))});
  }
  if (announce) {
    say_(fmt::format(
        "started a personal cluster on {}; it keeps its queue in {}, and exits when idle",
        location_.host, location_.folder));
  }
  if (const std::string_view note = trim(result->output); !note.empty()) say_(std::string(note));
  return {};
}

Result<std::string> Client::frame_of(const protocol::Call& call) const {
  std::string frame = protocol::encode_call(call);
  if (!token_.empty()) frame = protocol::encode_call(protocol::WithToken{token_, frame});
  if (frame.size() > protocol::kMaxCallBytes) {
    return fail({.cause = "the request is larger than the limit of " +
                          format_bytes(protocol::kMaxCallBytes)});
  }
  const std::uint32_t length = htonl(static_cast<std::uint32_t>(frame.size()));
  return frame.insert(0, reinterpret_cast<const char*>(&length), kLengthBytes);
}

bool Client::send_frame(std::string_view frame) {
  while (!frame.empty()) {
    const ssize_t count = send(socket_.get(), frame.data(), frame.size(), MSG_NOSIGNAL);
    if (count < 0 && (errno != EAGAIN || !becomes_ready(socket_.get(), POLLOUT, kReplyLimit)))
      return false;
    if (count > 0) frame.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

void Client::send_ahead(const protocol::Call& call) {
  auto frame = frame_of(call);
  if (!frame || !socket_ || !sent_ahead_.empty()) return;
  sent_ahead_ = std::move(*frame);
  if (!send_frame(sent_ahead_)) socket_.close();
}

std::optional<std::string> Client::receive_frame(std::optional<Duration> limit) {
  std::string bytes;
  while (becomes_ready(socket_.get(), POLLIN, limit) &&
         os::read_some(socket_.get(), bytes) != os::ReadStatus::kEnd) {
    if (bytes.size() < kLengthBytes) continue;
    std::uint32_t length = 0;
    std::memcpy(&length, bytes.data(), kLengthBytes);
    if (bytes.size() - kLengthBytes >= ntohl(length)) return bytes.substr(kLengthBytes);
  }
  return std::nullopt;
}

Result<protocol::Reply> Client::exchange(const protocol::Call& call) {
  was_unanswered_ = false;
  const auto frame = frame_of(call);
  if (!frame) return fail(frame.error());
  // The reply to another call is on its way, and only a new connection is rid of it.
  if (!sent_ahead_.empty() && sent_ahead_ != *frame) socket_.close();
  bool is_sent = !std::exchange(sent_ahead_, {}).empty() && socket_;
  const protocol::CallRules& rules = rules_of(call);
  const auto limit = reply_limit(rules.latency, patience_);

  const auto began = Clock::now();
  std::optional<Clock::time_point> troubled_since;
  bool may_be_done = false;
  bool has_said = false;
  for (Duration pause = 5ms;; pause = std::min<Duration>(2 * pause, 500ms)) {
    Result<void> trouble = socket_ ? Result<void>() : connect();
    if (!trouble && location_.is_personal()) {
      const auto started = start_personal_cluster(std::holds_alternative<protocol::Submit>(call));
      if (!started) return fail(started.error());
      trouble = connect();
    }
    if (trouble) {
      const auto bytes =
          std::exchange(is_sent, false) || send_frame(*frame) ? receive_frame(limit) : std::nullopt;
      auto reply = bytes ? read_reply(*bytes) : std::nullopt;
      const auto* refused = reply ? std::get_if<protocol::Refused>(&*reply) : nullptr;
      if (reply && refused == nullptr) return std::move(*reply);
      trouble = fail(refused != nullptr
                         ? Error{refused->cause, refused->place, refused->remedy, refused->kind}
                         : Error{.cause = "the controller did not reply"});
      if (refused != nullptr && !refused->is_temporary) return fail(trouble.error());
      may_be_done = may_be_done || refused == nullptr;
      socket_.close();
    }

    if (!troubled_since) troubled_since = limit ? began : Clock::now();
    const auto waited = Clock::now() - *troubled_since;
    if ((waited >= patience_ && (limit || !was_reached_)) ||
        (may_be_done && !rules.is_repeatable)) {
      was_unanswered_ = true;
      if (may_be_done) trouble.error().remedy = "it may have been done even so: see muster jobs";
      return fail(trouble.error());
    }
    if (waited >= kSayAfter && !std::exchange(has_said, true)) {
      say_(printable(trouble.error().cause) + "; still trying");
    }
    std::this_thread::sleep_for(pause);
  }
}

void Client::await_hang_up() { static_cast<void>(receive_frame(kReplyLimit)); }

}  // namespace muster::client

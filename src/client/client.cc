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

bool is_repeatable(const Call& call) {
  if (std::holds_alternative<AddNote>(call)) return false;
  const auto* act = std::get_if<Act>(&call);
  return act == nullptr || (act->verb != Act::Verb::kSignal && act->verb != Act::Verb::kRequeue);
}

/// For how long a silent controller is waited for, in one try.
std::optional<Duration> reply_limit(const Call& call, Duration patience) {
  if (std::holds_alternative<Wait>(call) || std::holds_alternative<RunStep>(call))
    return std::nullopt;
  if (std::holds_alternative<ReadOutput>(call)) return kReplyLimit;
  return std::clamp<Duration>(2 * patience, 5s, kReplyLimit);
}

bool becomes_ready(int socket, short event, std::optional<Duration> limit) {
  pollfd entry{.fd = socket, .events = event};
  return TEMP_FAILURE_RETRY(poll(&entry, 1, limit ? static_cast<int>(limit->count()) : -1)) == 1;
}

}  // namespace

Result<Client> Client::open(const Environment& environment, Say say) {
  Client client;
  auto location = locate(environment);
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

Client Client::with_pass(std::string pass) const {
  Client other;
  other.location_ = location_;
  other.environment_ = environment_;
  other.say_ = say_;
  other.patience_ = patience_;
  other.pass_ = std::move(pass);
  return other;
}

Result<void> Client::enter_folder() {
  if (chdir(location_.folder.c_str()) != 0)
    return fail(system_error("cannot enter " + location_.folder));
  if (location_.folder != kSystemFolder) location_.folder = ".";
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
  return {};
}

std::optional<std::string> Client::send_and_receive(const std::string& frame,
                                                    std::optional<Duration> limit) {
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t count = send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && (errno != EAGAIN || !becomes_ready(socket_.get(), POLLOUT, kReplyLimit))) {
      return std::nullopt;
    }
    if (count > 0) rest.remove_prefix(static_cast<std::size_t>(count));
  }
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

Result<Reply> Client::exchange(const Call& call) {
  was_unanswered_ = false;
  std::string frame = encode_call(call);
  if (!pass_.empty()) frame = encode_call(WithPass{pass_, frame});
  if (frame.size() > kMaxCallBytes) {
    return fail(
        {.cause = "the request is larger than the limit of " + format_bytes(kMaxCallBytes)});
  }
  const std::uint32_t length = htonl(static_cast<std::uint32_t>(frame.size()));
  frame.insert(0, reinterpret_cast<const char*>(&length), kLengthBytes);
  const auto limit = reply_limit(call, patience_);

  const auto began = Clock::now();
  std::optional<Clock::time_point> troubled_since;
  bool may_be_done = false;
  bool has_said = false;
  for (Duration pause = 5ms;; pause = std::min<Duration>(2 * pause, 500ms)) {
    Result<void> trouble = socket_ ? Result<void>() : connect();
    if (!trouble && location_.is_personal()) {
      const auto started = start_personal_cluster(std::holds_alternative<Submit>(call));
      if (!started) return fail(started.error());
      trouble = connect();
    }
    if (trouble) {
      const auto bytes = send_and_receive(frame, limit);
      auto reply = bytes ? decode_reply(*bytes) : std::nullopt;
      const auto* refused = reply ? std::get_if<Refused>(&*reply) : nullptr;
      if (reply && refused == nullptr) return std::move(*reply);
      trouble = fail(refused != nullptr
                         ? Error{refused->cause, refused->place, refused->remedy, refused->kind}
                         : Error{.cause = "the controller did not reply"});
      if (refused != nullptr && !refused->is_passing) return fail(trouble.error());
      may_be_done = may_be_done || refused == nullptr;
      socket_.close();
    }

    if (!troubled_since) troubled_since = limit ? began : Clock::now();
    const auto waited = Clock::now() - *troubled_since;
    if ((waited >= patience_ && (limit || !was_reached_)) ||
        (may_be_done && !is_repeatable(call))) {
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

void Client::await_hang_up() { static_cast<void>(send_and_receive("", kReplyLimit)); }

Result<void> Client::for_each_job(ListJobs query, const std::function<void(JobView&)>& visit) {
  while (true) {
    auto page = ask<JobPage>(query);
    if (!page) return fail(page.error());
    for (JobView& view : page->jobs) visit(view);
    if (!page->more_after) return {};
    query.after = *page->more_after;
    query.ended_since = page->more_since;
  }
}

}  // namespace muster::client

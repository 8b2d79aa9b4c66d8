#include "launch/control.h"

#include <fmt/core.h>
#include <unistd.h>

#include "os/local_socket.h"

namespace muster::launch {
namespace {

constexpr Duration kReplyLimit = 90s;

std::string name_prefix() { return fmt::format("muster-run.{}.", geteuid()); }
std::string socket_name(pid_t leader) { return name_prefix() + std::to_string(leader); }

}  // namespace

ControlServer::ControlServer(os::EventLoop& loop, Sampler& sampler)
    : loop_(loop), sampler_(sampler) {
  auto listener = os::listen_locally(socket_name(getpid()));
  if (!listener) return;  // The job runs on, without `muster stacks`.
  listener_ = std::move(*listener);
  acceptable_ = loop.when_readable(listener_.get(), [this] { accept(); });
}

void ControlServer::accept() {
  os::Fd socket = os::accept_from(listener_.get());
  if (!os::own_peer(socket.get())) return;
  const auto client = clients_.emplace(clients_.end());
  const auto on_frame = [this, client](const wire::Bytes& frame) {
    const auto message = wire::open_message(frame);
    if (!message || !std::holds_alternative<wire::SampleRanks>(*message)) return;
    sampler_.sample({}, [asker = std::weak_ptr(*client)](wire::RankSamples samples) {
      if (const auto link = asker.lock()) wire::send(*link, std::move(samples));
    });
  };
  *client = std::make_shared<wire::Link>(
      loop_, wire::plain_stream(std::move(socket)),
      wire::Link::Handlers{.on_frame = on_frame,
                           .on_close = [this, client] { clients_.erase(client); }});
}

std::vector<pid_t> running_leaders() {
  std::vector<pid_t> leaders;
  for (const std::string& name : os::local_listeners(name_prefix())) {
    if (const auto pid = parse_integer<pid_t>(name.substr(name_prefix().size())))
      leaders.push_back(*pid);
  }
  return leaders;
}

Result<wire::RankSamples> ask_for_stacks(pid_t leader) {
  auto socket = os::connect_locally(socket_name(leader));
  if (!socket || !os::own_peer(socket->get())) {
    return fail({.cause = fmt::format("process {} is not a muster run of yours", leader)});
  }
  os::EventLoop loop;
  Result<wire::RankSamples> answer =
      fail({.cause = "the job did not answer", .remedy = "it may have ended, or be suspended"});
  const auto on_frame = [&](const wire::Bytes& frame) {
    auto message = wire::open_message(frame);
    if (auto* samples = message ? std::get_if<wire::RankSamples>(&*message) : nullptr) {
      answer = std::move(*samples);
    }
    loop.stop();
  };
  wire::Link link(loop, wire::plain_stream(std::move(*socket)),
                  {.on_frame = on_frame, .on_close = [&] { loop.stop(); }});
  wire::send(link, wire::SampleRanks{});
  const os::Subscription deadline = loop.after(kReplyLimit, [&] { loop.stop(); });
  loop.run();
  return answer;
}

}  // namespace muster::launch

#include "shepherd/pmi/sockets.h"

#include <sys/socket.h>

namespace muster::shepherd::pmi {
namespace {

constexpr std::size_t kMaxLineBytes = 256 * kKiB;  // Twice the longest argument that exec takes.

}  // namespace

Sockets::Sockets(const Context& context, std::function<void(const wire::Message&)> on_message)
    : loop_(context.loop),
      on_message_(std::move(on_message)),
      server_(context.job.launch_name, context.host) {}

Result<os::Fd> Sockets::open(ProcessId process) {
  auto pair = os::make_socket_pair();
  if (!pair) return fail(pair.error());
  Client& client = clients_[process];
  client.socket = std::move(pair->ours);
  client.readable = loop_.when_readable(client.socket.get(), [this, process] { read(process); });
  return std::move(pair->theirs);
}

void Sockets::close(ProcessId process) {
  if (clients_.contains(process)) read(process);
  clients_.erase(process);
}

void Sockets::read(ProcessId process) {
  Client& client = clients_.at(process);
  const os::ReadStatus status = os::read_some(client.socket.get(), client.unread);
  std::string_view rest = client.unread;
  while (const auto request = take_request(rest)) {
    perform(request->is_frame ? server_.on_frame(process, request->text)
                              : server_.on_line(process, request->text));
  }
  client.unread.erase(0, client.unread.size() - rest.size());
  if (status == os::ReadStatus::kEnd || client.unread.size() > kMaxLineBytes)
    clients_.erase(process);
}

void Sockets::perform(const Effects& effects) {
  for (const Effect& effect : effects) {
    if (const auto* message = std::get_if<wire::Message>(&effect)) {
      on_message_(*message);
    } else if (const auto client = clients_.find(std::get<Reply>(effect).to);
               client != clients_.end()) {
      // A rank awaits each reply before it asks again, so there is always room for one.
      const std::string& bytes = std::get<Reply>(effect).bytes;
      send(client->second.socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    }
  }
}

}  // namespace muster::shepherd::pmi

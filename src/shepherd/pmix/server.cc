#include "shepherd/pmix/server.h"

#include <pmix_server.h>

#include "base/overloaded.h"
#include "shepherd/pmix/gateway.h"
#include "shepherd/pmix/listener_hooks.h"
#include "shepherd/pmix/requests.h"

namespace muster::shepherd::pmix {

Server::Server(Worlds worlds, std::size_t waiting_worlds)
    : worlds_(std::move(worlds)),
      waiting_worlds_(waiting_worlds),
      link_(loop_, wire::plain_stream(os::Fd(kLinkFd)),
            {.on_frame =
                 [this](const wire::Bytes& frame) {
                   if (const auto message = wire::open_message(frame)) on_message(*message);
                 },
             .on_close = [this] { loop_.stop(); }}) {}

Result<void> Server::run() {
  result_ = worlds_.start_server(requests_to(*this));
  if (waiting_worlds_ == 0) start_accepting();
  if (result_) loop_.run();
  return result_;
}

void Server::tell(wire::Message message, std::function<void()> then) {
  loop_.post([this, message = std::move(message), then = std::move(then)] {
    wire::send(link_, message);
    if (then) then();
  });
}

void Server::on_message(const wire::Message& message) {
  std::visit(Overloaded{
                 [this](const wire::StartWorld& world) {
                   add_world(world);
                   wire::send(link_, wire::WorldRegistered{world.layout.world});
                   if (waiting_worlds_ > 0 && --waiting_worlds_ == 0) start_accepting();
                 },
                 [this](const wire::ForgetWorld& world) { worlds_.forget(world.world); },
                 [this](const wire::Fetch& request) { fetch(request); },
                 [this](const wire::Answer& answer) {
                   // Ranks ask about a world as soon as they hear of it, so it must be known first.
                   for (const wire::Layout& layout : answer.layouts) add_world({layout});
                   if (auto pending = awaited_.extract(answer.question.number))
                     pending.mapped()(answer);
                 },
                 [](const auto&) {},
             },
             message);
}

void Server::add_world(const wire::StartWorld& world) {
  if (auto added = worlds_.add(world); !added) {
    result_ = std::move(added);
    loop_.stop();
  }
}

void Server::fetch(const wire::Fetch& request) {
  struct Pending {
    Server* server;
    wire::Question question;
  };
  const auto on_data = [](pmix_status_t status, char* data, std::size_t size, void* context) {
    const std::unique_ptr<Pending> pending(static_cast<Pending*>(context));
    pending->server->tell(
        wire::Answer{pending->question, status == PMIX_SUCCESS, std::string(data, data + size)});
  };
  const pmix_proc_t process = worlds_.to_pmix(request.process);
  auto* pending = new Pending{this, request.question};
  const pmix_status_t status = PMIx_server_dmodex_request(&process, on_data, pending);
  if (status != PMIX_SUCCESS) on_data(status, nullptr, 0, pending);
}

}  // namespace muster::shepherd::pmix

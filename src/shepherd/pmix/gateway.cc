#include "shepherd/pmix/gateway.h"

#include <fmt/core.h>
#include <pmix_version.h>
#include <unistd.h>

#include <csignal>

#include "os/self.h"

namespace muster::shepherd::pmix {

Gateway::Gateway(const Context& context, std::string scratch_directory,
                 std::function<void(const wire::Message&)> on_message)
    : context_(context),
      scratch_(std::move(scratch_directory)),
      on_message_(std::move(on_message)) {
  auto listener = os::listen_on_loopback();
  if (!listener) return;  // Programs that do not use PMIx can still run.
  listener_ = std::move(*listener);
  first_connection_ =
      context.loop.when_readable(listener_.socket.get(), [this] { start_server(); });
}

void Gateway::add_world(wire::StartWorld world, std::function<void()> on_ready) {
  const WorldId id = world.layout.world;
  const wire::StartWorld& kept = worlds_[id] = std::move(world);
  if (!link_) return on_ready();
  awaiting_registration_[id] = std::move(on_ready);
  wire::send(*link_, kept);
}

void Gateway::forget_world(WorldId world) {
  worlds_.erase(world);
  if (link_) wire::send(*link_, wire::ForgetWorld{world});
}

void Gateway::add_variables(Environment& environment, ProcessId process) const {
  const std::string& launch = context_.job.launch_name;
  const std::string uri = fmt::format("{}@0.0;tcp4://127.0.0.1:{}", launch, listener_.port);
  for (const char* version : {"2", "21", "3", "4", "41"}) {
    environment[fmt::format("PMIX_SERVER_URI{}", version)] = uri;
  }
  override_with(environment,
                {{"PMIX_NAMESPACE", wire::world_name(launch, process.world)},
                 {"PMIX_RANK", std::to_string(number(process.rank))},
                 {"PMIX_HOSTNAME", context_.host},
                 {"PMIX_SECURITY_MODE", "native"},
                 {"PMIX_GDS_MODULE", "hash"},
                 {"PMIX_BFROP_BUFFER_TYPE", "PMIX_BFROP_BUFFER_NON_DESC"},
                 {"PMIX_SERVER_TMPDIR", scratch_},
                 {"PMIX_SYSTEM_TMPDIR", scratch_},
                 {"PMIX_VERSION", fmt::format("{}.{}.{}", PMIX_VERSION_MAJOR, PMIX_VERSION_MINOR,
                                              PMIX_VERSION_RELEASE)}});
}

void Gateway::start_server() {
  first_connection_.cancel();
  auto sockets = os::make_socket_pair();
  if (!sockets) return on_failure(sockets.error().cause);
  auto errors = os::make_memory_file("");
  if (!errors) return on_failure(errors.error().cause);
  const auto log = std::make_shared<os::Fd>(std::move(*errors));
  const os::Process process{
      .arguments = {os::installed_file("muster-pmix"), context_.job.launch_name, context_.host,
                    scratch_, std::to_string(worlds_.size())},
      // The server has no use for the topology, and finding it is most of PMIx's start-up.
      .environment = {{"HWLOC_PLUGINS_PATH", "/nonexistent"},
                      {"HWLOC_SYNTHETIC", "pu:1"},
                      {"PMIX_MCA_gds", "hash"},
                      {"PMIX_MCA_psec", "native"}},
      .fds = {{STDERR_FILENO, log->get()},
              {kLinkFd, sockets->theirs.get()},
              {kListenerFd, listener_.socket.get()}},
      .grouping = os::Grouping::kOwnGroup,
      .signal_when_orphaned = SIGKILL};
  const auto pid = context_.children.start(process, [this, log](ExitStatus status) {
    server_ = 0;
    const std::string said = os::read_back(*log);
    on_failure(fmt::format("it {}: {}", status.text(), cut(trim(said), '\n').first));
  });
  if (!pid) return on_failure(pid.error().cause);
  server_ = *pid;
  link_ = std::make_unique<wire::Link>(
      context_.loop, wire::plain_stream(std::move(sockets->ours)),
      wire::Link::Handlers{.on_frame = [this](const wire::Bytes& frame) { on_frame(frame); },
                           .on_close = [] {}});
  for (const auto& [id, world] : worlds_) wire::send(*link_, world);
}

void Gateway::on_frame(const wire::Bytes& frame) {
  const auto message = wire::open_message(frame);
  if (!message) return;
  const auto* registered = std::get_if<wire::WorldRegistered>(&*message);
  if (registered == nullptr) return on_message_(*message);
  if (auto waiting = awaiting_registration_.extract(registered->world)) waiting.mapped()();
}

void Gateway::on_failure(const std::string& what) {
  link_.reset();
  for (const auto& [world, on_ready] : std::exchange(awaiting_registration_, {})) on_ready();
  for (const auto& [world, started] : worlds_) {
    const wire::Layout& layout = started.layout;
    for (const Rank rank : ranks_on(layout, context_.host)) {
      on_message_(wire::ClientEvent{.kind = wire::ClientEvent::Kind::kServerFailed,
                                    .process = {world, rank},
                                    .complaint = fmt::format("the PMIx server failed ({})", what)});
    }
  }
}

void Gateway::send(const wire::Message& message) {
  if (first_connection_) start_server();
  if (link_) wire::send(*link_, message);
}

void Gateway::poll() {
  if (link_) link_->poll();
}

void Gateway::stop() {
  first_connection_.cancel();
  if (server_ == 0) return;
  // Its files are all in the scratch directory, and an orderly shutdown can hang.
  context_.children.forget(server_);
  kill(std::exchange(server_, 0), SIGKILL);
}

}  // namespace muster::shepherd::pmix

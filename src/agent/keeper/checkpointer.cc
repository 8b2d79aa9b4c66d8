#include "agent/keeper/checkpointer.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "agent/keeper/as_user.h"
#include "agent/keeper/tmpdir.h"
#include "agent/keeper/variables.h"
#include "model/checkpoint.h"
#include "os/self.h"
#include "wire/codec.h"

namespace muster::agent {
namespace {

using checkpoint::News;

checkpoint::Order order_for(Assignment assignment, const model::Payload& payload,
                            const os::User& user) {
  const protocol::StartAttempt& start = assignment.start;
  checkpoint::Order order{
      .folder = model::checkpoint_folder(start.spec, start.checkpoint_name),
      .tag = fmt::format("{}.{}", number(start.id.job), number(start.id.attempt)),
      .temporary_folders = temporary_folders(assignment),
      .shared_outputs = shared_output_paths(assignment, user),
      .has_private_tmp = start.settings.has_private_tmp};
  if (!start.spec.append) order.own_outputs = output_paths(assignment, user);
  order.attempt_path = std::exchange(assignment.own_path, order.folder + checkpoint::kAttemptName);
  order.command = script_command(payload, script_beside(assignment.own_path));
  order.job_variables = job_environment(assignment, {});
  order.environment = job_environment(assignment, payload.environment);
  order.environment.insert({{"USER", user.name}, {"LOGNAME", user.name}, {"HOME", user.home}});
  order.environment[model::kRenewedVariables] = order.folder + "/renewed-variables";
  set_tmpdir(order.environment, assignment);
  return order;
}

}  // namespace

Result<os::Fd> Checkpointer::open() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return fail(system_error("cannot make a socket"));
  socket_ = os::Fd(ends[0]);
  reading_ = loop_.when_readable(socket_.get(), [this] { poll(); });
  return os::Fd(ends[1]);
}

std::vector<pid_t> Checkpointer::without_helpers(std::vector<pid_t> processes) const {
  if (group_ != 0) std::erase_if(processes, [this](pid_t pid) { return getpgid(pid) == group_; });
  return processes;
}

void Checkpointer::send(const checkpoint::Request& request) const {
  const std::string packet = wire::encode(request);
  ::send(socket_.get(), packet.data(), packet.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void Checkpointer::poll() {
  // The job's user could keep the socket full, and must not keep us from our timers.
  constexpr int kMostAtOnce = 16;
  for (int i = 0; i < kMostAtOnce && reading_; ++i) {
    std::string packet;
    errno = 0;
    const os::ReadStatus status = os::read_some(socket_.get(), packet);
    // If it has left a request unread, the kernel says so once, ahead of its last news.
    if (errno == ECONNRESET) continue;
    if (status == os::ReadStatus::kWouldBlock) return;
    std::optional<News> news = wire::decode<News>(packet);
    if (status == os::ReadStatus::kEnd) {
      reading_.cancel();
      news = News{.kind = News::Kind::kScriptEnded, .status = {.signal = SIGKILL}};
    }
    if (!news || has_ended_) continue;
    has_ended_ = news->kind == News::Kind::kScriptEnded || news->kind == News::Kind::kCannotStart ||
                 (news->kind == News::Kind::kSaved && news->is_final);
    on_news_(*news);
  }
}

int execute_with_checkpoints(const Assignment& assignment, const model::Payload& payload,
                             const os::User& user) {
  const auto order = os::make_memory_file(wire::encode(order_for(assignment, payload, user)));
  if (!order || dup2(order->get(), checkpoint::kOrderFd) < 0) return 1;
  for (const int fd : {checkpoint::kSocketFd, checkpoint::kOrderFd}) fcntl(fd, F_SETFD, 0);
  return execute({os::installed_file("muster-checkpoint")}, {}, user);
}

}  // namespace muster::agent

// The job's end of `muster shell`.
#include "command/terminal.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <pty.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>

#include "cli/cluster/commands.h"
#include "command/options.h"
#include "os/children.h"
#include "os/process.h"
#include "os/self.h"
#include "wire/link.h"
#include "wire/ticket.h"
#include "wire/tls.h"

namespace muster::cli {
namespace {

constexpr Duration kConnectLimit = 5s;
constexpr std::size_t kMostUnsent = 256 * kKiB;
constexpr int kCannotConnect = 75;

class Terminal {
 public:
  Terminal(const wire::Ticket& ticket, Strings command)
      : tls_(ticket.key),
        untried_(ticket.leader.rbegin(), ticket.leader.rend()),
        command_(std::move(command)) {}

  int run() {
    loop_.post([this] { dial(); });
    loop_.run();
    return exit_code_;
  }

 private:
  void dial() {
    waiting_.cancel();
    link_.reset();
    if (untried_.empty()) {
      exit_code_ =
          command::complain({.cause = "cannot connect back to muster shell"}, kCannotConnect);
      return loop_.stop();
    }
    auto socket = os::start_connecting(untried_.back());
    untried_.pop_back();
    if (!socket) return dial();
    os::tune_connection(socket->get(), 10s);
    waiting_ = loop_.after(kConnectLimit, [this] { dial(); });
    link_ = std::make_unique<wire::Link>(
        loop_, tls_.secure(std::move(*socket), wire::Tls::Role::kClient),
        wire::Link::Handlers{.on_frame = [this](std::string_view frame) { on_frame(frame); },
                             .on_close = [this] { master_ ? loop_.stop() : dial(); },
                             .on_open = [this] { waiting_.cancel(); },
                             .on_drained = [this] { await_output(); }});
  }

  void on_frame(std::string_view frame) {
    if (frame.starts_with(command::kBytes) && master_) {
      input_ += frame.substr(1);
      writing_ = loop_.when_writable(master_.get(), [this] { write_input(); });
    } else if (frame.starts_with(command::kWindow)) {
      const auto [rows, columns] = cut(frame.substr(1), ' ');
      winsize size{parse_integer<std::uint16_t>(rows).value_or(0),
                   parse_integer<std::uint16_t>(columns).value_or(0)};
      master_ ? void(ioctl(master_.get(), TIOCSWINSZ, &size)) : start(size);
    }
  }

  void start(winsize size) {
    int master = -1;
    const pid_t pid = forkpty(&master, nullptr, nullptr, &size);
    if (pid < 0)
      return finish(command::complain(system_error("cannot open a terminal"), kCannotConnect));
    if (pid == 0) {
      sigset_t none;
      sigemptyset(&none);
      sigprocmask(SIG_SETMASK, &none, nullptr);
      std::signal(SIGPIPE, SIG_DFL);
      std::vector<char*> argv = os::argv_of(command_);
      execvp(argv[0], argv.data());
      _exit(command::complain(system_error("cannot start " + command_[0]), 127));
    }
    master_ = os::Fd(master);
    fcntl(master, F_SETFL, O_NONBLOCK);
    children_.watch(pid, [this](ExitStatus status) {
      // What it wrote last is still in the terminal, which holds only so much.
      for (int reads = 0; reads < 64 && pass_output() == os::ReadStatus::kData; ++reads) {
      }
      finish(status.shell_code());
    });
    await_output();
  }

  void write_input() {
    const ssize_t count = write(master_.get(), input_.data(), input_.size());
    if (count < 0 && errno == EAGAIN) return;
    input_.erase(0, count < 0 ? input_.size() : static_cast<std::size_t>(count));
    if (!input_.empty()) return;
    writing_.cancel();
    link_->send(std::string(1, command::kTaken));
  }

  void await_output() {
    if (has_finished_ || !master_) return;
    reading_ = loop_.when_readable(master_.get(), [this] {
      if (pass_output() == os::ReadStatus::kEnd || link_->unsent_bytes() > kMostUnsent)
        reading_.cancel();
    });
  }

  os::ReadStatus pass_output() {
    std::string frame(1, command::kBytes);
    const os::ReadStatus status = os::read_some(master_.get(), frame);
    if (status == os::ReadStatus::kData) link_->send(frame);
    return status;
  }

  /// The other end hangs up when it has read this.
  void finish(int exit_code) {
    has_finished_ = true;
    exit_code_ = exit_code;
    reading_.cancel();
    link_->send(fmt::format("{}{}", char{command::kExit}, exit_code));
    waiting_ = loop_.after(1min, [this] { loop_.stop(); });
  }

  os::EventLoop loop_;
  os::Children children_{loop_};
  wire::Tls tls_;
  os::Addresses untried_;
  Strings command_;
  std::unique_ptr<wire::Link> link_;
  os::Fd master_;
  std::string input_;
  int exit_code_ = 128 + SIGHUP;
  bool has_finished_ = false;
  os::Subscription waiting_;
  os::Subscription reading_;
  os::Subscription writing_;
};

}  // namespace

int cluster_terminal(const Strings& command) {
  os::prepare_standard_streams();
  const auto ticket =
      wire::parse_ticket_line(value_of(os::own_environment(), command::kTerminalVariable));
  if (!ticket || command.empty())
    return command::complain({.cause = "this is started by muster shell, and not by hand"});
  unsetenv(command::kTerminalVariable);
  return Terminal(*ticket, command).run();
}

}  // namespace muster::cli

#include "command/console.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <list>

#include "command/session.h"
#include "command/terminal.h"
#include "os/process.h"
#include "os/self.h"
#include "os/signal_watch.h"
#include "wire/link.h"
#include "wire/ticket.h"
#include "wire/tls.h"

namespace muster::command {
namespace {

constexpr std::size_t kMostStrangers = 16;

/// Passes every key on as it is, for as long as it lives.
class RawMode {
 public:
  RawMode() : is_terminal_(tcgetattr(STDIN_FILENO, &before_) == 0) {
    termios raw = before_;
    cfmakeraw(&raw);
    if (is_terminal_) tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
  }
  ~RawMode() {
    if (is_terminal_) tcsetattr(STDIN_FILENO, TCSADRAIN, &before_);
  }

 private:
  termios before_{};
  bool is_terminal_;
};

/// The user's end.
class Console {
 public:
  Console(client::Client& cluster, JobId job, bool owns_job, os::Fd listener, std::string key)
      : cluster_(cluster),
        job_(job),
        owns_job_(owns_job),
        listener_(std::move(listener)),
        tls_(std::move(key)) {}

  /// Gives the shell's exit code, or nothing if the job has gone without one.
  std::optional<int> run() {
    accepting_ = loop_.when_readable(listener_.get(), [this] { accept(); });
    checking_ = loop_.every(1s, [this] { check_job(); });
    loop_.run();
    raw_.reset();
    if (owns_job_ && (!exit_code_ || is_interrupted_))
      static_cast<void>(cluster_.call(protocol::CancelJobs{{{job_}}}));
    return exit_code_;
  }

 private:
  void check_job() {
    const auto page = cluster_.call(protocol::ListJobs{.jobs = {{job_}}});
    if (!page || page->jobs.empty()) return;
    const protocol::JobView& view = page->jobs.front();
    if (is_over(view.job.state)) return loop_.stop();
    if (!view.reason.empty() && !std::exchange(has_said_why_, true))
      say(fmt::format("job {}: {}", number(job_), view.reason));
  }

  void accept() {
    os::Fd socket = os::accept_from(listener_.get());
    if (!socket) return;
    os::tune_connection(socket.get(), 10s);
    if (callers_.size() == kMostStrangers) callers_.pop_front();
    const auto caller = callers_.emplace(callers_.end());
    *caller = std::make_unique<wire::Link>(
        loop_, tls_.secure(std::move(socket), wire::Tls::Role::kServer),
        wire::Link::Handlers{
            .on_frame = [this](std::string_view frame) { on_frame(frame); },
            .on_close = [this, caller] { link_ ? loop_.stop() : void(callers_.erase(caller)); },
            .on_open = [this, caller] { begin(std::move(*caller)); }});
  }

  void begin(std::unique_ptr<wire::Link> link) {
    link_ = std::move(link);
    callers_.clear();
    accepting_.cancel();
    checking_ = loop_.every(5s, [this, unanswered_for = Duration{}]() mutable {
      unanswered_for = os::is_acknowledged(link_->fd()) ? 0ms : unanswered_for + 5s;
      if (unanswered_for > 1min) loop_.stop();
    });
    raw_.emplace();
    send_window();
    // A terminal's own descriptor is shared with the user's shell, and must stay blocking.
    os::start_thread([this] { read_input(); });
  }

  /// Reads one piece, and then waits until the job has taken it.
  void read_input() {
    std::string frame(1, kBytes);
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    poll(&input, 1, -1);
    const bool has_ended = os::read_some(STDIN_FILENO, frame) == os::ReadStatus::kEnd;
    loop_.post([this, frame, has_ended] {
      has_input_ended_ = has_ended;
      link_->send(has_ended ? frame + static_cast<char>(CEOF) : frame);
    });
  }

  void send_window() {
    winsize size{};
    ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
    link_->send(fmt::format("{}{} {}", char{kWindow}, size.ws_row, size.ws_col));
  }

  void on_frame(std::string_view frame) {
    if (frame.starts_with(kBytes) && !os::write_all(STDOUT_FILENO, frame.substr(1)))
      on_signal(SIGPIPE);
    if (frame.starts_with(kTaken) && !has_input_ended_) os::start_thread([this] { read_input(); });
    if (!frame.starts_with(kExit)) return;
    exit_code_ = parse_integer<int>(frame.substr(1));
    loop_.stop();
  }

  void on_signal(int signal) {
    if (signal == SIGWINCH) return link_ ? send_window() : void();
    exit_code_ = 128 + signal;
    is_interrupted_ = true;
    loop_.stop();
  }

  client::Client& cluster_;
  JobId job_;
  bool owns_job_;
  os::EventLoop loop_;
  os::SignalWatch signals_{
      loop_, {SIGINT, SIGTERM, SIGHUP, SIGWINCH}, [this](int signal) { on_signal(signal); }};
  os::Fd listener_;
  wire::Tls tls_;
  std::list<std::unique_ptr<wire::Link>> callers_;
  std::unique_ptr<wire::Link> link_;
  std::optional<RawMode> raw_;
  std::optional<int> exit_code_;
  bool is_interrupted_ = false;
  bool has_said_why_ = false;
  bool has_input_ended_ = false;
  os::Subscription accepting_;
  os::Subscription checking_;
};

}  // namespace

Result<TerminalListener> listen_for_terminal(const client::Client& cluster) {
  const bool is_personal = cluster.location().is_personal();
  auto listener = is_personal ? os::listen_on_loopback() : os::listen_everywhere();
  if (!listener) return fail(listener.error());
  return TerminalListener{std::move(listener->socket),
                          {.key = os::random_bytes(wire::kKeyBytes),
                           .leader = is_personal ? os::Addresses{{"127.0.0.1", listener->port}}
                                                 : os::own_addresses(listener->port),
                           .callees = {{}}}};
}

std::optional<int> run_console(client::Client& cluster, JobId job, bool owns_job,
                               TerminalListener listener) {
  // Never destroyed, for a thread may still be waiting on stdin, with a pointer to it.
  static Console* const console =
      new Console(cluster, job, owns_job, std::move(listener.socket), listener.ticket.key);
  return console->run();
}

Result<int> open_terminal_in(client::Client& cluster, JobId job, const std::string& node,
                             const Strings& command) {
  os::prepare_standard_streams();
  auto listener = listen_for_terminal(cluster);
  if (!listener) return fail(listener.error());
  const auto ticket = os::make_memory_file(ticket_line(listener->ticket));
  if (!ticket) return fail(ticket.error());
  const std::string muster = os::installed_file("muster");
  const std::string script =
      fmt::format(R"(read -r {0}; export {0}; exec "$0" cluster terminal "$@")", kTerminalVariable);
  Strings exec{muster, "exec", "--job", std::to_string(number(job)), "--input", node, "/bin/sh",
               "-c",   script, muster};
  exec.insert(exec.end(), command.begin(), command.end());
  const auto started =
      os::start({.arguments = exec,
                 .environment = os::own_environment(),
                 .fds = {{STDIN_FILENO, ticket->get()}, {STDERR_FILENO, STDERR_FILENO}},
                 .signal_when_orphaned = SIGTERM});
  return started.map([&](pid_t) {
    return run_console(cluster, job, /*owns_job=*/false, std::move(*listener)).value_or(1);
  });
}

}  // namespace muster::command

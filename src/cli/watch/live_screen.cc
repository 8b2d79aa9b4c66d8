#include "cli/watch/live_screen.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>

#include "os/signal_watch.h"

namespace muster::cli {
namespace {

/// Owns the terminal, and gives it back however it ends. The cluster is asked on another thread, so
/// that the keys work while the controller is slow or gone.
class LiveScreen {
 public:
  LiveScreen(os::Fd keyboard, client::Client cluster, FetchPicture fetch, Viewport viewport,
             Duration period)
      : keyboard_(std::move(keyboard)),
        cluster_(std::move(cluster)),
        fetch_(std::move(fetch)),
        viewport_(std::move(viewport)),
        period_(period) {}

  [[noreturn]] void run(Picture first) {
    const os::SignalWatch signals(loop_,
                                  {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGWINCH, SIGTSTP, SIGCONT},
                                  [this](int signal) { on_signal(signal); });
    const auto typing = loop_.when_readable(keyboard_.get(), [this] { on_keys(); });
    tcgetattr(keyboard_.get(), &usual_);
    take_terminal();
    on_fetched(std::move(first), 0ms);
    loop_.run();
    give_terminal_back();
    _exit(0);  // A thread may still be waiting for the controller.
  }

 private:
  static void write_out(std::string_view text) {
    static_cast<void>(os::write_all(STDOUT_FILENO, text));
  }

  void take_terminal() {
    termios keys = usual_;
    keys.c_lflag &= ~tcflag_t{ICANON | ECHO};
    keys.c_cc[VMIN] = 1;
    tcsetattr(keyboard_.get(), TCSANOW, &keys);
    write_out("\x1b[?1049h\x1b[?25l\x1b[?7l");  // The other screen, with no cursor or wrapping.
  }

  void give_terminal_back() {
    write_out(fmt::format("\x1b[{}H\x1b[K\x1b[?7h\x1b[?25h\x1b[?1049l", *viewport_.rows));
    tcsetattr(keyboard_.get(), TCSANOW, &usual_);
  }

  void on_signal(int signal) {
    if (signal == SIGTSTP) {
      give_terminal_back();
      raise(SIGSTOP);
      return;
    }
    if (signal == SIGCONT) take_terminal();
    if (signal != SIGCONT && signal != SIGWINCH) return loop_.stop();
    shown_.clear();
    draw();
  }

  void on_keys() {
    std::string typed;
    if (os::read_some(keyboard_.get(), typed) == os::ReadStatus::kEnd) return loop_.stop();
    for (std::string_view rest = typed; !rest.empty();) {
      // An arrow is ESC [ A or ESC O A, and a page key ESC [ 5 ~.
      const bool is_sequence = rest.starts_with("\x1b[") || rest.starts_with("\x1bO");
      const std::size_t last = is_sequence ? rest.find_first_not_of("0123456789;", 2) : 0;
      const std::string_view key = rest.substr(0, std::min(last, rest.size()) + 1);
      rest.remove_prefix(key.size());
      is_sequence ? on_special_key(key.substr(2)) : on_key(key.front());
    }
    draw();
  }

  void on_key(char key) {
    if (key == 'q' || key == 'Q') loop_.stop();
    if (key == 'j') on_special_key("B");
    if (key == 'k') on_special_key("A");
    if (key == 'm')
      viewport_.only = viewport_.only ? std::nullopt : std::optional(UserId{geteuid()});
    if (key == ' ' || key == 'm') {
      shown_.clear();
      fetch();
    }
  }

  void on_special_key(std::string_view key) {
    std::size_t& first = viewport_.first_item;
    if (key == "B") ++first;
    if (key == "6~") first += viewport_.items_shown;
    if (key == "A" && first != 0) --first;
    if (key == "5~") first -= std::min(first, viewport_.items_shown);
  }

  void fetch() {
    is_wanted_again_ = std::exchange(is_fetching_, true);
    if (is_wanted_again_) return;
    // The notice shows well before the client gives up, and never hides the cause of an earlier
    // failure.
    timer_ = loop_.after(2s, [this] {
      if (viewport_.trouble.empty()) viewport_.trouble = "waiting for the controller";
      draw();
    });
    os::start_thread([this, only = viewport_.only] {
      const auto began = std::chrono::steady_clock::now();
      auto fetched = fetch_(cluster_, only);
      const auto took = std::chrono::ceil<Duration>(std::chrono::steady_clock::now() - began);
      loop_.post([this, took, fetched = std::move(fetched)]() mutable {
        on_fetched(std::move(fetched), took);
      });
    });
  }

  void on_fetched(Result<Picture> fetched, Duration took) {
    is_fetching_ = false;
    viewport_.trouble = fetched ? "" : fetched.error().cause + "; still trying";
    if (fetched) picture_ = std::move(*fetched);
    draw();
    // However large the cluster, watching it takes little of the controller's time.
    const Duration rest = std::max(period_, std::min<Duration>(fetched ? 10 * took : 0ms, 30s));
    timer_ = loop_.after(is_wanted_again_ ? 0ms : rest, [this] { fetch(); });
  }

  /// Writes only the lines that have changed.
  void draw() {
    measure_terminal(viewport_);
    Strings lines = picture_(viewport_);
    std::string text;
    for (std::size_t row = 0; row < lines.size(); ++row) {
      if (row >= shown_.size() || shown_[row] != lines[row])
        text += fmt::format("\x1b[{}H\x1b[K{}", row + 1, lines[row]);
    }
    write_out(text);
    shown_ = std::move(lines);
  }

  os::EventLoop loop_;
  os::Fd keyboard_;
  client::Client cluster_;
  FetchPicture fetch_;
  Viewport viewport_;
  Duration period_;
  termios usual_{};
  Picture picture_;
  Strings shown_;
  bool is_fetching_ = false;
  bool is_wanted_again_ = false;
  os::Subscription timer_;
};

}  // namespace

void measure_terminal(Viewport& viewport) {
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  if (size.ws_col != 0) viewport.columns = size.ws_col;
  if (size.ws_row != 0 && viewport.rows) viewport.rows = size.ws_row;
}

void show_live(os::Fd keyboard, client::Client cluster, FetchPicture fetch, Picture first,
               Viewport viewport, Duration period) {
  LiveScreen(std::move(keyboard), std::move(cluster), std::move(fetch), std::move(viewport), period)
      .run(std::move(first));
}

}  // namespace muster::cli

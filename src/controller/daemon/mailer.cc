#include "controller/daemon/mailer.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "controller/jobs/mail.h"
#include "os/log.h"
#include "os/self.h"

namespace muster::controller {
namespace {

constexpr std::size_t kMostQueued = 10'000;
constexpr Duration kSendLimit = 1min;
constexpr Duration kLongestPause = 15min;
constexpr Duration kGiveUpAfter = 24h;

}  // namespace

void Mailer::configure(const config::Config& config) {
  command_ = config.sendmail;
  command_.insert(command_.end(), {"-t", "-oi"});
  alert_command_ = config.health.alert_command;
  // Alerts may be left from before a reload.
  if (alert_command_.empty()) alert_command_ = {"true"};
  from_ = config.mail_from;
}

void Mailer::add(store::Mail mail) {
  if (queue_.size() >= kMostQueued) {
    os::log(fmt::format("dropped mail to {}: {} others are waiting", mail.to, queue_.size()));
    return store_.forget_mail(mail.id);
  }
  queue_.push_back({std::move(mail)});
  if (!sending_) send_next();
}

void Mailer::send_next() {
  timer_.cancel();
  if (queue_.empty()) return;
  const auto first = std::ranges::min_element(queue_, {}, &QueuedMail::due);
  if (const Duration left = first->due - os::now(); left > 0ms) {
    timer_ = loop_.after(std::min(left, kLongestPause), [this] { send_next(); });
    return;
  }
  sending_ = std::move(*first);
  queue_.erase(first);

  if (auto file = os::make_memory_file("")) errors_ = std::move(*file);
  const store::Mail& mail = sending_->mail;
  const bool is_for_command = mail.to.empty();
  Environment environment = os::own_environment();
  if (is_for_command) environment["MUSTER_ALERT"] = mail.subject;
  const auto pid =
      os::make_memory_file(is_for_command ? mail.body : as_message(mail, from_))
          .and_then([&](const os::Fd& message) {
            return children_.start(
                {.arguments = is_for_command ? alert_command_ : command_,
                 .environment = environment,
                 .fds = {{STDIN_FILENO, message.get()}, {STDERR_FILENO, errors_.get()}},
                 .grouping = os::Grouping::kOwnSession},
                [this](ExitStatus status) {
                  const std::string said(trim(os::read_back(errors_)).substr(0, 200));
                  on_result(status.ok()
                                ? std::nullopt
                                : std::optional(fmt::format("it {}: {}", status.text(), said)));
                });
          });
  timer_ = pid ? loop_.after(kSendLimit, [group = *pid] { kill(-group, SIGKILL); })
               : loop_.after(0ms, [this, trouble = pid.error().text()] { on_result(trouble); });
}

void Mailer::on_result(const std::optional<std::string>& trouble) {
  QueuedMail queued = *std::exchange(sending_, std::nullopt);
  const bool tries_again = trouble && os::now() - queued.mail.written < kGiveUpAfter;
  if (trouble) {
    os::log(
        fmt::format("{} failed, and will {}be tried again: {}",
                    queued.mail.to.empty() ? "the command for alerts" : "mail to " + queued.mail.to,
                    tries_again ? "" : "not ", *trouble));
  }
  if (tries_again) {
    queued.due = os::now() + queued.pause;
    queued.pause = std::min(2 * queued.pause, kLongestPause);
    queue_.push_back(std::move(queued));
  } else {
    store_.forget_mail(queued.mail.id);
  }
  send_next();
}

}  // namespace muster::controller

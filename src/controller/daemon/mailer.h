#pragma once

#include <deque>

#include "config/config.h"
#include "os/children.h"
#include "store/store.h"

namespace muster::controller {

/// Hands mail to `sendmail`, or an alert to the site's command, one at a time, and keeps trying for
/// a day. A message stays in the store until it is taken, so a crash may send one twice but loses
/// none.
class Mailer {
 public:
  Mailer(os::EventLoop& loop, os::Children& children, store::Store& store)
      : loop_(loop), children_(children), store_(store) {}

  void configure(const config::Config& config);
  void add(store::Mail mail);

 private:
  void send_next();
  void on_result(const std::optional<std::string>& trouble);

  os::EventLoop& loop_;
  os::Children& children_;
  store::Store& store_;
  Strings command_;
  Strings alert_command_;
  std::string from_;

  struct QueuedMail {
    store::Mail mail;
    Duration pause = 1s;  ///< Each mail has its own, so one bad address holds up no other.
    Instant due;
  };

  std::deque<QueuedMail> queue_;
  std::optional<QueuedMail> sending_;
  os::Fd errors_;
  os::Subscription timer_;
};

}  // namespace muster::controller

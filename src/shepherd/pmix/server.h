#pragma once

#include <functional>
#include <map>

#include "os/event_loop.h"
#include "shepherd/pmix/worlds.h"
#include "wire/messages.h"

namespace muster::shepherd::pmix {

/// Carries OpenPMIx's requests to the shepherd, and the answers back.
/// OpenPMIx calls on a thread of its own, so each request is first handed to the event loop's.
class Server {
 public:
  using OnAnswer = std::function<void(const wire::Answer&)>;

  /// Ranks are let in once `waiting_worlds` worlds, which were started before us, are registered.
  Server(Worlds worlds, std::size_t waiting_worlds);

  /// Returns when the shepherd has gone, or on an error.
  Result<void> run();

  const Worlds& worlds() const { return worlds_; }

  /// Sends a question, filling in its number. Any thread may call it.
  template <class Question>
  void ask(Question question, OnAnswer on_answer) {
    loop_.post([this, question = std::move(question), on_answer = std::move(on_answer)]() mutable {
      if constexpr (std::is_same_v<Question, wire::Fence>) {
        question.question = question_of(wire::Protocol::kPmix, question);
      } else {
        question.question = {wire::Protocol::kPmix, ++questions_};
      }
      awaited_[question.question.number] = std::move(on_answer);
      wire::send(link_, std::move(question));
    });
  }

  /// Sends a message, and then calls `then`, if given. Any thread may call it.
  void tell(wire::Message message, std::function<void()> then = {});

 private:
  void on_message(const wire::Message& message);
  void add_world(const wire::StartWorld& world);
  void fetch(const wire::Fetch& request);

  Worlds worlds_;
  std::size_t waiting_worlds_;
  os::EventLoop loop_;
  wire::Link link_;
  std::map<std::uint64_t, OnAnswer> awaited_;
  std::uint64_t questions_ = 0;
  Result<void> result_;
};

}  // namespace muster::shepherd::pmix

#pragma once

#include <functional>
#include <memory>

#include "base/units.h"

namespace muster::os {

/// Keeps a callback registered. Once it is destroyed or assigned to, the callback is never called
/// again; a callback may do that to its own subscription.
class [[nodiscard]] Subscription {
 public:
  struct State;

  Subscription() = default;
  explicit Subscription(std::shared_ptr<State> state) : state_(std::move(state)) {}
  Subscription(Subscription&&) noexcept = default;
  Subscription& operator=(Subscription&& other) noexcept;
  ~Subscription() { cancel(); }

  void cancel();

  /// Whether the callback may still be called.
  explicit operator bool() const;

 private:
  std::shared_ptr<State> state_;
};

/// Runs callbacks, one at a time, on the thread that calls `run`. It must outlive its
/// subscriptions, and a descriptor must outlive the subscriptions to it.
class EventLoop {
 public:
  using Callback = std::function<void()>;

  EventLoop();
  ~EventLoop();

  /// Calls back for as long as `fd` is ready. Makes it non-blocking.
  Subscription when_readable(int fd, Callback callback);
  Subscription when_writable(int fd, Callback callback);

  Subscription after(Duration delay, Callback callback);

  /// Each period starts when the last call was made, so a stopped process makes up no calls.
  Subscription every(Duration period, Callback callback);

  /// The only member that other threads may call.
  void post(Callback callback);

  /// Returns once `stop` has been called, and may then be called again.
  void run();
  void stop();

 private:
  struct Engine;
  std::unique_ptr<Engine> engine_;
};

}  // namespace muster::os

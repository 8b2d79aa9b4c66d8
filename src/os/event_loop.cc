#include "os/event_loop.h"

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <optional>
#include <unordered_map>

namespace muster::os {
namespace {

using WaitKind = asio::posix::descriptor_base::wait_type;

/// A descriptor's one entry in epoll, shared by its reader and its writer.
struct Registration {
  Registration(asio::io_context& context, int fd) : descriptor(context, fd) {}
  ~Registration() { descriptor.release(); }  // Its owner closes it.
  asio::posix::stream_descriptor descriptor;
};

}  // namespace

struct Subscription::State {
  EventLoop::Callback callback;
  bool active = true;
  std::shared_ptr<Registration> registration;
  std::optional<asio::steady_timer> timer;
};

namespace {

using StatePointer = std::shared_ptr<Subscription::State>;

void await_descriptor(const StatePointer& state, WaitKind kind) {
  state->registration->descriptor.async_wait(kind, [weak = std::weak_ptr(state), kind](auto) {
    const StatePointer held = weak.lock();
    if (!held || !held->active) return;
    held->callback();
    if (held->active) await_descriptor(held, kind);
  });
}

void await_timer(const StatePointer& state, Duration delay, bool repeats) {
  state->timer->expires_after(delay);
  state->timer->async_wait([weak = std::weak_ptr(state), delay, repeats](auto) {
    const StatePointer held = weak.lock();
    if (!held || !held->active) return;
    held->active = repeats;
    held->callback();
    if (held->active) await_timer(held, delay, repeats);
  });
}

}  // namespace

Subscription& Subscription::operator=(Subscription&& other) noexcept {
  cancel();
  state_ = std::move(other.state_);
  return *this;
}

void Subscription::cancel() {
  if (const StatePointer state = std::move(state_)) {
    state->active = false;
    state->registration.reset();  // The descriptor may be closed next, so this cannot wait.
  }
}

Subscription::operator bool() const { return state_ && state_->active; }

struct EventLoop::Engine {
  asio::io_context context{1};
  asio::executor_work_guard<asio::io_context::executor_type> work{context.get_executor()};
  std::unordered_map<int, std::weak_ptr<Registration>> registrations;

  Subscription watch(int fd, WaitKind kind, Callback callback) {
    auto state = std::make_shared<Subscription::State>();
    state->callback = std::move(callback);
    state->registration = registrations[fd].lock();
    if (!state->registration) {
      registrations[fd] = state->registration = std::make_shared<Registration>(context, fd);
    }
    await_descriptor(state, kind);
    return Subscription(state);
  }

  Subscription time(Duration delay, bool repeats, Callback callback) {
    auto state = std::make_shared<Subscription::State>();
    state->callback = std::move(callback);
    state->timer.emplace(context);
    await_timer(state, delay, repeats);
    return Subscription(state);
  }
};

EventLoop::EventLoop() : engine_(std::make_unique<Engine>()) {}
EventLoop::~EventLoop() = default;

Subscription EventLoop::when_readable(int fd, Callback callback) {
  return engine_->watch(fd, WaitKind::wait_read, std::move(callback));
}

Subscription EventLoop::when_writable(int fd, Callback callback) {
  return engine_->watch(fd, WaitKind::wait_write, std::move(callback));
}

Subscription EventLoop::after(Duration delay, Callback callback) {
  return engine_->time(delay, /*repeats=*/false, std::move(callback));
}

Subscription EventLoop::every(Duration period, Callback callback) {
  return engine_->time(period, /*repeats=*/true, std::move(callback));
}

void EventLoop::post(Callback callback) { asio::post(engine_->context, std::move(callback)); }

void EventLoop::run() {
  engine_->context.run();
  engine_->context.restart();
}

void EventLoop::stop() { engine_->context.stop(); }

}  // namespace muster::os

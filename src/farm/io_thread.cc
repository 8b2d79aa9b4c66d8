#include "farm/io_thread.h"

#include <condition_variable>
#include <deque>
#include <mutex>

#include "os/signal_watch.h"

namespace muster::farm {

struct IoThread::Shared {
  std::mutex mutex;
  std::condition_variable wake;
  os::EventLoop* loop = nullptr;
  std::vector<Work> queue;

  std::deque<Then> thens;  ///< Belongs to the loop's thread.

  void serve(const std::shared_ptr<Shared>& self) {
    std::unique_lock lock(mutex);
    while (true) {
      wake.wait(lock, [this] { return loop == nullptr || !queue.empty(); });
      if (loop == nullptr) return;
      const std::vector<Work> batch = std::exchange(queue, {});
      lock.unlock();
      std::vector<int> errors;
      errors.reserve(batch.size());
      for (const Work& work : batch) errors.push_back(work());
      lock.lock();
      if (loop != nullptr) loop->post([self, errors] { self->report(errors); });
    }
  }

  void report(const std::vector<int>& errors) {
    for (const int error : errors) {
      if (thens.empty()) return;
      const Then then = std::move(thens.front());
      thens.pop_front();
      if (then) then(error);
    }
  }
};

IoThread::IoThread(os::EventLoop& loop) : shared_(std::make_shared<Shared>()) {
  shared_->loop = &loop;
  os::start_thread([shared = shared_] { shared->serve(shared); });
}

IoThread::~IoThread() {
  shared_->thens.clear();
  const std::scoped_lock lock(shared_->mutex);
  shared_->loop = nullptr;
  shared_->wake.notify_one();
}

void IoThread::add(Work work, Then then) {
  shared_->thens.push_back(std::move(then));
  {
    const std::scoped_lock lock(shared_->mutex);
    shared_->queue.push_back(std::move(work));
  }
  shared_->wake.notify_one();
}

std::size_t IoThread::backlog() const { return shared_->thens.size(); }

}  // namespace muster::farm

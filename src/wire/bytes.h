#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace muster::wire {

/// Bytes that never change, so that copies and parts of them can share one buffer. A fence's data
/// or a batch of output then goes from the socket to its last user without being copied.
class Bytes {
 public:
  Bytes() = default;
  Bytes(const char* text) : Bytes(std::string(text)) {}
  Bytes(std::string text) : Bytes(std::make_shared<const std::string>(std::move(text))) {}
  Bytes(std::shared_ptr<const void> owner, std::string_view view)
      : owner_(std::move(owner)), view_(view) {}

  /// `view` must lie within these bytes.
  Bytes part(std::string_view view) const { return {owner_, view}; }

  operator std::string_view() const { return view_; }
  std::string_view view() const { return view_; }
  std::size_t size() const { return view_.size(); }
  bool empty() const { return view_.empty(); }

 private:
  explicit Bytes(const std::shared_ptr<const std::string>& text) : owner_(text), view_(*text) {}

  std::shared_ptr<const void> owner_;
  std::string_view view_;
};

}  // namespace muster::wire

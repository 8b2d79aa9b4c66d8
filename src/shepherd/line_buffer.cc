#include "shepherd/line_buffer.h"

#include <cstring>
#include <utility>

namespace muster::shepherd {

std::string LineBuffer::add(std::string bytes) {
  const auto* newline = static_cast<const char*>(memrchr(bytes.data(), '\n', bytes.size()));
  const std::size_t whole =
      newline == nullptr ? 0 : static_cast<std::size_t>(newline - bytes.data()) + 1;
  redraws_ = (redraws_ && whole == 0) || bytes.find('\r', whole) != std::string::npos;
  if (whole == 0) {
    held_ += bytes;
    return held_.size() > kMaxLineBytes ? flush() : "";
  }
  std::string lines = std::exchange(held_, bytes.substr(whole));
  bytes.resize(whole);
  return lines.empty() ? std::move(bytes) : std::move(lines += bytes);
}

std::string LineBuffer::flush() { return std::exchange(held_, {}); }

}  // namespace muster::shepherd

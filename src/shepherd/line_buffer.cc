#include "shepherd/line_buffer.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace muster::shepherd {

std::string LineBuffer::take_lines() {
  const auto* newline =
      static_cast<const char*>(memrchr(held_.data() + scanned_, '\n', held_.size() - scanned_));
  const std::size_t whole =
      newline == nullptr ? 0 : static_cast<std::size_t>(newline - held_.data()) + 1;
  redraws_ =
      (redraws_ && whole == 0) || held_.find('\r', std::max(whole, scanned_)) != std::string::npos;
  scanned_ = held_.size() - whole;
  if (whole == 0) return held_.size() > kMaxLineBytes ? flush() : "";
  std::string lines = std::exchange(held_, held_.substr(whole));
  lines.resize(whole);
  return lines;
}

std::string LineBuffer::flush() {
  scanned_ = 0;
  redraws_ = false;
  return std::exchange(held_, {});
}

}  // namespace muster::shepherd

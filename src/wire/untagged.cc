#include "wire/untagged.h"

namespace muster::wire {

std::optional<Untagged> Untagged::take(Reader& reader, int depth) {
  constexpr int kDeepest = 16;
  Untagged value;
  if (reader.nil()) return value;
  value.is_nil_ = false;
  if (const auto integer = reader.integer()) {
    value.integer_ = *integer;
  } else if (const auto bytes = reader.bytes()) {
    value.bytes_ = *bytes;
  } else {
    const auto size = reader.array();
    if (!size || depth == kDeepest) return std::nullopt;
    value.items_.reserve(*size);
    while (value.items_.size() < *size) {
      auto item = take(reader, depth + 1);
      if (!item) return std::nullopt;
      value.items_.push_back(std::move(*item));
    }
  }
  return value;
}

const Untagged& Untagged::operator[](std::size_t index) const {
  static const Untagged kNil;
  return index < items_.size() ? items_[index] : kNil;
}

Strings Untagged::texts() const {
  Strings all;
  for (const Untagged& item : items_) all.push_back(item.text());
  return all;
}

}  // namespace muster::wire

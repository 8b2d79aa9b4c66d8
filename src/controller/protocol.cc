#include "controller/protocol.h"

#include "wire/variant_codec.h"

namespace muster::controller {
namespace {

constexpr std::int64_t kVersion = 1;

}  // namespace

std::string encode_up(const FromAgent& message) { return wire::encode_variant(kVersion, message); }
std::string encode_down(const ToAgent& message) { return wire::encode_variant(kVersion, message); }

std::optional<FromAgent> decode_up(std::string_view frame) {
  return wire::decode_variant<FromAgent>(kVersion, frame);
}

std::optional<ToAgent> decode_down(std::string_view frame) {
  return wire::decode_variant<ToAgent>(kVersion, frame);
}

}  // namespace muster::controller

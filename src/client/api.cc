#include "client/api.h"

#include "wire/variant_codec.h"

namespace muster::client {
namespace {

constexpr std::int64_t kVersion = 1;

}  // namespace

std::string encode_call(const Call& call) { return wire::encode_variant(kVersion, call); }
std::string encode_reply(const Reply& reply) { return wire::encode_variant(kVersion, reply); }

std::optional<Call> decode_call(std::string_view frame) {
  return wire::decode_variant<Call>(kVersion, frame);
}

std::optional<Reply> decode_reply(std::string_view frame) {
  return wire::decode_variant<Reply>(kVersion, frame);
}

}  // namespace muster::client

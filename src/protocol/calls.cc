#include "protocol/calls.h"

#include <fmt/core.h>

#include "protocol/frame_codec.h"

namespace muster::protocol {

std::string describe(const Unsupported& unsupported) {
  return fmt::format("does not support {}'{}'", unsupported.is_kind_known ? "a part of " : "",
                     unsupported.kind);
}

const CallRules& rules_of(const Call& call) {
  return std::visit([]<class One>(const One&) -> const CallRules& { return One::kRules; }, call);
}

Strings kinds_of_calls() { return kinds_of<Call>(); }

std::string encode_call(const Call& call) { return encode_frame(call); }
std::string encode_reply(const Reply& reply) { return encode_frame(reply); }
Received<Call> decode_call(std::string_view frame) { return decode_frame<Call>(frame); }
Received<Reply> decode_reply(std::string_view frame) { return decode_frame<Reply>(frame); }

}  // namespace muster::protocol

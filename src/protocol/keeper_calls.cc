#include "protocol/keeper_calls.h"

#include "protocol/frame_codec.h"

namespace muster::protocol {

std::string encode_keeper_call(const KeeperCall& call) { return encode_frame(call); }
std::string encode_keeper_reply(const KeeperReply& reply) { return encode_frame(reply); }
Received<KeeperCall> decode_keeper_call(std::string_view frame) {
  return decode_frame<KeeperCall>(frame);
}
Received<KeeperReply> decode_keeper_reply(std::string_view frame) {
  return decode_frame<KeeperReply>(frame);
}

}  // namespace muster::protocol

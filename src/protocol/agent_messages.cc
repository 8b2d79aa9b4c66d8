#include "protocol/agent_messages.h"

#include "protocol/frame_codec.h"

namespace muster::protocol {

std::string_view kind_of(const FromAgent& message) { return wire::kind_of(message); }
std::string_view kind_of(const ToAgent& message) { return wire::kind_of(message); }

std::string encode_up(const FromAgent& message) { return encode_frame(message); }
std::string encode_down(const ToAgent& message) { return encode_frame(message); }
Received<FromAgent> decode_up(std::string_view frame) { return decode_frame<FromAgent>(frame); }
Received<ToAgent> decode_down(std::string_view frame) { return decode_frame<ToAgent>(frame); }

std::optional<PastAttempt> as_past(const StartAttempt& start, const Outcome& outcome) {
  using Kind = Outcome::Kind;
  if (start.position != 0 ||
      (!outcome.status && !outcome.was_saved && outcome.kind != Kind::kVanished))
    return std::nullopt;
  return PastAttempt{start.id,
                     start.allocated,
                     start.allocation,
                     {.kind = outcome.is_result() ? Kind::kEnded : Kind::kVanished,
                      .status = outcome.status,
                      .ran_out_of_time = outcome.ran_out_of_time,
                      .usage = outcome.usage,
                      .ended = outcome.ended}};
}

std::vector<FromAgent> decline(Received<ToAgent>& received) {
  // Two peers must never answer each other's refusals for ever.
  if (!received.is_unsupported() || received.kind == Unsupported::kKind) return {};
  std::vector<FromAgent> answers{unsupported(received)};
  if (!received.message) return answers;

  const std::string problem = "Muster there is too old for all that the job asks";
  if (const auto* start = std::get_if<StartAttempt>(&*received.message)) {
    answers.emplace_back(
        Report{.id = start->id,
               .outcome = Outcome{.kind = Outcome::Kind::kNodeUnsuited, .problem = problem}});
  } else if (const auto* start_command = std::get_if<StartCommand>(&*received.message)) {
    answers.emplace_back(
        CommandEnded{start_command->command.token, {.code = 255}, "", problem + "\n"});
  }
  if (answers.size() > 1) received.message.reset();
  return answers;
}

}  // namespace muster::protocol

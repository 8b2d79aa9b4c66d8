#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/instant.h"
#include "verdict/verdict.h"

/// What a check says.
namespace muster::health {

enum class Status : std::uint8_t {
  kOk,
  kPending,  ///< The check has not answered yet.
  kUnknown,  ///< Garbled, missing or stale. What was done about the last reading stays done.
  kWarning,
  kFailing,
};

MUSTER_LABELS(Status, {kOk, "ok"}, {kPending, "pending"}, {kUnknown, "unknown"},
              {kWarning, "warning"}, {kFailing, "failing"})

/// What should be done while a reading stands. Its value is its severity, and from kHold on each
/// includes the milder ones.
enum class Need : std::uint8_t {
  kNothing = 0,
  kDrain = 10,
  kHold = 20,
  kSlow = 30,
  kFreeze = 40,
  kPowerOff = 50
};

MUSTER_LABELS(Need, {kNothing, "nothing"}, {kDrain, "drain"}, {kHold, "hold"}, {kSlow, "slow"},
              {kFreeze, "freeze"}, {kPowerOff, "power-off"})

/// The checks that the controller or the agent knows by name.
inline constexpr std::string_view kMemoryErrors = "memory-errors";
inline constexpr std::string_view kMount = "mount";
inline constexpr std::string_view kMountHang = "mount-hang";
inline constexpr std::string_view kSpace = "space";
inline constexpr std::string_view kGpus = "gpus";
inline constexpr std::string_view kTemperature = "temperature";
inline constexpr std::string_view kRoom = "room";
inline constexpr std::string_view kCpuCap = "cpu-cap";
inline constexpr std::string_view kSpeed = "speed";

/// "space /scratch".
inline std::string full_name(const std::string& check, const std::string& subject) {
  return subject.empty() ? check : check + " " + subject;
}

/// Something that would explain a job's failure.
struct Clue {
  verdict::Cause cause{};
  std::string text;  ///< Follows the node's name: "logged an uncorrectable error in DIMM B1".
  Instant at;
  bool is_exact = false;  ///< Otherwise `at` is when it was noticed.
  MUSTER_FIELDS({1, cause}, {2, text}, {3, at}, {4, is_exact})
};

struct Reading {
  std::string check;
  std::string subject;  ///< What was checked, such as a mount point or a service.
  Status status = Status::kOk;
  std::string message;
  Need need = Need::kNothing;
  bool wants_reboot = false;

  /// Corrected errors ever, GPUs that work, millidegrees, or the benchmark's score.
  std::optional<std::int64_t> value;
  std::vector<std::uint32_t> bad_gpus;  ///< Cards that are listed, and must not be handed out.
  std::optional<Clue> clue;

  std::string name() const { return full_name(check, subject); }
  MUSTER_FIELDS({1, check}, {2, subject}, {3, status}, {4, message}, {5, need}, {6, wants_reboot},
                {7, value}, {8, bad_gpus}, {9, clue})
};

inline bool is_bad(Status status) {
  return status == Status::kWarning || status == Status::kFailing;
}

inline bool is_known(Status status) {
  return status != Status::kPending && status != Status::kUnknown;
}

inline Reading ok(std::string message) { return {.message = std::move(message)}; }

inline Reading unknown(std::string message) {
  return {.status = Status::kUnknown, .message = std::move(message)};
}

inline Reading warning(std::string message) {
  return {.status = Status::kWarning, .message = std::move(message)};
}

inline Reading failing(std::string message, Need need) {
  return {.status = Status::kFailing, .message = std::move(message), .need = need};
}

}  // namespace muster::health

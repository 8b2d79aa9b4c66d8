#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/instant.h"
#include "verdict/verdict.h"

/// What a check says. These travel and are stored: add members and enumerators only at the end.
namespace muster::health {

enum class Status : std::uint8_t {
  kOk,
  kPending,  ///< It has yet to say.
  kUnknown,  ///< Garbled, missing or stale. What was done about the last reading stays done.
  kWarning,
  kFailing,
};

/// What should be done while a reading stands. From kHold on, each includes those before it.
enum class Need : std::uint8_t { kNothing, kDrain, kHold, kSlow, kFreeze, kPowerOff };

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
  MUSTER_FIELDS(cause, text, at, is_exact)
};

struct Reading {
  std::string check;
  std::string subject;  ///< Where a check is made of several things: a mount point, a service.
  Status status = Status::kOk;
  std::string message;
  Need need = Need::kNothing;
  bool wants_reboot = false;

  /// Corrected errors ever, GPUs that work, millidegrees, or the benchmark's score.
  std::optional<std::int64_t> value;
  std::vector<std::uint32_t> bad_gpus;  ///< Those that are listed, and must not be handed out.
  std::optional<Clue> clue;

  std::string name() const { return full_name(check, subject); }
  MUSTER_FIELDS(check, subject, status, message, need, wants_reboot, value, bad_gpus, clue)
};

std::string_view label(Status status);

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

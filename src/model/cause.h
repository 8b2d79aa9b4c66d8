#pragma once

#include <cstdint>

#include "base/labels.h"

namespace muster::model {

/// Why a job or a launch ended. The labels are part of the JSON format.
enum class Cause : std::uint8_t {
  kNone,
  kUnknown,
  kAppCrash,
  kAppAbort,
  kAppExit,
  kIllegalInstruction,
  kOutOfMemory,
  kTimeLimit,
  kCancelled,
  kPreempted,
  kNodeFailure,
  kLaunchConnect,
  kMissingLibrary,
  kMissingProgram,
  kMpiMismatch,
  kTooFewSlots,
  kFabric,
  kSharedMemory,
  kResourceLimit,
  kDiskFull,
  kFilesystem,
  kGpu,
  kHang,
};

MUSTER_LABELS(Cause, {kNone, "none"}, {kUnknown, "unknown"}, {kAppCrash, "app-crash"},
              {kAppAbort, "app-abort"}, {kAppExit, "app-exit"},
              {kIllegalInstruction, "illegal-instruction"}, {kOutOfMemory, "out-of-memory"},
              {kTimeLimit, "time-limit"}, {kCancelled, "cancelled"}, {kPreempted, "preempted"},
              {kNodeFailure, "node-failure"}, {kLaunchConnect, "launch-connect"},
              {kMissingLibrary, "missing-library"}, {kMissingProgram, "missing-program"},
              {kMpiMismatch, "mpi-mismatch"}, {kTooFewSlots, "too-few-slots"}, {kFabric, "fabric"},
              {kSharedMemory, "shared-memory"}, {kResourceLimit, "resource-limit"},
              {kDiskFull, "disk-full"}, {kFilesystem, "filesystem"}, {kGpu, "gpu"}, {kHang, "hang"})

}  // namespace muster::model

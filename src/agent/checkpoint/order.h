#pragma once

#include "base/environment.h"
#include "base/fields.h"
#include "base/labels.h"
#include "base/signals.h"
#include "base/text.h"

/// What a keeper and muster-checkpoint say to each other. That program runs as the job's user, so
/// the keeper believes it only about the job itself.
namespace muster::agent::checkpoint {

/// A socket that carries one Request or one News in each packet.
inline constexpr int kSocketFd = 4;
inline constexpr int kOrderFd = 5;

/// In the folder of the images, this name stands for the attempt's file. The script and the lists
/// beside it then have the same paths on every node.
inline constexpr const char* kAttemptName = "/job.run";

struct Order {
  std::string folder;        ///< Of the images.
  std::string attempt_path;  ///< The real file of this attempt, which has the script beside it.
  std::string tag;           ///< Names this attempt in the files that it leaves.
  Strings command;           ///< These two start the script, if there is no image.
  Environment environment;
  Environment job_variables;     ///< Those that Muster has set.
  Strings temporary_folders;     ///< Their contents move with the job. The last is /dev/shm.
  Strings own_outputs;           ///< Nothing but this job writes to these,
  Strings shared_outputs;        ///< and the array's other elements write to these.
  bool has_private_tmp = false;  ///< If so, the keeper has already given it its own /dev/shm.
  MUSTER_FIELDS({1, folder}, {2, attempt_path}, {3, tag}, {4, command}, {5, environment},
                {6, job_variables}, {7, temporary_folders}, {8, own_outputs}, {9, shared_outputs},
                {10, has_private_tmp})
};

/// Asks for a checkpoint, unless it has a signal for the script.
struct Request {
  int signal = 0;
  bool is_final = false;  ///< The processes end once the image is whole.
  MUSTER_FIELDS({1, signal}, {2, is_final})
};

struct News {
  enum class Kind : std::uint8_t { kScriptEnded, kCannotStart, kRestored, kSaved, kSaveFailed };
  Kind kind{};
  ExitStatus status;
  bool is_final = false;  ///< As the checkpoint's Request had it.
  std::string text;
  MUSTER_FIELDS({1, kind}, {2, status}, {3, is_final}, {4, text})
};

MUSTER_LABELS(News::Kind, {kScriptEnded, "script-ended"}, {kCannotStart, "cannot-start"},
              {kRestored, "restored"}, {kSaved, "saved"}, {kSaveFailed, "save-failed"})

}  // namespace muster::agent::checkpoint

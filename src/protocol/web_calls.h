#pragma once

#include "model/spec.h"
#include "protocol/call_rules.h"

/// The calls by which one process shows the cluster to many users. A web token is a secret that the
/// controller takes in place of the user id that the kernel reports.
namespace muster::protocol {

struct Token {
  static constexpr std::string_view kKind = "token";
  std::string secret;  ///< Only when it is made.
  UserId user{};
  bool is_admin = false;
  Instant expires;
  MUSTER_FIELDS({1, secret}, {2, user}, {3, is_admin}, {4, expires})
};

struct MakeToken {
  static constexpr std::string_view kKind = "make-token";
  static constexpr CallRules kRules{.access = Access::kUser};
  using Reply = Token;

  bool is_link = false;  ///< A link's token is good only for one RedeemLink.
  std::optional<Duration> life;
  MUSTER_FIELDS({1, is_link}, {2, life})
};

/// Revokes all of the caller's tokens.
struct RevokeTokens {
  static constexpr std::string_view kKind = "revoke-tokens";
  static constexpr CallRules kRules{.access = Access::kUser};
  using Reply = Done;

  MUSTER_FIELDS()
};

/// Gives a browser its session's token.
struct RedeemLink {
  static constexpr std::string_view kKind = "redeem-link";
  static constexpr CallRules kRules{.access = Access::kAnyone};
  using Reply = Token;

  std::string secret;
  MUSTER_FIELDS({1, secret})
};

struct ShowToken {
  static constexpr std::string_view kKind = "show-token";
  static constexpr CallRules kRules{.access = Access::kAnyone};
  using Reply = Token;

  std::string secret;
  MUSTER_FIELDS({1, secret})
};

struct RevokeToken {
  static constexpr std::string_view kKind = "revoke-token";
  static constexpr CallRules kRules{.access = Access::kAnyone};
  using Reply = Done;

  std::string secret;
  MUSTER_FIELDS({1, secret})
};

/// Makes another call as the user whose token this is. The reply is that call's.
struct WithToken {
  static constexpr std::string_view kKind = "with-token";
  static constexpr CallRules kRules{.access = Access::kAnyone};
  using Reply = Done;

  std::string secret;
  std::string call;  ///< Encoded.
  MUSTER_FIELDS({1, secret}, {2, call})
};

struct Document {
  static constexpr std::string_view kKind = "document";
  std::string json;
  MUSTER_FIELDS({1, json})
};

/// The controller's host reads the job's files, as the job's owner.
struct ReadOutput {
  static constexpr std::string_view kKind = "read-output";
  static constexpr CallRules kRules{
      .access = Access::kOwnerOrAdmin, .is_open_to_web = true, .latency = Latency::kLong};
  using Reply = Document;

  enum class Part : std::uint8_t { kStdout, kStderr, kVerdict };
  model::JobName job;
  Part part = Part::kStdout;
  std::optional<std::uint64_t> from;  ///< An offset in the file. Empty for its end.
  MUSTER_FIELDS({1, job}, {2, part}, {3, from})
};

MUSTER_LABELS(ReadOutput::Part, {kStdout, "stdout"}, {kStderr, "stderr"}, {kVerdict, "verdict"})

}  // namespace muster::protocol

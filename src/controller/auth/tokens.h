#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "controller/auth/authorise.h"
#include "wire/untagged.h"

namespace muster::controller {

/// Gives the value of Caller::issuer for a host. It does not reveal the key.
std::string issuer_id(std::string_view key, bool is_admin_host);

/// The secrets by which users sign in to `muster web`. It keeps only their digests. Does no I/O and
/// reads no clock.
class Tokens {
 public:
  static constexpr Duration kLinkLife = 5min;
  static constexpr Duration kLongestLinkLife = 1h;
  static constexpr Duration kSessionLife = 7 * 24h;
  static constexpr Duration kTokenLife = 30 * 24h;
  static constexpr Duration kLongestTokenLife = 366 * 24h;

  /// A user may have this many tokens of each kind. One more replaces the one that expires first.
  static constexpr std::size_t kMostPerUser = 32;

  /// Starts empty if `saved` cannot be read, which costs each user one sign-in.
  explicit Tokens(std::string_view saved = "");
  std::string saved() const;

  /// `fresh` is a random secret for the new token.
  Result<protocol::Token> make(const Caller& caller, const protocol::MakeToken& call,
                               const std::string& fresh, Instant now);
  Result<protocol::Token> redeem(std::string_view link, const std::string& fresh, Instant now);

  Result<protocol::Token> show(std::string_view secret, Instant now) const;
  Result<void> revoke(std::string_view secret, Instant now);
  void revoke_all(UserId user);

  /// Whom `call` is made for, if the token is good and may be used for such a call.
  Result<Caller> admit(std::string_view secret, const protocol::Call& call, Instant now) const;

  /// Drops the tokens issued through a host that has since lost its key or its rights. Says whether
  /// there were any.
  bool keep_only(const std::set<std::string>& issuers);

 private:
  enum class Kind : std::uint8_t { kLink = 0, kSession = 1, kToken = 2 };

  struct Entry {
    Kind kind{};
    UserId user{};
    bool is_admin = false;
    Instant expires;
    std::string issuer;
    MUSTER_FIELDS({1, kind}, {2, user}, {3, is_admin}, {4, expires}, {5, issuer})
  };

  void read_format_1(const wire::Untagged& entries);
  std::optional<Entry> find(std::string_view secret, bool is_link, Instant now) const;
  protocol::Token add(const std::string& secret, const Entry& entry, Instant now);

  std::map<std::string, Entry> by_digest_;
};

}  // namespace muster::controller

#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "controller/cluster.h"

namespace muster::controller {

/// For Caller::voucher. It does not reveal the key.
std::string voucher_for(std::string_view key, bool is_admin_host);

/// The secrets by which users sign in to `muster web`. It keeps only their digests. Does no I/O and
/// reads no clock.
class Passes {
 public:
  static constexpr Duration kLinkLife = 5min;
  static constexpr Duration kLongestLinkLife = 1h;
  static constexpr Duration kSessionLife = 7 * 24h;
  static constexpr Duration kTokenLife = 30 * 24h;
  static constexpr Duration kLongestTokenLife = 366 * 24h;

  /// Of each kind. One more pushes out the one that would have expired first.
  static constexpr std::size_t kMostPerUser = 32;

  /// Starts empty if `saved` cannot be read, which costs each user one sign-in.
  explicit Passes(std::string_view saved = "");
  std::string saved() const;

  /// `fresh` is a random secret, for the verbs that make a pass.
  Result<client::Pass> on(const Caller& caller, const client::ManagePass& call,
                          const std::string& fresh, Instant now);

  /// Whom `call` is made for, if the pass is good and may be used for such a call.
  Result<Caller> admit(std::string_view secret, const client::Call& call, Instant now) const;

  /// Drops those that were made on the word of a host that has since lost its key or its rights.
  /// Says whether there were any.
  bool keep_only(const std::set<std::string>& vouchers);

 private:
  enum class Kind : std::uint8_t { kLink, kSession, kToken };

  struct Entry {
    Kind kind{};
    store::UserId user{};
    bool is_admin = false;
    Instant expires;
    std::string voucher;
    MUSTER_FIELDS(kind, user, is_admin, expires, voucher)
  };

  std::optional<Entry> find(std::string_view secret, bool is_link, Instant now) const;
  client::Pass add(const std::string& secret, const Entry& entry, Instant now);

  std::map<std::string, Entry> by_digest_;
};

}  // namespace muster::controller

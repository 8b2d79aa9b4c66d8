#include "controller/auth/tokens.h"

#include <fmt/core.h>
#include <openssl/sha.h>

#include <algorithm>

namespace muster::controller {
namespace {

constexpr std::int64_t kTokensFormat = 2;

std::string digest_of(std::string_view secret) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(secret.data()), secret.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

Error not_signed_in() {
  return {.cause = "you are not signed in", .remedy = "get a link with muster web --link"};
}

}  // namespace

std::string issuer_id(std::string_view key, bool is_admin_host) {
  return digest_of(fmt::format("voucher {} {}", is_admin_host, key));
}

Tokens::Tokens(std::string_view saved) {
  wire::Reader reader(saved);
  const auto file = wire::Untagged::take(reader);
  if (file && (*file)[0].as<std::int64_t>() == 1) {
    read_format_1((*file)[1]);
    return;
  }
  auto read = wire::decode<std::pair<std::int64_t, decltype(by_digest_)>>(saved);
  if (read && read->first == kTokensFormat) by_digest_ = std::move(read->second);
}

void Tokens::read_format_1(const wire::Untagged& entries) {
  for (const wire::Untagged& pair : entries.items()) {
    const wire::Untagged& entry = pair[1];
    by_digest_[pair[0].text()] = {entry[0].among({Kind::kLink, Kind::kSession, Kind::kToken}),
                                  entry[1].as<UserId>(), entry[2].as<bool>(),
                                  entry[3].as<Instant>(), entry[4].text()};
  }
}

std::string Tokens::saved() const { return wire::encode(std::pair(kTokensFormat, by_digest_)); }

Result<protocol::Token> Tokens::make(const Caller& caller, const protocol::MakeToken& call,
                                     const std::string& fresh, Instant now) {
  const Duration longest = call.is_link ? kLongestLinkLife : kLongestTokenLife;
  const Duration life = call.life.value_or(call.is_link ? kLinkLife : kTokenLife);
  if (life <= 0ms || life > longest) {
    return fail({.cause = fmt::format("a {} can be valid for up to {}",
                                      call.is_link ? "link" : "token", format_duration(longest))});
  }
  const Kind kind = call.is_link ? Kind::kLink : Kind::kToken;
  return add(fresh, {kind, caller.user, caller.is_admin, now + life, caller.issuer}, now);
}

Result<protocol::Token> Tokens::redeem(std::string_view link, const std::string& fresh,
                                       Instant now) {
  const auto entry = find(link, /*is_link=*/true, now);
  if (!entry) {
    return fail({.cause = "this link has expired, or has been used",
                 .remedy = "get another with muster web --link"});
  }
  by_digest_.erase(digest_of(link));
  return add(fresh,
             {Kind::kSession, entry->user, entry->is_admin, now + kSessionLife, entry->issuer},
             now);
}

Result<protocol::Token> Tokens::show(std::string_view secret, Instant now) const {
  const auto entry = find(secret, /*is_link=*/false, now);
  if (!entry) return fail(not_signed_in());
  return protocol::Token{"", entry->user, entry->is_admin, entry->expires};
}

Result<void> Tokens::revoke(std::string_view secret, Instant now) {
  if (!find(secret, /*is_link=*/false, now)) return fail(not_signed_in());
  by_digest_.erase(digest_of(secret));
  return {};
}

void Tokens::revoke_all(UserId user) {
  std::erase_if(by_digest_, [&](const auto& item) { return item.second.user == user; });
}

Result<Caller> Tokens::admit(std::string_view secret, const protocol::Call& call,
                             Instant now) const {
  const auto entry = find(secret, /*is_link=*/false, now);
  if (!entry) return fail(not_signed_in());
  // No such call runs a program or shows a script, so a stolen token does not give away the
  // account.
  if (!rules_of(call).is_open_to_web) return fail({.cause = "that takes the command line"});
  return Caller{entry->user, entry->is_admin};
}

bool Tokens::keep_only(const std::set<std::string>& issuers) {
  return std::erase_if(by_digest_, [&](const auto& item) {
           return !item.second.issuer.empty() && !issuers.contains(item.second.issuer);
         }) != 0;
}

std::optional<Tokens::Entry> Tokens::find(std::string_view secret, bool is_link,
                                          Instant now) const {
  const auto found = by_digest_.find(digest_of(secret));
  if (found == by_digest_.end()) return std::nullopt;
  const Entry& entry = found->second;
  if (entry.expires <= now || (entry.kind == Kind::kLink) != is_link) return std::nullopt;
  return entry;
}

protocol::Token Tokens::add(const std::string& secret, const Entry& entry, Instant now) {
  std::erase_if(by_digest_, [&](const auto& item) { return item.second.expires <= now; });
  std::vector<std::pair<Instant, std::string>> alike;
  for (const auto& [digest, other] : by_digest_) {
    if (other.user == entry.user && other.kind == entry.kind)
      alike.emplace_back(other.expires, digest);
  }
  if (alike.size() >= kMostPerUser) by_digest_.erase(std::ranges::min_element(alike)->second);
  by_digest_[digest_of(secret)] = entry;
  return {secret, entry.user, entry.is_admin, entry.expires};
}

}  // namespace muster::controller

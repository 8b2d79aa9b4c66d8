#include "controller/daemon/passes.h"

#include <fmt/core.h>
#include <openssl/sha.h>

#include <algorithm>

#include "wire/codec.h"

namespace muster::controller {
namespace {

constexpr int kPassesFormat = 1;

std::string digest_of(std::string_view secret) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(secret.data()), secret.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

template <class... Calls>
bool is_any_of(const client::Call& call) {
  return (std::holds_alternative<Calls>(call) || ...);
}

/// Nothing here runs a program or shows a script, so a stolen pass is not worth the account.
bool is_open_to_passes(const client::Call& call) {
  using namespace client;
  if (const auto* act = std::get_if<Act>(&call)) return act->verb == Act::Verb::kCancel;
  return is_any_of<ListJobs, SurveyJobs, Explain, ReadOutput, ListNodes, Describe, ListEvents,
                   ShowPlan, ReportUsage, ListBookings, Book, Unbook>(call);
}

Error not_signed_in() {
  return {.cause = "you are not signed in", .remedy = "get a link with muster web --link"};
}

}  // namespace

std::string voucher_for(std::string_view key, bool is_admin_host) {
  return digest_of(fmt::format("voucher {} {}", is_admin_host, key));
}

Passes::Passes(std::string_view saved) {
  auto read = wire::decode<std::pair<int, decltype(by_digest_)>>(saved);
  if (read && read->first == kPassesFormat) by_digest_ = std::move(read->second);
}

std::string Passes::saved() const { return wire::encode(std::pair(kPassesFormat, by_digest_)); }

Result<client::Pass> Passes::on(const Caller& caller, const client::ManagePass& call,
                                const std::string& fresh, Instant now) {
  using Verb = client::ManagePass::Verb;
  const auto make = [&](Kind kind, Duration usual, Duration longest) -> Result<client::Pass> {
    const Duration life = call.life.value_or(usual);
    if (life <= 0ms || life > longest) {
      return fail(
          {.cause = fmt::format("a {} can be valid for up to {}",
                                kind == Kind::kLink ? "link" : "token", format_duration(longest))});
    }
    return add(fresh, {kind, caller.user, caller.is_admin, now + life, caller.voucher}, now);
  };

  switch (call.verb) {
    case Verb::kMakeLink:
      return make(Kind::kLink, kLinkLife, kLongestLinkLife);
    case Verb::kMakeToken:
      return make(Kind::kToken, kTokenLife, kLongestTokenLife);
    case Verb::kRevokeAll:
      std::erase_if(by_digest_, [&](const auto& item) { return item.second.user == caller.user; });
      return client::Pass{.user = caller.user};
    case Verb::kRedeem: {
      const auto link = find(call.secret, /*is_link=*/true, now);
      if (!link) {
        return fail({.cause = "this link has expired, or has been used",
                     .remedy = "get another with muster web --link"});
      }
      by_digest_.erase(digest_of(call.secret));
      return add(fresh,
                 {Kind::kSession, link->user, link->is_admin, now + kSessionLife, link->voucher},
                 now);
    }
    case Verb::kShow:
    case Verb::kRevoke: {
      const auto entry = find(call.secret, /*is_link=*/false, now);
      if (!entry) return fail(not_signed_in());
      if (call.verb == Verb::kRevoke) by_digest_.erase(digest_of(call.secret));
      return client::Pass{"", entry->user, entry->is_admin, entry->expires};
    }
  }
  return fail({.cause = "the controller does not know what to do with this pass"});
}

Result<Caller> Passes::admit(std::string_view secret, const client::Call& call, Instant now) const {
  const auto entry = find(secret, /*is_link=*/false, now);
  if (!entry) return fail(not_signed_in());
  if (!is_open_to_passes(call)) return fail({.cause = "that takes the command line"});
  return Caller{entry->user, entry->is_admin};
}

bool Passes::keep_only(const std::set<std::string>& vouchers) {
  return std::erase_if(by_digest_, [&](const auto& item) {
           return !item.second.voucher.empty() && !vouchers.contains(item.second.voucher);
         }) != 0;
}

std::optional<Passes::Entry> Passes::find(std::string_view secret, bool is_link,
                                          Instant now) const {
  const auto found = by_digest_.find(digest_of(secret));
  if (found == by_digest_.end()) return std::nullopt;
  const Entry& entry = found->second;
  if (entry.expires <= now || (entry.kind == Kind::kLink) != is_link) return std::nullopt;
  return entry;
}

client::Pass Passes::add(const std::string& secret, const Entry& entry, Instant now) {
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

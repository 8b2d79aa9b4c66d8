#include "controller/auth/web_auth.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "os/files.h"
#include "os/log.h"
#include "os/self.h"

namespace muster::controller {
namespace {

constexpr std::size_t kSecretDigits = 40;

}  // namespace

WebAuth::WebAuth(const std::string& folder)
    : path_(folder + "/passes"), tokens_(os::read_file(path_).value_or("")) {}

Result<protocol::Token> WebAuth::on(const Caller& caller, const protocol::MakeToken& call) {
  auto token = tokens_.make(caller, call, os::random_hex(kSecretDigits), os::now());
  if (token) save();
  return token;
}

Result<protocol::Token> WebAuth::on(const Caller&, const protocol::RedeemLink& call) {
  auto token = tokens_.redeem(call.secret, os::random_hex(kSecretDigits), os::now());
  if (token) save();
  return token;
}

Result<protocol::Token> WebAuth::on(const Caller&, const protocol::ShowToken& call) const {
  return tokens_.show(call.secret, os::now());
}

Result<protocol::Done> WebAuth::on(const Caller&, const protocol::RevokeToken& call) {
  return tokens_.revoke(call.secret, os::now()).map([this] {
    save();
    return protocol::Done{1};
  });
}

Result<protocol::Done> WebAuth::on(const Caller& caller, const protocol::RevokeTokens&) {
  tokens_.revoke_all(caller.user);
  save();
  return protocol::Done{};
}

void WebAuth::trust(const config::Config& config, const AgentLinks::Keys& keys) {
  issuers_.clear();
  std::set<std::string> all;
  for (const auto& [host, key] : keys) {
    issuers_[host] = issuer_id(key, std::ranges::count(config.admin_hosts, host) != 0);
    all.insert(issuers_[host]);
  }
  if (tokens_.keep_only(all)) save();
}

std::string WebAuth::issuer_of(const std::string& host) const {
  return issuers_.contains(host) ? issuers_.at(host) : "";
}

void WebAuth::save() const {
  const auto saved = os::replace_file_durably(path_, tokens_.saved(), 0600);
  if (saved) return;
  unlink(path_.c_str());  // Else a restart would bring back a token that has been used or revoked.
  os::log("sign-ins will not outlast this controller: " + saved.error().text());
}

}  // namespace muster::controller

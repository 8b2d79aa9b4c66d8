#pragma once

#include <map>

#include "config/config.h"
#include "controller/auth/tokens.h"
#include "controller/daemon/agent_links.h"

namespace muster::controller {

/// Answers the calls about web tokens, and keeps the tokens on disk.
class WebAuth {
 public:
  /// `folder` is the controller's own, in the state folder.
  explicit WebAuth(const std::string& folder);

  const Tokens& tokens() const { return tokens_; }

  Result<protocol::Token> on(const Caller& caller, const protocol::MakeToken& call);
  Result<protocol::Token> on(const Caller& caller, const protocol::RedeemLink& call);
  Result<protocol::Token> on(const Caller& caller, const protocol::ShowToken& call) const;
  Result<protocol::Done> on(const Caller& caller, const protocol::RevokeToken& call);
  Result<protocol::Done> on(const Caller& caller, const protocol::RevokeTokens& call);

  /// Takes the hosts' keys. A token lasts only while the host on which it was made keeps its key
  /// and its rights.
  void trust(const config::Config& config, const AgentLinks::Keys& keys);
  std::string issuer_of(const std::string& host) const;

 private:
  void save() const;

  std::string path_;
  Tokens tokens_;
  std::map<std::string, std::string> issuers_;
};

}  // namespace muster::controller

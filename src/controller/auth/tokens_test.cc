#include "controller/auth/tokens.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::controller {
namespace {

class TokensTest : public testing::Test {
 protected:
  const protocol::MakeToken kLink{.is_link = true};
  const Caller kUser{UserId{1000}};
  const Caller kServer{UserId{65534}};

  std::string fresh() { return "secret-" + std::to_string(++made_); }

  Result<protocol::Token> make(const Caller& caller, const protocol::MakeToken& call) {
    return tokens_.make(caller, call, fresh(), now_);
  }

  Result<protocol::Token> redeem(const std::string& link) {
    return tokens_.redeem(link, fresh(), now_);
  }
  std::string token_of(const Caller& caller) { return make(caller, {})->secret; }

  bool admits(const std::string& secret, const protocol::Call& call = protocol::ListNodes{}) const {
    return tokens_.admit(secret, call, now_).has_value();
  }

  Tokens tokens_;
  Instant now_{1000h};
  int made_ = 0;
};

TEST_F(TokensTest, ALinkGivesOneSessionOfItsMakers) {
  const std::string link = make(kUser, kLink)->secret;
  EXPECT_FALSE(admits(link));
  const std::string session = redeem(link)->secret;
  const Caller caller = tokens_.admit(session, protocol::ListNodes{}, now_).value();
  EXPECT_EQ(caller.user, kUser.user);
  EXPECT_FALSE(caller.is_admin);
  EXPECT_FALSE(redeem(link));
  EXPECT_FALSE(redeem(session)) << "or it could be renewed for ever";
}

TEST_F(TokensTest, NoneOutlastsTheKeyOrTheRightsOfTheHostThatIssuedIt) {
  const std::string local = token_of(kUser);
  const std::string link = make({kUser.user, false, issuer_id("key", true)}, kLink)->secret;
  const std::string session = redeem(link)->secret;
  EXPECT_FALSE(tokens_.keep_only({issuer_id("key", true)}));
  EXPECT_TRUE(admits(session));
  EXPECT_TRUE(tokens_.keep_only({issuer_id("key", false), issuer_id("new key", true)}));
  EXPECT_FALSE(admits(session));
  EXPECT_TRUE(admits(local));
}

TEST_F(TokensTest, EachExpires) {
  const std::string early = make(kUser, kLink)->secret;
  const std::string late = make(kUser, kLink)->secret;
  const std::string session = redeem(early)->secret;
  now_ = now_ + Tokens::kLinkLife;
  EXPECT_FALSE(redeem(late));
  EXPECT_TRUE(admits(session));
  now_ = now_ + Tokens::kSessionLife;
  EXPECT_FALSE(admits(session));
  EXPECT_FALSE(make(kUser, {.is_link = true, .life = 2h}));
  EXPECT_FALSE(make(kUser, {.life = -1s}));
}

TEST_F(TokensTest, NoneCanRunAProgramOrMakeAnotherToken) {
  const std::string token = token_of({UserId{0}, /*is_admin=*/true});
  EXPECT_TRUE(admits(token, protocol::CancelJobs{}));
  for (const protocol::Call& call : std::vector<protocol::Call>{
           protocol::Submit{}, protocol::RunCommand{}, protocol::ChangeJobs{},
           protocol::ShowScript{}, protocol::RequeueJobs{}, protocol::SignalJobs{},
           protocol::MarkNodes{}, protocol::ShutDown{}, protocol::MakeToken{},
           protocol::WithToken{}}) {
    EXPECT_FALSE(admits(token, call)) << call.index();
  }
}

TEST_F(TokensTest, RevokingAndCrowdingTouchOnlyThatUsers) {
  const std::string others = token_of(kServer);
  const std::string oldest = token_of(kUser);
  now_ = now_ + 1s;
  const std::string second = token_of(kUser);
  for (std::size_t i = 1; i < Tokens::kMostPerUser; ++i) token_of(kUser);
  EXPECT_FALSE(admits(oldest));
  EXPECT_TRUE(admits(second));
  tokens_.revoke_all(kUser.user);
  EXPECT_FALSE(admits(second));
  EXPECT_TRUE(admits(others));
}

TEST_F(TokensTest, WhatIsSavedHoldsNoSecret) {
  const std::string token = token_of(kUser);
  EXPECT_FALSE(contains(tokens_.saved(), token));
  tokens_ = Tokens(tokens_.saved());
  EXPECT_TRUE(admits(token));
}

TEST_F(TokensTest, ReadsTheFileOfReleaseZeroTwo) {
  const std::string secret = token_of(kUser);
  const std::string saved = tokens_.saved();
  const std::string digest = saved.substr(saved.find("\xC4\x20"), 34);
  // [2, [[digest, {1: token, 2: 1000, 3: an administrator, 4: {1: expires}, 5: issuer}]]]
  tokens_ = Tokens("\x92\x02\x91\x92" + digest +
                   "\x85\x01\x02\x02\xCD\x03\xE8\x03\x01\x04\x81\x01\xCE\xFF\xFF\xFF\xFF"
                   "\x05\xC4\x01k");
  const protocol::Token token = tokens_.show(secret, now_).value();
  EXPECT_EQ(token.user, kUser.user);
  EXPECT_TRUE(token.is_admin);
  EXPECT_EQ(token.expires, Instant{Duration(0xFFFFFFFF)});
  EXPECT_FALSE(tokens_.keep_only({"k"}));
}

TEST_F(TokensTest, ReadsTheFileOfReleaseZeroOne) {
  const std::string secret = token_of(kUser);
  // Today's file has the same digest, which is its only string of 32 bytes.
  const std::string saved = tokens_.saved();
  const std::string digest = saved.substr(saved.find("\xC4\x20"), 34);
  // [1, [[digest, [token, 1000, an administrator, [expires], issuer]]]]
  tokens_ = Tokens("\x92\x01\x91\x92" + digest +
                   "\x95\x02\xCD\x03\xE8\x01\x91\xCE\xFF\xFF\xFF\xFF\xC4\x01k");
  const protocol::Token token = tokens_.show(secret, now_).value();
  EXPECT_EQ(token.user, kUser.user);
  EXPECT_TRUE(token.is_admin);
  EXPECT_EQ(token.expires, Instant{Duration(0xFFFFFFFF)});
  EXPECT_FALSE(tokens_.keep_only({"k"}));
}

RC_GTEST_PROP(SavedTokens, DamageAdmitsNoStranger, (const std::string& noise, std::size_t at)) {
  Tokens tokens;
  tokens.make({}, {}, "the secret", {}).value();
  std::string saved = tokens.saved();
  saved.replace(at % saved.size(), noise.size(), noise);
  RC_ASSERT(!Tokens(saved).admit("", protocol::ListNodes{}, {}).has_value());
}

}  // namespace
}  // namespace muster::controller

#include "controller/daemon/passes.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::controller {
namespace {

class PassesTest : public testing::Test {
 protected:
  using Verb = client::ManagePass::Verb;
  const Caller kUser{store::UserId{1000}};
  const Caller kServer{store::UserId{65534}};

  Result<client::Pass> ask(const Caller& caller, Verb verb, const std::string& secret = "",
                           std::optional<Duration> life = {}) {
    return passes_.on(caller, {verb, secret, life}, "secret-" + std::to_string(++made_), now_);
  }

  std::string token_of(const Caller& caller) { return ask(caller, Verb::kMakeToken)->secret; }

  bool admits(const std::string& secret, const client::Call& call = client::ListNodes{}) const {
    return passes_.admit(secret, call, now_).has_value();
  }

  Passes passes_;
  Instant now_{1000h};
  int made_ = 0;
};

TEST_F(PassesTest, ALinkGivesOneSessionOfItsMakers) {
  const std::string link = ask(kUser, Verb::kMakeLink)->secret;
  EXPECT_FALSE(admits(link));
  const std::string session = ask(kServer, Verb::kRedeem, link)->secret;
  const Caller caller = passes_.admit(session, client::ListNodes{}, now_).value();
  EXPECT_EQ(caller.user, kUser.user);
  EXPECT_FALSE(caller.is_admin);
  EXPECT_FALSE(ask(kServer, Verb::kRedeem, link));
  EXPECT_FALSE(ask(kServer, Verb::kRedeem, session)) << "or it could be renewed for ever";
}

TEST_F(PassesTest, NoneOutlastsTheKeyOrTheRightsOfTheHostThatVouchedForIt) {
  const std::string local = token_of(kUser);
  const std::string link =
      ask({kUser.user, false, voucher_for("key", true)}, Verb::kMakeLink)->secret;
  const std::string session = ask(kServer, Verb::kRedeem, link)->secret;
  EXPECT_FALSE(passes_.keep_only({voucher_for("key", true)}));
  EXPECT_TRUE(admits(session));
  EXPECT_TRUE(passes_.keep_only({voucher_for("key", false), voucher_for("new key", true)}));
  EXPECT_FALSE(admits(session));
  EXPECT_TRUE(admits(local));
}

TEST_F(PassesTest, EachExpires) {
  const std::string early = ask(kUser, Verb::kMakeLink)->secret;
  const std::string late = ask(kUser, Verb::kMakeLink)->secret;
  const std::string session = ask(kServer, Verb::kRedeem, early)->secret;
  now_ = now_ + Passes::kLinkLife;
  EXPECT_FALSE(ask(kServer, Verb::kRedeem, late));
  EXPECT_TRUE(admits(session));
  now_ = now_ + Passes::kSessionLife;
  EXPECT_FALSE(admits(session));
  EXPECT_FALSE(ask(kUser, Verb::kMakeLink, "", 2h));
  EXPECT_FALSE(ask(kUser, Verb::kMakeToken, "", -1s));
}

TEST_F(PassesTest, NoneCanRunAProgramOrMakeAnotherPass) {
  const std::string token = token_of({store::UserId{0}, /*is_admin=*/true});
  EXPECT_TRUE(admits(token, client::Act{client::Act::Verb::kCancel}));
  for (const client::Call& call : std::vector<client::Call>{
           client::Submit{}, client::RunStep{}, client::Change{}, client::ShowScript{},
           client::Act{client::Act::Verb::kRequeue}, client::MarkNodes{}, client::ShutDown{},
           client::ManagePass{}, client::WithPass{}}) {
    EXPECT_FALSE(admits(token, call)) << call.index();
  }
}

TEST_F(PassesTest, RevokingAndCrowdingTouchOnlyThatUsers) {
  const std::string others = token_of(kServer);
  const std::string oldest = token_of(kUser);
  now_ = now_ + 1s;
  const std::string second = token_of(kUser);
  for (std::size_t i = 1; i < Passes::kMostPerUser; ++i) token_of(kUser);
  EXPECT_FALSE(admits(oldest));
  EXPECT_TRUE(admits(second));
  ask(kUser, Verb::kRevokeAll).value();
  EXPECT_FALSE(admits(second));
  EXPECT_TRUE(admits(others));
}

TEST_F(PassesTest, WhatIsSavedHoldsNoSecret) {
  const std::string token = token_of(kUser);
  EXPECT_FALSE(contains(passes_.saved(), token));
  passes_ = Passes(passes_.saved());
  EXPECT_TRUE(admits(token));
}

RC_GTEST_PROP(SavedPasses, DamageAdmitsNoStranger, (const std::string& noise, std::size_t at)) {
  Passes passes;
  passes.on({}, {client::ManagePass::Verb::kMakeToken}, "the secret", {}).value();
  std::string saved = passes.saved();
  saved.replace(at % saved.size(), noise.size(), noise);
  RC_ASSERT(!Passes(saved).admit("", client::ListNodes{}, {}).has_value());
}

}  // namespace
}  // namespace muster::controller

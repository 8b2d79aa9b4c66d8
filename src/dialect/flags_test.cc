#include "dialect/flags.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::dialect {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class ReadFlags : public testing::Test {
 protected:
  Result<Strings> read(const Strings& words, Operands mode = Operands::kEndFlags) {
    return read_flags({{"o output=", store(output)},
                       {"H hold", set_flag(held)},
                       {"nice[=]", store(nice)},
                       {"nodes=", nullptr, "there is one"}},
                      words, mode, warnings);
  }

  std::string output;
  std::string nice = "unset";
  bool held = false;
  Strings warnings;
};

TEST_F(ReadFlags, EachWayOfGivingAValue) {
  for (const Strings& words : std::vector<Strings>{{"-ox"},
                                                   {"-o", "x"},
                                                   {"-Hox"},
                                                   {"--out=x"},
                                                   {"--output", "x"},
                                                   {"\u2013output=x"},
                                                   {"\u2013-o", "x"},
                                                   {"\u2014out=x"}}) {
    output.clear();
    EXPECT_THAT(read(words).value(), testing::IsEmpty());
    EXPECT_EQ(output, "x") << words[0];
  }
  EXPECT_TRUE(read({"-o=x"}));
  EXPECT_EQ(output, "=x");
}

TEST_F(ReadFlags, AnOptionalValueMustBeAttached) {
  EXPECT_THAT(read({"--nice", "5", "-H"}).value(), ElementsAre("5", "-H"));
  EXPECT_EQ(nice, "");
  EXPECT_THAT(read({"5", "-H", "--", "-o"}, Operands::kMixWithFlags).value(),
              ElementsAre("5", "-o"));
  EXPECT_TRUE(held);
}

TEST_F(ReadFlags, NothingIsDroppedInSilence) {
  EXPECT_THAT(read({"--n=1"}).error().text(), HasSubstr("--nice, --nodes"));
  EXPECT_THAT(read({"--ouptut=1"}).error().text(), HasSubstr("did you mean --output?"));
  EXPECT_THAT(read({"--hold=1"}).error().text(), HasSubstr("takes no value"));
  EXPECT_THAT(read({"-o"}).error().text(), HasSubstr("needs a value"));
  EXPECT_TRUE(read({"--nodes=2"}));
  EXPECT_THAT(warnings, ElementsAre("--nodes has no effect here: there is one"));
}

}  // namespace
}  // namespace muster::dialect

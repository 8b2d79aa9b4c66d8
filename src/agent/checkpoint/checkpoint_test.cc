#include <fcntl.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "agent/checkpoint/core_file.h"
#include "agent/checkpoint/criu.h"
#include "agent/checkpoint/images.h"
#include "agent/checkpoint/written_files.h"
#include "os/files.h"
#include "wire/codec.h"

namespace muster::agent::checkpoint {
namespace {

using namespace std::string_literals;

std::string core_of(const std::string& message) {
  return "\x19\x43\x56\x54\x47\x38\x05\x55"s + static_cast<char>(message.size() & 0xFF) +
         static_cast<char>(message.size() >> 8) + "\0\0"s + message;
}

/// For a message of under 128 bytes.
std::string field_of(char key, const std::string& message) {
  return std::string{key, static_cast<char>(message.size())} + message;
}

TEST(CoreFile, LosesItsGroupsAndNothingElse) {
  const auto with = [](const std::string& groups) {
    const std::string creds = "\x08\xE8\x07" + groups + field_of('\x7A', "p\x01");
    return core_of("\x70\x01" + field_of('\x2A', "\x70\x02" + field_of('\x52', creds)));
  };
  EXPECT_EQ(without_groups(with("\x70\x32\x70\xFE\xFF\x03")), with(""));
  EXPECT_EQ(without_groups(with("") + "x"), std::nullopt);
  EXPECT_EQ(without_groups(core_of("\x2A\x7F")), std::nullopt);
}

RC_GTEST_PROP(CoreFile, AnyBytesAreRefusedOrEditedOnceAndForAll, ()) {
  const auto piece = rc::gen::oneOf(
      rc::gen::element("\x2A\x04"s, "\x52\x02"s, "\x70\x01"s, "\x08\x80\x01"s, "\x2A"s, "\xFF"s),
      rc::gen::arbitrary<std::string>());
  const std::string core =
      core_of(join(*rc::gen::resize(8, rc::gen::container<Strings>(piece)), ""));
  if (const auto edited = without_groups(core)) {
    RC_ASSERT(edited->size() <= core.size());
    RC_ASSERT(without_groups(*edited) == edited);
  }
}

TEST(Criu, AFailureIsExplainedByTheFirstErrorAfterTheProbes) {
  const std::string probes =
      "Error (criu/util.c:642): exited, status=1\n"
      "Error (criu/net.c:1246): Unexpected error: -1(Operation not permitted)\n";
  EXPECT_EQ(explain_failure(probes), "");
  EXPECT_EQ(explain_failure(probes + "  2: Error (criu/files-reg.c:2093): File a has bad size\n" +
                            "Error (criu/cr-restore.c:2537): Restoring FAILED.\n"),
            "CRIU says: File a has bad size");
  EXPECT_EQ(explain_failure(probes + "muster-checkpoint: the disk is full\n"), "the disk is full");
}

TEST(Criu, InstructionSetsDifferOnlyByWhatProgramsUse) {
  const std::string haswell = instruction_set_in("model\t: 63\nflags\t: fpu sse2 avx2\n");
  EXPECT_EQ(instruction_set_in("model\t: 79\nflags\t: avx2 ibrs fpu sse2 md_clear\n"), haswell);
  EXPECT_NE(instruction_set_in("flags\t: fpu sse2 avx2 avx512f\n"), haswell);
  EXPECT_NE(instruction_set_in("Features\t: fp asimd\n"), instruction_set_in("Features\t: fp sve"));
}

class CheckpointFiles : public testing::Test {
 protected:
  void TearDown() override { os::remove_tree(folder_); }

  os::Fd open_with(const std::string& name, int flags, std::string_view text) {
    os::Fd file = os::open_file(folder_ + name, O_CREAT | O_WRONLY | flags).value();
    EXPECT_TRUE(os::write_all(file.get(), text));
    return file;
  }
  std::string text_of(const std::string& name) const { return os::read_or_empty(folder_ + name); }

  /// The test's own stdout may be a file too.
  WrittenFiles flush(const Order& order) const {
    WrittenFiles files = flush_written_files({getpid()}, order).value();
    std::erase_if(files, [&](const auto& file) { return !contains(file.path, "/muster-images"); });
    return files;
  }

  std::string folder_ = os::make_private_directory(testing::TempDir() + "muster-images").value();
};

TEST_F(CheckpointFiles, AnImageGoesOnlyWhenANewerOneIsWhole) {
  const Images images(folder_);
  ASSERT_TRUE(images.claim());
  EXPECT_EQ(images.latest().value(), std::nullopt);
  const std::string first = images.begin().value();
  ASSERT_TRUE(images.commit(first));
  const std::string failed = images.begin().value();
  images.prune();
  EXPECT_TRUE(os::exists(first) && !os::exists(failed));
  const std::string second = images.begin().value();
  ASSERT_TRUE(images.commit(second));
  images.prune();
  EXPECT_EQ(images.latest().value(), second);
  EXPECT_FALSE(os::exists(first));
  chmod(folder_.c_str(), 0770);
  EXPECT_FALSE(images.claim());
}

TEST_F(CheckpointFiles, AreCutBackAndNothingThatMayBeAnothersIsLost) {
  std::vector<os::Fd> open;
  open.push_back(open_with("/data", 0, "old"));
  for (const char* name : {"/log", "/out", "/array", "/replaced"})
    open.push_back(open_with(name, O_APPEND, "old"));
  const WrittenFiles files =
      flush({.own_outputs = {folder_ + "/out"}, .shared_outputs = {folder_ + "/array"}});
  for (const os::Fd& file : open) ASSERT_TRUE(os::write_all(file.get(), " new"));
  ASSERT_TRUE(os::replace_file(folder_ + "/replaced", "another file", 0600));

  Rewind rewind("7.2");
  ASSERT_TRUE(rewind.cut_back(files));
  rewind.undo();
  EXPECT_EQ(text_of("/data") + text_of("/log"), "old newold new");
  ASSERT_TRUE(rewind.cut_back(files));
  EXPECT_THAT(rewind.commit(), testing::ElementsAre(testing::EndsWith("/log.cut-7.2")));
  EXPECT_EQ(text_of("/data") + text_of("/log") + text_of("/out"), "oldoldold");
  EXPECT_EQ(text_of("/log.cut-7.2"), " new");
  EXPECT_EQ(text_of("/array") + text_of("/replaced"), "old newanother file");
  EXPECT_EQ(os::list_directory(folder_).size(), 6U);
}

TEST_F(CheckpointFiles, OneThatWasChangedInPlaceIsNotCut) {
  const os::Fd database = open_with("/database", 0, "1 row");
  const WrittenFiles files = flush({});
  ASSERT_EQ(pwrite(database.get(), "2 rows", 6, 0), 6);
  EXPECT_THAT(Rewind("7.2").cut_back(files).error().cause, testing::HasSubstr("changed in place"));
  EXPECT_EQ(text_of("/database"), "2 rows");
}

// A job may be restored on a node that has been upgraded since.
TEST(Manifest, OpensAsReleaseZeroTwoWroteIt) {
  const auto manifest = wire::decode<Manifest>(
      "\x82\x01\x81\x01\x07\x02\x91\x85\x01\xC4\x02/x\x02\x08\x03\x09\x04\x01\x05\x0A");
  EXPECT_EQ(manifest.value().taken, Instant{7ms});
  const WrittenFile& file = manifest->files.at(0);
  EXPECT_EQ(std::tie(file.path, file.inode, file.size, file.may_be_shared, file.hash),
            std::make_tuple("/x", 8U, 9U, true, std::optional(10U)));
}

}  // namespace
}  // namespace muster::agent::checkpoint

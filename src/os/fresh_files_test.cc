#include "os/fresh_files.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/files.h"
#include "os/self.h"

namespace muster::os {
namespace {

class FreshFiles : public testing::Test {
 protected:
  ~FreshFiles() override { remove_tree(folder_); }

  void write(const std::string& name, std::string_view text = "text\n") {
    const std::string path = folder_ + "/" + name;
    ASSERT_TRUE(make_directories(std::string(folder_of(path)), 0700));
    ASSERT_TRUE(write_file(path, text));
  }

  Strings found(FileSearch search = {}) {
    search.folder = folder_;
    search.ended = now();
    Strings names;
    for (const FreshFile& file : find_fresh_files(search)) names.push_back(file.path);
    std::ranges::sort(names);
    return names;
  }

  const std::string folder_ = *make_private_directory(testing::TempDir() + "fresh");
};

TEST_F(FreshFiles, AreTextAndNewAndNear) {
  write("CRASH");
  write("case/log");
  write("case/deep/log");
  write("field.bin", {"\0\1", 2});
  write("input");
  const std::array<timespec, 2> long_ago{{{1000, 0}, {1000, 0}}};
  ASSERT_EQ(utimensat(AT_FDCWD, (folder_ + "/input").c_str(), long_ago.data(), 0), 0);
  ASSERT_EQ(mkfifo((folder_ + "/pipe").c_str(), 0600), 0);
  EXPECT_EQ(found(), (Strings{"CRASH", "case/log"}));
}

TEST_F(FreshFiles, AreNotThoseOfOtherRanksOrJobs) {
  for (const char* name : {"error.0002", "error.0003", "job-11.out"}) write(name);
  EXPECT_EQ(found({.passed_over = {folder_ + "/job-12.out"}, .own_numbers = {3}}),
            Strings{"error.0003"});
  EXPECT_EQ(found({.own_numbers = {7}}), Strings{"job-11.out"});
}

TEST_F(FreshFiles, AreOlderThanASecondOnlyIfTheCommandNamesThem) {
  for (const char* name : {"mine.log", "other.log", "sweep/mine.log"}) write(name);
  write("made.sh", "echo ERROR\n");
  const auto files = find_fresh_files(
      {.folder = folder_, .ended = now() + 1min, .command = "sh made.sh >mine.log"});
  ASSERT_EQ(files.size(), 1U);
  EXPECT_TRUE(files[0].path == "mine.log" && files[0].is_own);
}

TEST_F(FreshFiles, IncludeThoseThatAProcessIsWriting) {
  write("read");
  const auto reading = open_file(folder_ + "/read", O_RDONLY);
  const auto writing = open_file(folder_ + "/written", O_WRONLY | O_CREAT);
  EXPECT_THAT(files_open_for_writing(getpid()),
              testing::AllOf(testing::Contains(folder_ + "/written"),
                             testing::Not(testing::Contains(folder_ + "/read"))));
}

}  // namespace
}  // namespace muster::os

#include "verdict/frames.h"

#include <gmock/gmock.h>

#include "verdict/judge.h"

namespace muster::verdict {
namespace {

Frame line_of_user(std::uint32_t line) {
  return {.function = "train", .file = "train.py", .line = line, .is_python = true};
}

Frame line_of_torch(const char* function) {
  return {function, "torch/some.py", 1, "torch", 0, /*is_python=*/true, /*is_installed=*/true};
}

const Stack kInBackward{{.function = "pthread_cond_wait", .module = "libc.so.6"},
                        {.function = "c10d::Reducer::finalize_backward"},
                        {.function = "torch::autograd::Engine::execute"},
                        line_of_torch("_engine_run_backward"),
                        line_of_torch("backward"),
                        line_of_user(20)};

Stack in_cuda(bool uses_nccl) {
  return {{.function = "sched_yield", .module = "libc.so.6"},
          {.module = "libcuda.so.1", .may_await_nccl = uses_nccl},
          {.function = "cudaStreamSynchronize",
           .module = "libcudart.so.12",
           .may_await_nccl = uses_nccl},
          {.function = "at::native::_local_scalar_dense_cuda", .module = "libtorch_cuda.so"},
          line_of_user(22)};
}

Hang hang_of(const std::vector<Stack>& stacks) {
  Hang hang{.silence = 1min};
  for (const Stack& stack : stacks) {
    const ProcessId process{.rank = id_at<Rank>(hang.samples.size())};
    hang.samples.push_back({process, /*is_working=*/false, stack});
    hang.hosts[process] = "n1";
  }
  return hang;
}

Stack thread_from(const char* function, const char* module) {
  return {{.function = "poll", .module = "libc.so.6"},
          {.function = function, .module = module},
          {.function = "execute_native_thread_routine", .module = "libtorch_cpu.so"},
          {.function = "start_thread", .module = "libc.so.6"}};
}

TEST(Frames, AWaitIsNamedByWhatTheUserCalled) {
  EXPECT_EQ(place_of(kInBackward),
            "in the collective of backward(), called from train at train.py:20");
  EXPECT_EQ(place_of(in_cuda(true)), "in cudaStreamSynchronize, called from train at train.py:22");
}

TEST(Frames, CudaIsAWaitForOthersOnlyBesideNccl) {
  EXPECT_EQ(wait_entry(in_cuda(true)), 2U);
  EXPECT_FALSE(wait_entry(in_cuda(false)));
  EXPECT_FALSE(is_of_cuda({.function = "cuda_setup"}));
}

TEST(Frames, AHookThatACollectiveCallsDoesNotWait) {
  EXPECT_FALSE(wait_entry(
      {{.function = "_PyEval_EvalFrameDefault"}, {.function = "c10d::PythonCommHook::runHook"}}));
}

TEST(Frames, AThreadBelongsToWhoeverIsAtItsRoot) {
  using enum ThreadOwner;
  EXPECT_EQ(owner_of_thread(thread_from("gloo::transport::tcp::Loop::run()", "a.so")), kGloo);
  EXPECT_EQ(owner_of_thread(thread_from("ncclProxyProgress(void*)", "libtorch_cuda.so")), kNccl);
  EXPECT_EQ(owner_of_thread(thread_from("", "libnccl.so.2")), kNccl);
  EXPECT_EQ(owner_of_thread(thread_from("c10d::ProcessGroupNCCL::Watchdog::run()", "a.so")), kNccl);
  EXPECT_EQ(owner_of_thread({{.function = "ncclAllReduce"}, {.function = "worker"}}), kProgram);
}

TEST(Frames, RanksAtOneLineOfTheUsersMergeWhereverTheyAreInThePackages) {
  const Hang hang = hang_of({{line_of_torch("linear"), line_of_user(20)},
                             kInBackward,
                             {line_of_torch("relu"), line_of_user(20)},
                             {line_of_torch("relu"), line_of_user(21)}});
  Strings names;
  for (const StackGroup& group : merge_stacks(hang.samples))
    names.push_back(name_ranks(group.processes));
  EXPECT_THAT(names, testing::ElementsAre("rank 3", "rank 1", "ranks 0,2"));
}

TEST(Frames, TheRankThatNeverEnteredIsNamedWhereverTheOthersWait) {
  Hang hang = hang_of({kInBackward, in_cuda(true), {line_of_user(9)}});
  EXPECT_EQ(judge_hang(hang).summary,
            "the others have waited 1m for rank 2 on n1, which is idle in train at train.py:9");
  hang.samples[2].is_working = true;
  EXPECT_EQ(describe_hold_up(hang),
            "the others have waited 1m for rank 2 on n1, which is busy in train at train.py:9");
  hang.samples[0].is_working = true;
  EXPECT_FALSE(describe_hold_up(hang));
}

TEST(Frames, WaitingForAGpuIsAHangOnlyIfARankHasNotComeToTheCollective) {
  EXPECT_TRUE(has_hung(hang_of({in_cuda(true), {line_of_user(9)}})));
  EXPECT_TRUE(has_hung(hang_of({kInBackward, kInBackward})));
  EXPECT_FALSE(has_hung(hang_of({in_cuda(false), {line_of_user(9)}})));
  const Hang long_kernel = hang_of({kInBackward, in_cuda(true)});
  EXPECT_FALSE(has_hung(long_kernel));
  EXPECT_THAT(describe_hold_up(long_kernel).value_or(""),
              testing::HasSubstr("rank 1 on n1 waits for its GPU: it is in cudaStreamSynchronize"));
}

}  // namespace
}  // namespace muster::verdict

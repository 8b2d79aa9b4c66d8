#include "agent/keeper/steps.h"

#include <unistd.h>

#include "agent/keeper/as_user.h"
#include "agent/keeper/tmpdir.h"
#include "agent/keeper/variables.h"
#include "request/variables.h"

namespace muster::agent {
namespace {

constexpr int kCannotRun = 255;  // As ssh has it.
constexpr std::size_t kMostRemembered = 10'000;
constexpr std::size_t kMostWithOutput = 16;

}  // namespace

void Steps::start(const client::RunStep& asked, const request::Payload& payload) {
  const auto [entry, is_new] = steps_.try_emplace(asked.token);
  Step& step = entry->second;
  if (!is_new) return step.result ? on_ended_(*step.result) : void();
  const auto pid = spawn(asked, payload, step);
  if (!pid) return finish({asked.token, {.code = kCannotRun}, "", pid.error().text() + "\n"});
  children_.watch(*pid, [this, &step, token = asked.token](ExitStatus status) {
    finish({token, status, os::read_back(step.output), os::read_back(step.errors)});
  });
}

Result<pid_t> Steps::spawn(const client::RunStep& asked, const request::Payload& payload,
                           Step& step) {
  const auto input = os::make_memory_file(asked.input);
  auto output = os::make_memory_file("");
  auto errors = os::make_memory_file("");
  if (!input || !output || !errors) return fail(system_error("cannot make a step's files"));
  step.output = std::move(*output);
  step.errors = std::move(*errors);

  Environment environment =
      job_environment(assignment_, asked.is_bare ? Environment{} : payload.environment);
  if (asked.is_bare) {
    environment = request::variables_of_this_host(environment);
    environment[kTokenVariable] = assignment_.token;
  }
  return fork_child({{STDIN_FILENO, input->get()},
                     {STDOUT_FILENO, step.output.get()},
                     {STDERR_FILENO, step.errors.get()}},
                    [&] {
                      const auto user = enter_run(assignment_, payload.umask);
                      if (user) {
                        set_tmpdir(environment, assignment_);
                        return execute(asked.arguments, environment, *user);
                      }
                      static_cast<void>(os::write_all(STDERR_FILENO, user.error().problem + "\n"));
                      return kCannotRun;
                    });
}

void Steps::finish(client::StepEnded result) {
  on_ended_(result);
  ended_.push_back(result.token);
  steps_.at(ended_.back()) = {.result = std::move(result)};
  if (ended_.size() > kMostWithOutput) {
    client::StepEnded& old = *steps_.at(ended_[ended_.size() - kMostWithOutput - 1]).result;
    std::string().swap(old.output);
    std::string().swap(old.errors);
  }
  if (ended_.size() > kMostRemembered) {
    steps_.erase(ended_.front());
    ended_.pop_front();
  }
}

}  // namespace muster::agent

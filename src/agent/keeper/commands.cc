#include "agent/keeper/commands.h"

#include <fcntl.h>
#include <unistd.h>

#include "agent/keeper/as_user.h"
#include "agent/keeper/tmpdir.h"
#include "agent/keeper/variables.h"
#include "model/variables.h"

namespace muster::agent {
namespace {

constexpr int kCannotRun = 255;  // As ssh has it.
constexpr std::size_t kMostRemembered = 10'000;
constexpr std::size_t kMostWithOutput = 16;

}  // namespace

void Commands::start(const protocol::RunCommand& command, const model::Payload& payload) {
  const auto [entry, is_new] = results_.try_emplace(command.token);
  if (!is_new) return entry->second ? on_ended_(*entry->second) : void();

  auto output = os::make_pipe();
  auto errors = os::make_pipe();
  const auto pid = output && errors
                       ? spawn(command, payload, output->write.get(), errors->write.get())
                       : fail(system_error("cannot make a command's pipes"));
  if (!pid) return finish({command.token, {.code = kCannotRun}, "", pid.error().text() + "\n"});
  children_.watch(*pid, [this, token = command.token, out = capture(std::move(output->read)),
                         err = capture(std::move(errors->read))](ExitStatus status) {
    finish({token, status, take(out), take(err)});
  });
}

Result<pid_t> Commands::spawn(const protocol::RunCommand& command, const model::Payload& payload,
                              int output, int errors) {
  const auto input = os::make_memory_file(command.input);
  if (!input) return fail(input.error());

  Environment environment =
      job_environment(assignment_, command.is_bare ? Environment{} : payload.environment);
  if (command.is_bare) {
    environment = model::variables_of_this_host(environment);
    environment[kTokenVariable] = assignment_.token;
  }
  return fork_child(
      {{STDIN_FILENO, input->get()}, {STDOUT_FILENO, output}, {STDERR_FILENO, errors}}, [&] {
        const auto user = enter_attempt(assignment_, payload);
        if (!user) {
          static_cast<void>(os::write_all(STDERR_FILENO, user.error().problem + "\n"));
          return kCannotRun;
        }
        set_tmpdir(environment, assignment_);
        return execute(command.arguments, environment, *user);
      });
}

Commands::Streams::iterator Commands::capture(os::Fd pipe) {
  fcntl(pipe.get(), F_SETFL, O_NONBLOCK);
  const auto stream = streams_.insert(streams_.end(), Stream{std::move(pipe)});
  stream->reading = loop_.when_readable(stream->pipe.get(), [this, stream] {
    if (read_more(*stream) != os::ReadStatus::kEnd) return;
    stream->is_wanted ? stream->reading.cancel() : void(streams_.erase(stream));
  });
  return stream;
}

os::ReadStatus Commands::read_more(Stream& stream) {
  const os::ReadStatus status = os::read_some(stream.pipe.get(), stream.kept);
  stream.kept.resize(
      stream.is_wanted ? std::min(stream.kept.size(), protocol::kMaxCommandOutputBytes) : 0);
  return status;
}

std::string Commands::take(Streams::iterator stream) {
  os::ReadStatus status = os::ReadStatus::kData;
  while (status == os::ReadStatus::kData && stream->kept.size() < protocol::kMaxCommandOutputBytes)
    status = read_more(*stream);
  std::string kept = std::exchange(stream->kept, {});
  stream->is_wanted = false;
  if (status == os::ReadStatus::kEnd || !stream->reading) streams_.erase(stream);
  return kept;
}

void Commands::finish(protocol::CommandEnded result) {
  on_ended_(result);
  ended_.push_back(result.token);
  results_.at(ended_.back()) = std::move(result);
  if (ended_.size() > kMostWithOutput) {
    protocol::CommandEnded& old = *results_.at(ended_[ended_.size() - kMostWithOutput - 1]);
    std::string().swap(old.output);
    std::string().swap(old.errors);
  }
  if (ended_.size() > kMostRemembered) {
    results_.erase(ended_.front());
    ended_.pop_front();
  }
}

}  // namespace muster::agent

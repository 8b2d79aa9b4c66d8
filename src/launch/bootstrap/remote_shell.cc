#include <csignal>

#include "launch/bootstrap/bootstrap.h"

namespace muster::launch {
namespace {

constexpr int kSshFailed = 255;

class RemoteShell final : public Bootstrap {
 public:
  RemoteShell(Strings words, Environment environment)
      : words_(std::move(words)), environment_(std::move(environment)) {
    // A thousand prompts for a password would help nobody. The user's own options come first, and
    // win.
    if (words_.front() == "ssh" || words_.front() == "/usr/bin/ssh") {
      words_.insert(words_.end(), {"-x", "-T", "-o", "BatchMode=yes"});
    }
  }

  bool parents_may_call() const override { return true; }

  os::Process command(std::span<const model::Host> hosts, const Strings& shepherd) const override {
    const model::Host& host = hosts.front();
    Strings arguments = words_;
    if (!host.user.empty()) arguments.insert(arguments.end(), {"-l", host.user});
    Strings quoted{"exec"};
    for (const std::string& word : shepherd) quoted.push_back(shell_quote(word));
    arguments.insert(arguments.end(), {host.name, join(quoted, " ")});
    return {.arguments = arguments, .environment = environment_, .signal_when_orphaned = SIGTERM};
  }

  std::optional<CallFailure> explain(ExitStatus status, std::string_view errors) const override {
    if (status.ok()) return std::nullopt;  // As with ssh -f.
    CallFailure failure = *Bootstrap::explain(status, errors);
    const auto give_up_after = [&](int tries, const char* advice) {
      failure.max_tries = tries;
      failure.problem.advice = advice;
    };
    if (contains(errors, "Could not resolve hostname")) {
      // A name server under load fails now and then, and says so.
      const bool is_sure = !contains(errors, "Temporary failure");
      give_up_after(is_sure ? 1 : 4, "check the spelling of the name");
      failure.problem.is_bad_name = is_sure;
    } else if (contains(errors, "Host key verification failed")) {
      give_up_after(1, "ssh to the host once by hand, to accept its key");
    } else if (contains(errors, "Permission denied (")) {
      // sshd says this too while a home directory is slow to mount.
      give_up_after(3, "set up an ssh key, or an agent, so that ssh needs no password");
    } else if (status.code != kSshFailed && status.signal == 0 && failure.problem.advice.empty()) {
      // The network is not at fault, since a command ran on the host and failed.
      give_up_after(5, "check the host's name, and try the remote shell by hand");
    }
    return failure;
  }

 private:
  Strings words_;
  Environment environment_;
};

}  // namespace

std::unique_ptr<Bootstrap> remote_shell(Strings words, Environment environment) {
  return std::make_unique<RemoteShell>(std::move(words), std::move(environment));
}

}  // namespace muster::launch

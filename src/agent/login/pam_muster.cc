// The PAM module. It runs inside sshd, on hosts whose libc may be old, so it uses nothing but libc
// and libpam, and leaves the decision to muster-login. That answers with lines:
//
//   enter NAMESPACE    the login is to enter this namespace of muster-login's
//   set NAME=VALUE     the login gets this variable
//   admit              these two come last
//   refuse TEXT
//
// Root is admitted before anything that could fail. Anybody else is refused unless the answer is
// `admit`.
#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <security/pam_ext.h>
#include <security/pam_modules.h>
#include <security/pam_modutil.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

constexpr timeval kAnswerLimit{.tv_sec = 30};
constexpr int kMostOptions = 4;

/// muster-login lies beside this module's own file.
bool find_helper(std::array<char, PATH_MAX + 16>& path) {
  Dl_info module{};
  if (dladdr(reinterpret_cast<void*>(&find_helper), &module) == 0 ||
      realpath(module.dli_fname, path.data()) == nullptr)
    return false;
  constexpr std::array kName = std::to_array("/muster-login");
  std::memcpy(std::strrchr(path.data(), '/'), kName.data(), kName.size());
  return true;
}

[[noreturn]] void become_helper(int link, const char* const* arguments) {
  const std::array<char*, 1> no_variables{};
  // A copy of the link may land on itself, and would then still be closed by exec.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) {
    dup2(link, stream);
    fcntl(stream, F_SETFD, 0);
  }
  execve(arguments[0], const_cast<char* const*>(arguments), no_variables.data());
  _exit(1);
}

bool enter_namespace(pid_t helper, const char* name) {
  std::array<char, 64> path{};
  std::snprintf(path.data(), path.size(), "/proc/%d/ns/%s", helper, name);
  const int space = open(path.data(), O_RDONLY | O_CLOEXEC);
  const bool has_entered = space >= 0 && setns(space, 0) == 0;
  if (space >= 0) close(space);
  return has_entered;
}

/// Gives what follows `word` and a space, or null if the line begins otherwise.
const char* after(const char* word, const char* line) {
  const std::size_t length = std::strlen(word);
  return std::strncmp(line, word, length) == 0 && line[length] == ' ' ? line + length + 1 : nullptr;
}

bool obey(pam_handle_t* pam, pid_t helper, std::FILE* answers) {
  char* line = nullptr;
  std::size_t room = 0;
  const char* refusal = "muster: this node cannot tell whether you have a job here";
  while (refusal != nullptr && getline(&line, &room, answers) > 0) {
    line[std::strcspn(line, "\n")] = '\0';
    if (const char* variable = after("set", line)) pam_putenv(pam, variable);
    if (const char* name = after("enter", line); name != nullptr && !enter_namespace(helper, name))
      pam_syslog(pam, LOG_WARNING, "cannot enter the job's %s namespace", name);
    if (after("admit", line) != nullptr) refusal = nullptr;
    if (const char* text = after("refuse", line)) {
      refusal = text;
      break;
    }
  }
  if (refusal != nullptr) {
    pam_syslog(pam, LOG_NOTICE, "refused: %s", refusal);
    pam_prompt(pam, PAM_ERROR_MSG, nullptr, "%s", refusal);
  }
  std::free(line);
  return refusal == nullptr;
}

bool admits(pam_handle_t* pam, const char* stage, int count, const char** options) {
  const char* user = nullptr;
  if (pam_get_user(pam, &user, nullptr) != PAM_SUCCESS || user == nullptr) return false;
  if (std::strcmp(user, "root") == 0) return true;
  if (const passwd* entry = pam_modutil_getpwnam(pam, user); entry != nullptr && entry->pw_uid == 0)
    return true;

  std::array<char, PATH_MAX + 16> path{};
  std::array<int, 2> link{};
  if (!find_helper(path) || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link.data()) != 0)
    return false;
  std::array<const char*, 4 + kMostOptions> arguments{path.data(), stage, user};
  for (int i = 0; i < count && i < kMostOptions; ++i)
    arguments[static_cast<std::size_t>(i) + 3] = options[i];
  const pid_t helper = fork();
  if (helper == 0) become_helper(link[1], arguments.data());
  close(link[1]);

  setsockopt(link[0], SOL_SOCKET, SO_RCVTIMEO, &kAnswerLimit, sizeof kAnswerLimit);
  std::FILE* answers = helper > 0 ? fdopen(link[0], "r") : nullptr;
  const bool is_admitted = answers != nullptr && obey(pam, helper, answers);
  const bool is_silent = answers == nullptr || std::ferror(answers) != 0;
  answers != nullptr ? std::fclose(answers) : close(link[0]);
  if (helper > 0) {
    if (is_silent) kill(helper, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(helper, nullptr, is_silent ? WNOHANG : 0));
  }
  return is_admitted;
}

}  // namespace

extern "C" {

int pam_sm_acct_mgmt(pam_handle_t* pamh, int /*flags*/, int argc, const char** argv) {
  return admits(pamh, "account", argc, argv) ? PAM_SUCCESS : PAM_PERM_DENIED;
}

int pam_sm_open_session(pam_handle_t* pamh, int /*flags*/, int argc, const char** argv) {
  return admits(pamh, "session", argc, argv) ? PAM_SUCCESS : PAM_SESSION_ERR;
}

int pam_sm_close_session(pam_handle_t* /*pamh*/, int /*flags*/, int /*argc*/,
                         const char** /*argv*/) {
  return PAM_SUCCESS;
}
}

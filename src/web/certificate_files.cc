#include "web/certificate_files.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "command/session.h"
#include "os/files.h"
#include "wire/codec.h"

namespace muster::web {
namespace {

constexpr std::size_t kMaxFileBytes = 64 * kKiB;
constexpr Duration kReadEvery = 2s;

struct PemPair {
  PemFile chain;
  PemFile key;
};

Result<PemPair> read_pair(const std::string& chain_path, const std::string& key_path) {
  auto chain = os::read_file(chain_path, kMaxFileBytes);
  if (!chain) return fail(chain.error());
  auto key = os::read_file(key_path, kMaxFileBytes);
  if (!key) return fail(key.error());
  return PemPair{{chain_path, std::move(*chain)}, {key_path, std::move(*key)}};
}

Result<Certificate> parse_pair(const PemPair& pair) {
  auto certificate = Certificate::parse(pair.chain, pair.key);
  if (certificate && certificate->has_expired())
    command::say("warning: the certificate in " + pair.chain.path + " has expired");
  return certificate;
}

/// Returns once the server has closed its end.
void pass_on_renewals(PemPair served, int server) {
  std::string last_fault;
  for (pollfd entry{.fd = server}; poll(&entry, 1, static_cast<int>(kReadEvery / 1ms)) <= 0;) {
    const auto pair = read_pair(served.chain.path, served.key.path);
    if (pair && pair->chain == served.chain && pair->key == served.key) {
      last_fault.clear();
    } else if (const auto usable = pair.and_then(parse_pair); !usable) {
      if (std::exchange(last_fault, usable.error().text()) != usable.error().text())
        command::say("warning: the old certificate stays in use: " + last_fault);
    } else {
      served = *pair;
      if (!os::write_all(server, wire::encode(std::pair(served.chain.text, served.key.text))))
        return;
      command::say("now serving the new certificate in " + served.chain.path);
    }
  }
}

}  // namespace

Result<CertificateFiles> CertificateFiles::watch(const std::string& chain_path,
                                                 const std::string& key_path) {
  const auto pair = read_pair(chain_path, key_path);
  auto certificate = pair.and_then(parse_pair);
  if (!certificate) return fail(certificate.error());

  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return fail(system_error("cannot make a socket"));
  os::Fd ours(ends[0]);
  const os::Fd watchers(ends[1]);
  const pid_t child = fork();
  if (child < 0) return fail(system_error("cannot start a process to watch " + chain_path));
  if (child == 0) {
    ours.close();
    pass_on_renewals(*pair, watchers.get());
    _exit(0);
  }
  return CertificateFiles(std::move(*certificate), std::move(ours));
}

const Certificate& CertificateFiles::latest() {
  const auto waiting = [&] {
    return recv(renewals_.get(), nullptr, 0, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);
  };
  for (ssize_t size = waiting(); size > 0; size = waiting()) {
    std::string message(static_cast<std::size_t>(size), '\0');
    if (recv(renewals_.get(), message.data(), message.size(), MSG_DONTWAIT) != size) break;
    const auto texts = wire::decode<std::pair<std::string, std::string>>(message);
    if (!texts) continue;
    certificate_ =
        Certificate::parse({.text = texts->first}, {.text = texts->second}).value_or(certificate_);
  }
  return certificate_;
}

}  // namespace muster::web

#pragma once

#include <memory>
#include <string>

#include "wire/stream.h"

struct ssl_ctx_st;

namespace muster::wire {

inline constexpr std::size_t kKeyBytes = 32;

/// TLS 1.3 between holders of one key. There are no certificates, and a peer without the key never
/// gets past the handshake. OpenSSL is set up on first use. Must outlive its streams.
class Tls {
 public:
  enum class Role { kClient, kServer };

  explicit Tls(std::string key) : key_(std::move(key)) {}
  Tls(const Tls&) = delete;
  ~Tls();

  std::unique_ptr<Stream> secure(os::Fd socket, Role role);
  const std::string& key() const { return key_; }

 private:
  std::string key_;
  ssl_ctx_st* context_ = nullptr;
};

}  // namespace muster::wire

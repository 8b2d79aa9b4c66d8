#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "wire/stream.h"

struct ssl_ctx_st;

namespace muster::wire {

inline constexpr std::size_t kKeyBytes = 32;

/// HMAC-SHA-256, which gives kKeyBytes bytes.
std::string keyed_hash(std::string_view key, std::string_view bytes);

/// TLS 1.3 between holders of one key. There are no certificates, and a peer without the key never
/// gets past the handshake. OpenSSL is set up on first use. Must outlive its streams.
class Tls {
 public:
  enum class Role { kClient, kServer };

  /// Gives the key of the client that has this name, or nothing for a stranger.
  using FindKey = std::function<std::optional<std::string>(std::string_view name)>;

  explicit Tls(std::string key, std::string name = "muster");

  /// A server whose clients each have a name and a key of their own.
  explicit Tls(FindKey find_key) : find_key_(std::move(find_key)) {}
  Tls(const Tls&) = delete;
  ~Tls();

  std::unique_ptr<Stream> secure(os::Fd socket, Role role);
  const std::string& key() const { return key_; }
  const std::string& name() const { return name_; }
  std::optional<std::string> key_of(std::string_view name) const { return find_key_(name); }

 private:
  std::string key_;
  std::string name_;
  FindKey find_key_;
  ssl_ctx_st* context_ = nullptr;
};

}  // namespace muster::wire

#pragma once

#include <memory>
#include <string>

#include "base/error.h"
#include "base/text.h"

struct ssl_ctx_st;
struct ssl_st;

/// TLS 1.2 and 1.3 for browsers. Nothing here does I/O, so the caller bounds every wait and size.
namespace muster::web {

/// A file in PEM. Its path is only for messages.
struct PemFile {
  std::string path;
  std::string text;
  friend bool operator==(const PemFile&, const PemFile&) = default;
};

/// A server's certificate, with its chain and its key. Many threads may use it at once.
class Certificate {
 public:
  /// `chain` has the server's own certificate first.
  static Result<Certificate> parse(const PemFile& chain, const PemFile& key);

  /// Whether a browser would accept it from this host name or IP address.
  bool covers(const std::string& host) const;

  /// The host names that it is for, without those that have a wildcard.
  Strings host_names() const;
  bool has_expired() const;

 private:
  friend class TlsSession;
  std::shared_ptr<ssl_ctx_st> context_;
};

/// The server's end of one connection.
class TlsSession {
 public:
  explicit TlsSession(const Certificate& certificate);

  /// Takes bytes from the client, and appends to `plain` what they come to. Says whether more can
  /// follow. The handshake happens on the way, so there may be output afterwards.
  bool receive(std::string_view bytes, std::string& plain);
  bool send(std::string_view plain);
  void close();

  /// The bytes that are now to go to the client.
  std::string take_output();

 private:
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
};

/// Whether a client's first bytes can be those of TLS.
inline bool looks_like_tls(std::string_view first) { return first.starts_with('\x16'); }

}  // namespace muster::web

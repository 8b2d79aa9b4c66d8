#include "wire/tls.h"

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/units.h"

namespace muster::wire {
namespace {

constexpr const char* kCipherName = "TLS_AES_128_GCM_SHA256";
constexpr std::array<unsigned char, 2> kCipherCode{0x13, 0x01};

/// What OpenSSL's callbacks need of one connection.
struct Handshake {
  const Tls& tls;
  std::string peer;
};

Handshake& handshake_of(SSL* ssl) { return *static_cast<Handshake*>(SSL_get_app_data(ssl)); }

SSL_SESSION* session_with_key(SSL* ssl, const std::string& key) {
  SSL_SESSION* session = SSL_SESSION_new();
  if (session != nullptr &&
      SSL_SESSION_set1_master_key(session, reinterpret_cast<const unsigned char*>(key.data()),
                                  key.size()) == 1 &&
      SSL_SESSION_set_cipher(session, SSL_CIPHER_find(ssl, kCipherCode.data())) == 1 &&
      SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION) == 1) {
    return session;
  }
  SSL_SESSION_free(session);
  return nullptr;
}

int offer_key(SSL* ssl, const EVP_MD*, const unsigned char** identity, std::size_t* length,
              SSL_SESSION** session) {
  const Tls& tls = handshake_of(ssl).tls;
  *identity = reinterpret_cast<const unsigned char*>(tls.name().data());
  *length = tls.name().size();
  *session = session_with_key(ssl, tls.key());
  return *session != nullptr ? 1 : 0;
}

/// Only the first name that a client offers is tried, so it is the one whose key gets checked.
int find_key(SSL* ssl, const unsigned char* identity, std::size_t length, SSL_SESSION** session) {
  Handshake& handshake = handshake_of(ssl);
  handshake.peer.assign(reinterpret_cast<const char*>(identity), length);
  const auto key = handshake.tls.key_of(handshake.peer);
  *session = key ? session_with_key(ssl, *key) : nullptr;
  return *session != nullptr ? 1 : 0;
}

/// Room before a batch for the head of its frame.
constexpr std::size_t kHeadBytes = 2 * kKiB;

SSL_CTX* make_context() {
  // The host's openssl.cnf was written for the host's OpenSSL, not for the one linked in here.
  // Listing every algorithm under its old name would be a quarter of a shepherd's work.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT |
                       OPENSSL_INIT_NO_ADD_ALL_CIPHERS | OPENSSL_INIT_NO_ADD_ALL_DIGESTS |
                       OPENSSL_INIT_NO_LOAD_SSL_STRINGS | OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS,
                   nullptr);
  SSL_CTX* context = SSL_CTX_new(TLS_method());
  if (context == nullptr) return nullptr;
  SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
  SSL_CTX_set_ciphersuites(context, kCipherName);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_psk_use_session_callback(context, offer_key);
  SSL_CTX_set_psk_find_session_callback(context, find_key);
  return context;
}

class TlsStream final : public Stream {
 public:
  TlsStream(const Tls& tls, os::Fd socket, SSL* ssl)
      : handshake_{tls}, socket_(std::move(socket)), ssl_(ssl, SSL_free) {
    if (ssl != nullptr) SSL_set_app_data(ssl, &handshake_);
  }

  int fd() const override { return socket_.get(); }
  std::string_view peer() const override { return handshake_.peer; }

  Outcome shake_hands() override {
    if (!ssl_) return Outcome::kClosed;
    const Outcome outcome = outcome_of(SSL_do_handshake(ssl_.get()));
    // A stranger could finish a handshake by showing a certificate. Only the key counts.
    const bool is_stranger = SSL_session_reused(ssl_.get()) != 1;
    if (outcome != Outcome::kDone) return outcome;
    return is_stranger || !begin_batching() ? Outcome::kClosed : outcome;
  }

  Progress read(std::span<char> into) override {
    std::size_t count = 0;
    const Outcome outcome = outcome_of(SSL_read_ex(ssl_.get(), into.data(), into.size(), &count));
    return {outcome, count};
  }

  Progress write(std::string_view bytes, bool is_followed) override {
    // Bytes count as written only once they have left the buffer, so the caller keeps offering
    // them.
    if (buffered_ == 0) {
      const Outcome outcome = outcome_of(SSL_write_ex(
          ssl_.get(), bytes.data(), std::min(bytes.size(), batch_bytes()), &buffered_));
      if (outcome != Outcome::kDone) return {outcome};
    }
    if (is_followed && bytes.size() < kHeadBytes)
      return {Outcome::kDone, std::exchange(buffered_, 0)};
    BIO* buffer = SSL_get_wbio(ssl_.get());
    if (BIO_flush(buffer) == 1) return {Outcome::kDone, std::exchange(buffered_, 0)};
    ERR_clear_error();
    return {BIO_should_retry(buffer) != 0 ? Outcome::kNeedsWritable : Outcome::kClosed};
  }

 private:
  /// A system call for each record of 16 KiB would cost more than its encryption. A server has a
  /// buffer for each of many clients, and it is they who send the output.
  std::size_t batch_bytes() const {
    return SSL_is_server(ssl_.get()) == 1 ? 64 * kKiB : 256 * kKiB;
  }

  bool begin_batching() {
    SSL_set_read_ahead(ssl_.get(), 1);
    BIO* buffer = BIO_new(BIO_f_buffer());
    if (buffer == nullptr) return false;
    SSL_set0_wbio(ssl_.get(), BIO_push(buffer, BIO_new_socket(socket_.get(), BIO_NOCLOSE)));
    return BIO_set_write_buffer_size(buffer, static_cast<long>(batch_bytes() + 2 * kHeadBytes)) ==
           1;
  }

  Outcome outcome_of(int result) const {
    if (result == 1) return Outcome::kDone;
    const int error = SSL_get_error(ssl_.get(), result);
    if (error == SSL_ERROR_WANT_READ) return Outcome::kNeedsReadable;
    if (error == SSL_ERROR_WANT_WRITE) return Outcome::kNeedsWritable;
    ERR_clear_error();  // Left in the queue, it would be taken for another connection's.
    return Outcome::kClosed;
  }

  Handshake handshake_;
  os::Fd socket_;
  std::unique_ptr<SSL, decltype(&SSL_free)> ssl_;
  std::size_t buffered_ = 0;
};

}  // namespace

Tls::Tls(std::string key, std::string name)
    : key_(std::move(key)), name_(std::move(name)), find_key_([this](auto) { return key_; }) {}

Tls::~Tls() { SSL_CTX_free(context_); }

std::unique_ptr<Stream> Tls::secure(os::Fd socket, Role role) {
  if (context_ == nullptr) context_ = make_context();
  SSL* ssl = SSL_new(context_);
  if (ssl != nullptr) {
    SSL_set_fd(ssl, socket.get());
    role == Role::kServer ? SSL_set_accept_state(ssl) : SSL_set_connect_state(ssl);
  }
  return std::make_unique<TlsStream>(*this, std::move(socket), ssl);
}

std::string keyed_hash(std::string_view key, std::string_view bytes) {
  std::string hash(kKeyBytes, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
       reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
       reinterpret_cast<unsigned char*>(hash.data()), nullptr);
  return hash;
}

}  // namespace muster::wire

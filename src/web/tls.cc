#include "web/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>

#include "base/units.h"

namespace muster::web {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

Owned<BIO> reader_of(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free_all};
}

/// Without this, OpenSSL would ask at the terminal.
int no_passphrase(char*, int, int, void*) { return -1; }

/// Also empties this thread's queue of errors.
std::string last_reason() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "unknown error";
}

Result<void> use_chain(SSL_CTX* context, const PemFile& chain) {
  const auto reader = reader_of(chain.text);
  std::size_t count = 0;
  for (;; ++count) {
    const Owned<X509> one(PEM_read_bio_X509(reader.get(), nullptr, no_passphrase, nullptr),
                          X509_free);
    if (!one) break;
    const bool is_taken = count == 0 ? SSL_CTX_use_certificate(context, one.get()) == 1
                                     : SSL_CTX_add1_chain_cert(context, one.get()) == 1;
    if (!is_taken) return fail({"its certificate cannot be used: " + last_reason(), chain.path});
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
    return fail({"a certificate in it is damaged: " + last_reason(), chain.path});
  ERR_clear_error();
  if (count != 0) return {};
  return fail({"it holds no certificate in PEM", chain.path,
               "give the server's certificate, followed by any intermediate ones"});
}

Result<void> use_key(SSL_CTX* context, const PemFile& file, const std::string& chain_path) {
  const Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(reader_of(file.text).get(), nullptr, no_passphrase, nullptr),
      EVP_PKEY_free);
  if (!key && contains(file.text, "ENCRYPTED")) {
    return fail({"its key has a passphrase", file.path,
                 "make a copy without one, with openssl pkey, that only root can read"});
  }
  if (!key) return fail({"it holds no private key in PEM", file.path, "name the key with --key"});
  if (X509_check_private_key(SSL_CTX_get0_certificate(context), key.get()) != 1) {
    return fail({"its key is not that of the first certificate in " + chain_path, file.path,
                 "give the key that the certificate was issued for"});
  }
  if (SSL_CTX_use_PrivateKey(context, key.get()) == 1) return {};
  return fail({"its key cannot be used: " + last_reason(), file.path});
}

}  // namespace

Result<Certificate> Certificate::parse(const PemFile& chain, const PemFile& key) {
  ERR_clear_error();
  Certificate certificate;
  certificate.context_.reset(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* context = certificate.context_.get();
  if (context == nullptr) return fail({.cause = "cannot set up TLS: " + last_reason()});
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
  // Sessions are resumed from a cache, since the key of a ticket would live as long as we do.
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  return use_chain(context, chain)
      .and_then([&] { return use_key(context, key, chain.path); })
      .map([&] { return certificate; });
}

bool Certificate::covers(const std::string& host) const {
  X509* own = SSL_CTX_get0_certificate(context_.get());
  return X509_check_ip_asc(own, host.c_str(), 0) == 1 ||
         X509_check_host(own, host.data(), host.size(), X509_CHECK_FLAG_NEVER_CHECK_SUBJECT,
                         nullptr) == 1;
}

Strings Certificate::host_names() const {
  const Owned<GENERAL_NAMES> all(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(SSL_CTX_get0_certificate(context_.get()),
                                                   NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  Strings names;
  for (int i = 0; i < sk_GENERAL_NAME_num(all.get()); ++i) {
    int type = 0;
    const auto* value = static_cast<const ASN1_STRING*>(
        GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(all.get(), i), &type));
    if (type != GEN_DNS) continue;
    std::string name(reinterpret_cast<const char*>(ASN1_STRING_get0_data(value)),
                     static_cast<std::size_t>(ASN1_STRING_length(value)));
    if (!contains(name, "*")) names.push_back(std::move(name));
  }
  return names;
}

bool Certificate::has_expired() const {
  return X509_cmp_current_time(X509_get0_notAfter(SSL_CTX_get0_certificate(context_.get()))) < 0;
}

TlsSession::TlsSession(const Certificate& certificate)
    : ssl_(SSL_new(certificate.context_.get()), SSL_free) {
  if (!ssl_) return;
  SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_set_accept_state(ssl_.get());
}

bool TlsSession::receive(std::string_view bytes, std::string& plain) {
  std::size_t count = 0;
  if (!ssl_ || BIO_write_ex(SSL_get_rbio(ssl_.get()), bytes.data(), bytes.size(), &count) != 1)
    return false;
  ERR_clear_error();
  std::array<char, 16 * kKiB> piece{};
  while (SSL_read_ex(ssl_.get(), piece.data(), piece.size(), &count) == 1)
    plain.append(piece.data(), count);
  return SSL_get_error(ssl_.get(), 0) == SSL_ERROR_WANT_READ;
}

bool TlsSession::send(std::string_view plain) {
  std::size_t count = 0;
  return ssl_ && SSL_is_init_finished(ssl_.get()) == 1 &&
         SSL_write_ex(ssl_.get(), plain.data(), plain.size(), &count) == 1;
}

void TlsSession::close() {
  if (ssl_ && SSL_is_init_finished(ssl_.get()) == 1) SSL_shutdown(ssl_.get());
}

std::string TlsSession::take_output() {
  if (!ssl_) return "";
  BIO* output = SSL_get_wbio(ssl_.get());
  std::string bytes(BIO_ctrl_pending(output), '\0');
  std::size_t count = 0;
  BIO_read_ex(output, bytes.data(), bytes.size(), &count);
  return bytes;
}

}  // namespace muster::web

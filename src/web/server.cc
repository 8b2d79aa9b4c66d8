// cpp-httplib reads and writes HTTP. The sockets are ours, because Debian 12's release of it puts
// no bound on the size of a request's head, on a chunked body, or on the time that they take.
#include "web/server.h"

#include <fmt/core.h>
#include <httplib.h>
#include <poll.h>
#include <pthread.h>

#include <atomic>

#include "base/text.h"
#include "os/network.h"

namespace muster::web {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kMaxRequestBytes = 32 * kKiB;
constexpr std::size_t kMaxTlsBytes = 128 * kKiB;  ///< A request as it is sent, with its handshake.
constexpr int kMaxConnections = 256;
constexpr Duration kRequestLimit = 10s;
constexpr Duration kResponseLimit = 60s;

/// The library matches paths and ranges by std::regex, which recurses for each character.
constexpr std::size_t kStackBytes = 16 * kMiB;

constexpr const char* kContentPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

class BoundedStream final : public httplib::Stream {
 public:
  BoundedStream(int socket, const std::optional<Certificate>& certificate) : socket_(socket) {
    if (certificate) tls_.emplace(*certificate);
  }

  /// Waits for the client's first bytes. If they are not TLS where they must be, the stream turns
  /// plain, so that the client can be told.
  bool lacks_tls() {
    char first = 0;
    if (!tls_ || !becomes(POLLIN) || recv(socket_, &first, 1, MSG_PEEK) != 1 ||
        looks_like_tls({&first, 1}))
      return false;
    tls_.reset();
    return true;
  }

  bool is_readable() const override { return taken_ < received_.size() || becomes(POLLIN); }
  bool is_writable() const override { return true; }
  socket_t socket() const override { return socket_; }
  void get_remote_ip_and_port(std::string&, int&) const override {}
  void get_local_ip_and_port(std::string&, int&) const override {}

  ssize_t read(char* into, std::size_t size) override {
    while (taken_ == received_.size()) {
      if (has_ended_ || !becomes(POLLIN)) return -1;
      has_ended_ = !receive();
    }
    if (received_.size() > kMaxRequestBytes && taken_ + size > kMaxRequestBytes) return -1;
    const std::size_t count = received_.copy(into, size, taken_);
    taken_ += count;
    return static_cast<ssize_t>(count);
  }

  ssize_t write(const char* bytes, std::size_t size) override {
    if (!std::exchange(has_written_, true)) deadline_ = Clock::now() + kResponseLimit;
    const std::string_view plain(bytes, size);
    const bool is_sent =
        tls_ ? tls_->send(plain) && send_all(tls_->take_output()) : send_all(plain);
    return is_sent ? static_cast<ssize_t>(size) : -1;
  }

  /// Closing with bytes unread would reset the connection, and lose the reason for a refusal.
  void finish() {
    if (tls_) {
      tls_->close();
      send_all(tls_->take_output());
    }
    shutdown(socket_, SHUT_WR);
    deadline_ = Clock::now() + 1s;
    while (becomes(POLLIN) && os::read_some(socket_, received_) != os::ReadStatus::kEnd)
      received_.clear();
  }

 private:
  /// Says whether more can follow.
  bool receive() {
    if (!tls_) return os::read_some(socket_, received_) != os::ReadStatus::kEnd;
    std::string bytes;
    if (const auto status = os::read_some(socket_, bytes); status != os::ReadStatus::kData)
      return status == os::ReadStatus::kWouldBlock;
    tls_bytes_ += bytes.size();
    const bool goes_on = tls_bytes_ <= kMaxTlsBytes && tls_->receive(bytes, received_);
    return send_all(tls_->take_output()) && goes_on;
  }

  bool send_all(std::string_view rest) const {
    while (!rest.empty()) {
      const ssize_t count = send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
      if (count < 0 && (errno != EAGAIN || !becomes(POLLOUT))) return false;
      if (count > 0) rest.remove_prefix(static_cast<std::size_t>(count));
    }
    return true;
  }

  bool becomes(short event) const {
    const auto left = static_cast<int>((deadline_ - Clock::now()) / 1ms);
    pollfd entry{.fd = socket_, .events = event};
    return left > 0 && poll(&entry, 1, left) == 1;
  }

  int socket_;
  std::optional<TlsSession> tls_;
  std::size_t tls_bytes_ = 0;
  std::string received_;
  std::size_t taken_ = 0;
  bool has_ended_ = false;
  bool has_written_ = false;
  Clock::time_point deadline_ = Clock::now() + kRequestLimit;
};

class HttpServer final : public httplib::Server {
 public:
  explicit HttpServer(const std::function<Response(const Request&)>& answer) {
    const Handler handle = [answer](const httplib::Request& theirs, httplib::Response& response) {
      Request request{theirs.method == "HEAD" ? "GET" : theirs.method,
                      theirs.path,
                      {theirs.params.begin(), theirs.params.end()},
                      {},
                      theirs.body};
      for (const auto& [name, value] : theirs.headers) request.headers[lower_case(name)] = value;
      fill(response, answer(request));
    };
    Get(".*", handle).Post(".*", handle).Delete(".*", handle);
    Put(".*", handle).Patch(".*", handle).Options(".*", handle);
    set_payload_max_length(kMaxRequestBytes / 2);
    set_error_handler(Handler([](const httplib::Request&, httplib::Response& response) {
      if (!response.body.empty()) return;
      fill(response, failure(Status{response.status},
                             {.cause = "the request is malformed, slow or larger than 16 KiB"}));
    }));
    set_default_headers({{"Content-Security-Policy", kContentPolicy},
                         {"Cross-Origin-Opener-Policy", "same-origin"},
                         {"Cross-Origin-Resource-Policy", "same-origin"},
                         {"Referrer-Policy", "no-referrer"},
                         {"X-Content-Type-Options", "nosniff"},
                         {"Cache-Control", "no-store"}});
  }

  void converse(int socket, const std::optional<Certificate>& certificate) {
    BoundedStream stream(socket, certificate);
    bool is_closed = false;
    if (stream.lacks_tls()) {
      refuse_plain_http(stream);
    } else {
      process_request(stream, /*close_connection=*/true, is_closed, simplify);
    }
    stream.finish();
  }

 private:
  /// A redirect would let a script go on sending its token in the clear, unnoticed.
  static void refuse_plain_http(httplib::Stream& stream) {
    const Response refusal = failure(
        Status::kBadRequest,
        {.cause = "this server speaks only TLS", .remedy = "begin its address with https://"});
    stream.write(
        fmt::format("HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Type: {}\r\n"
                    "Content-Length: {}\r\n\r\n{}",
                    refusal.type, refusal.body.size(), refusal.body));
  }

  static void fill(httplib::Response& theirs, Response ours) {
    theirs.status = static_cast<int>(ours.status);
    theirs.body = std::move(ours.body);
    theirs.set_header("Content-Type", ours.type);
    if (ours.status == Status::kNotSignedIn) theirs.set_header("WWW-Authenticate", "Bearer");
  }

  /// Turns off whatever lets a small request make much work: ranges, packed and multipart bodies,
  /// and Brotli, which the library runs at its slowest setting.
  static void simplify(httplib::Request& request) {
    request.ranges.clear();
    request.headers.erase("Content-Encoding");
    if (request.is_multipart_form_data()) request.headers.erase("Content-Type");
    const bool takes_gzip = contains(request.get_header_value("Accept-Encoding"), "gzip");
    request.headers.erase("Accept-Encoding");
    if (takes_gzip) request.set_header("Accept-Encoding", "gzip");
    // Or the library would wait for the body of a bare POST.
    if (!request.has_header("Content-Length") && !request.has_header("Transfer-Encoding"))
      request.set_header("Content-Length", "0");
  }
};

}  // namespace

void serve(os::Fd listener, CertificateFiles* certificates,
           const std::function<Response(const Request&)>& answer) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_setattr_default_np(&attributes);

  HttpServer server(answer);
  std::atomic<int> connections = 0;
  for (pollfd entry{.fd = listener.get(), .events = POLLIN};;) {
    poll(&entry, 1, -1);
    auto socket = std::make_shared<os::Fd>(os::accept_from(listener.get()));
    if (!*socket) std::this_thread::sleep_for(10ms);  // There may be no descriptors to spare.
    if (!*socket || connections == kMaxConnections) continue;
    ++connections;
    os::tune_connection(socket->get(), kResponseLimit);
    std::optional<Certificate> certificate;
    if (certificates != nullptr) certificate = certificates->latest();
    try {
      std::thread([&server, &connections, socket, certificate] {
        server.converse(socket->get(), certificate);
        --connections;
      }).detach();
    } catch (const std::system_error&) {
      --connections;  // A login host may limit our threads. That costs this connection alone.
    }
  }
}

}  // namespace muster::web

// muster-web, which `muster web` becomes.
#include <fmt/core.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "command/session.h"
#include "config/config.h"
#include "os/network.h"
#include "os/self.h"
#include "os/users.h"
#include "web/server.h"
#include "web/site.h"

namespace muster::web {
namespace {

using command::complain;
using command::kRefused;

constexpr std::uint16_t kUsualPort = 8433;

struct WebOptions {
  std::optional<std::uint32_t> port;
  std::string address = "127.0.0.1";
  std::string url;
  std::string user;
  std::string certificate;
  std::string key;
  std::optional<Duration> life;
  bool allows_plain_http = false;
  bool gives_no_link = false;
  bool only_link = false;
  bool only_token = false;
  bool signs_out = false;
};

Result<WebOptions> read_options(const Strings& arguments) {
  using command::set_flag;
  using command::set_text;
  WebOptions options;
  const auto parsed = command::parse_only_options(
      {.command = "muster web",
       .usage = "[OPTIONS]",
       .about =
           "Serves the cluster's web pages, its JSON API and /metrics, and prints a link that\n"
           "signs you in. One server can be used by everyone, each with a link of their own.",
       .options = {{"port", 'p', "P", "the port, or 0 for any (8433, or any if that is taken)",
                    command::set_count(options.port, 0, UINT16_MAX)},
                   {"listen", 0, "ADDRESS", "the IP address to listen on (127.0.0.1)",
                    set_text(options.address)},
                   {"certificate", 0, "FILE", "serve TLS, with this certificate and its chain",
                    set_text(options.certificate)},
                   {"key", 0, "FILE", "the certificate's key, if it is not in the same file",
                    set_text(options.key)},
                   {"allow-plain-http", 0, "",
                    "go without TLS beyond loopback, on a network that nobody can watch",
                    set_flag(options.allows_plain_http)},
                   {"url", 0, "URL", "where browsers find the pages, if by a proxy or a tunnel",
                    set_text(options.url)},
                   {"user", 0, "USER", "whom root becomes before serving (nobody)",
                    set_text(options.user)},
                   {"no-link", 0, "", "only serve", set_flag(options.gives_no_link)},
                   {"link", 0, "",
                    "only print a link: to --url, to --port, or to the site's web_url",
                    set_flag(options.only_link)},
                   {"token", 0, "", "only print a token, for scripts that use the API",
                    set_flag(options.only_token)},
                   {"valid", 0, "TIME", "how long the link (5m) or the token (30d) lasts",
                    command::set_parsed(options.life, parse_duration)},
                   {"sign-out", 0, "", "end all your sign-ins, links and tokens",
                    set_flag(options.signs_out)}},
       .examples =
           "muster web\nmuster web --link\n"
           "curl -H \"Authorization: Bearer $(muster web --token)\" localhost:8433/api/jobs"},
      arguments);
  if (!parsed) return fail(parsed.error());
  if (options.gives_no_link + options.only_link + options.only_token + options.signs_out > 1)
    return fail({.cause = "give at most one of --no-link, --link, --token and --sign-out"});
  if (!options.url.empty() && !options.url.starts_with("http://") &&
      !options.url.starts_with("https://")) {
    return fail({.cause = "--url must start with https:// or http://"});
  }
  if (options.certificate.empty() && !options.key.empty())
    return fail({.cause = "--key needs a --certificate"});
  if (!options.certificate.empty() && options.allows_plain_http)
    return fail({.cause = "give at most one of --certificate and --allow-plain-http"});
  if (options.key.empty()) options.key = options.certificate;
  if (options.address == "localhost") options.address = "127.0.0.1";
  return options;
}

bool needs_tls(const WebOptions& options) {
  return !options.certificate.empty() ||
         (!os::Address{options.address}.is_loopback() && !options.allows_plain_http);
}

/// With a certificate, it prefers a name that browsers will accept.
std::string host_of(const std::string& address, const Certificate* certificate) {
  std::string host = address == "0.0.0.0" || address == "::" ? os::host_name() : address;
  if (certificate == nullptr || certificate->covers(host)) return host;
  if (os::Address{address}.is_loopback())
    return certificate->covers("localhost") ? "localhost" : host;
  const Strings names = certificate->host_names();
  return names.empty() ? host : names.front();
}

std::string url_of(const WebOptions& options, std::uint32_t port,
                   const Certificate* certificate = nullptr) {
  const std::string host = host_of(options.address, certificate);
  return fmt::format("{}://{}:{}/", needs_tls(options) ? "https" : "http",
                     contains(host, ":") ? "[" + host + "]" : host, port);
}

/// A page would rather say that the controller is away than wait for it.
Result<client::Client> impatient_client() {
  Environment environment = os::own_environment();
  environment["MUSTER_PATIENCE"] = "2s";
  return client::Client::open(environment);
}

/// The controller's, or else that of this host's file, which may not have been reloaded yet.
Result<std::string> site_url(const client::Client& cluster) {
  if (cluster.location().is_personal()) return "";
  const auto described = impatient_client().and_then(
      [](client::Client one) { return one.call(protocol::Describe{}); });
  if (described && !described->web_url.empty()) return described->web_url;
  if (const auto config = config::load_config(cluster.location())) return config->web_url;
  if (described) return "";
  return fail({.cause = "web_url is not known: " + described.error().cause,
               .remedy = "try again once the controller answers, or give --url"});
}

/// After the #, a secret reaches no proxy's log, and no program that previews links uses it up.
std::string link_to(std::string_view url, const protocol::Token& token) {
  url = cut(url, '#').first;
  return fmt::format("{}{}#/sign-in/{}", url, url.ends_with('/') ? "" : "/", token.secret);
}

int manage_tokens(client::Client& cluster, const WebOptions& options) {
  std::string url = options.url;
  if (url.empty() && options.port) url = url_of(options, *options.port);
  if (url.empty() && options.only_link) {
    const auto configured = site_url(cluster);
    if (!configured) return complain(configured.error(), kRefused);
    url = *configured;
  }
  // The usual port is no safe guess: whoever listens there would be handed the secret.
  if (options.only_link && url.empty()) {
    return complain({.cause = "muster.toml has no web_url for a link to lead to",
                     .remedy = "add the --port or the --url of a muster web that is running"});
  }
  if (!options.only_link && !options.only_token) {
    const auto revoked = cluster.call(protocol::RevokeTokens{});
    return revoked ? 0 : command::give_up(cluster, revoked.error());
  }
  const auto token = cluster.call(protocol::MakeToken{options.only_link, options.life});
  if (!token) return command::give_up(cluster, token.error());
  fmt::print("{}\n", options.only_link ? link_to(url, *token) : token->secret);
  return 0;
}

Result<void> give_up_root(client::Client& cluster, const std::string& wanted) {
  if (geteuid() != 0)
    return wanted.empty() ? Result<void>() : fail({.cause = "only root can use --user"});
  if (cluster.location().is_personal()) {
    if (!wanted.empty()) return fail({.cause = "a personal cluster answers only its owner"});
    command::say("warning: this stays root's process, since the personal cluster is root's");
    return {};
  }
  const std::string name = wanted.empty() ? "nobody" : wanted;
  const auto user = os::find_user(name);
  if (!user) return fail({.cause = "there is no user " + name, .remedy = "name one with --user"});
  return cluster.enter_folder().and_then([&] { return os::become_user(*user); });
}

Result<os::Listener> open_listener(const WebOptions& options) {
  const auto port = static_cast<std::uint16_t>(options.port.value_or(kUsualPort));
  auto listener = os::listen_on(options.address, port);
  // On a login host, another user may have the usual port, so any port will do. A shared service
  // must not move, since nobody could find it.
  if (!listener && !options.port && !options.gives_no_link)
    listener = os::listen_on(options.address);
  if (listener) return listener;
  return fail({listener.error().cause, fmt::format("{} port {}", options.address, port),
               "choose another --port or --listen; to sign in to a running server, add --link"});
}

Result<std::optional<CertificateFiles>> watch_certificate(const WebOptions& options) {
  if (options.certificate.empty()) return std::nullopt;
  return CertificateFiles::watch(options.certificate, options.key);
}

int run_server(client::Client& cluster, const WebOptions& options) {
  auto certificates = watch_certificate(options);
  if (!certificates) return complain(certificates.error(), kRefused);
  CertificateFiles* tls = *certificates ? &**certificates : nullptr;
  auto listener = open_listener(options);
  if (!listener) return complain(listener.error(), kRefused);
  if (needs_tls(options) && tls == nullptr) {
    return complain(
        {.cause = fmt::format("on {} without TLS, whoever can watch the network could take a "
                              "sign-in",
                              options.address),
         .remedy = "give --certificate and --key; or, for a proxy on a network that nobody else "
                   "can watch, --allow-plain-http"});
  }
  const std::string own_url =
      url_of(options, listener->port, tls != nullptr ? &tls->latest() : nullptr);
  std::optional<protocol::Token> link;
  if (!options.gives_no_link) {
    const auto made = cluster.call(protocol::MakeToken{.is_link = true, .life = options.life});
    if (!made) return command::give_up(cluster, made.error());
    link = *made;
  }

  const auto public_url = options.url.empty() ? site_url(cluster) : options.url;
  if (!public_url) return complain(public_url.error(), kRefused);
  const bool is_on_loopback = os::Address{options.address}.is_loopback();
  const Guard guard{is_on_loopback && tls == nullptr, *public_url};
  auto impatient = impatient_client();
  const auto lowered =
      impatient.and_then([&](client::Client& one) { return give_up_root(one, options.user); });
  if (!lowered) return complain(lowered.error(), kRefused);
  prctl(PR_SET_DUMPABLE, 0);  // Users' tokens pass through our memory.

  command::say(fmt::format("serving {} as {}", own_url, os::user_name(geteuid())));
  if (!is_on_loopback && tls == nullptr)
    command::say("warning: it has no TLS, so whoever can watch the network can take a sign-in");
  if (link) {
    const std::string url = options.url.empty() ? own_url : options.url;
    const std::string where = url == url_of(WebOptions(), listener->port)
                                  ? fmt::format("--port {}", listener->port)
                                  : "--url " + shell_quote(url);
    command::say(fmt::format("this link works once, until {}; for another: muster web --link {}",
                             format_local(link->expires).substr(11, 5), where));
    fmt::print("{}\n", link_to(url, *link));
    std::fflush(stdout);
  }
  Site site(std::move(*impatient), guard);
  serve(std::move(listener->socket), tls,
        [&](const Request& request) { return site.answer(request); });
}

int run(const Strings& arguments) {
  os::prepare_standard_streams();
  const auto options = read_options(arguments);
  if (!options) return complain(options.error());
  auto cluster = command::open_cluster();
  if (!cluster) return complain(cluster.error(), kRefused);
  const bool serves = !options->only_link && !options->only_token && !options->signs_out;
  return serves ? run_server(*cluster, *options) : manage_tokens(*cluster, *options);
}

}  // namespace
}  // namespace muster::web

int main(int argc, char** argv) { return muster::web::run({argv + 1, argv + argc}); }

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flag_config.h"
#include "cli/serve.h"
#include "server/status/demo_site.h"
#include "tls/cert/self_signed.h"

namespace twostep::cli {
namespace {

using net::ListeningSocket;

constexpr uint16_t kUsualMetricsPort = 9145;

/// Holds the throwaway certificate and key while the demo runs, where only this user can read them.
class CertificateFolder {
 public:
  CertificateFolder() = default;
  CertificateFolder(const CertificateFolder&) = delete;
  CertificateFolder& operator=(const CertificateFolder&) = delete;
  ~CertificateFolder() {
    std::error_code ignored;
    if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
  }

  Result<> create() {
    std::error_code error;
    std::string path = std::filesystem::temp_directory_path(error) / "twostep-demo-XXXXXX";
    if (!error && mkdtemp(path.data()) != nullptr) {
      path_ = path;
      const tls::PemPair pair = tls::make_self_signed();
      if (std::ofstream(path_ + "/demo.pem") << pair.cert << pair.key << std::flush) return {};
    }
    return fail("cannot save the demo's certificate: {}; set TMPDIR to a writable folder",
                error_text(error ? error.value() : errno));
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

Result<ListeningSocket::Shared> listen_on_loopback(uint16_t port) {
  return ListeningSocket::open(Endpoint{*IpAddress::parse("127.0.0.1"), port}, /*both_families=*/false);
}

config::Loaded load(const DemoOptions& options, const std::string& folder) {
  const auto address = config::ListenAddress::parse(options.listen);
  const bool has_port = address && std::holds_alternative<Endpoint>(address->address);
  FlagConfig config("twostep demo");
  config.add(fmt::format("listeners: [{{address: {}, name: demo, upstream: app, http3: {}}}]",
                         yaml_address(options.listen), has_port),
             "--listen");
  config.add(fmt::format("tls: {{certificates: [{{cert: {}}}]}}", yaml_path(folder + "/demo.pem")));
  config.add("timeouts: {drain: 2s}");
  config.add_upstream(options.to);
  config.add_metrics(options.metrics);
  config::Loaded loaded = config.load();
  loaded.warnings.clear();
  return loaded;
}

/// How a client on this machine reaches `socket`.
std::string url(std::string_view scheme, const ListeningSocket& socket) {
  const auto* endpoint = std::get_if<Endpoint>(&socket.address());
  if (endpoint == nullptr) return fmt::format("{}://localhost/", scheme);
  const bool any = endpoint->ip.is_wildcard();
  return fmt::format("{}://{}/", scheme,
                     any ? fmt::format("localhost:{}", endpoint->port) : endpoint->to_string());
}

void print_guide(const server::Sockets& sockets) {
  const ListeningSocket& listener = *sockets.listeners.front();
  const auto* file = std::get_if<UnixPath>(&listener.address());
  const std::string site = url("https", listener);
  const std::string curl =
      fmt::format("curl -k {}{}", site, file ? " --unix-socket " + quote(file->path) : "");
  log::flush();
  std::fputs(fmt::format(R"(
The demo is running, with a throwaway certificate that browsers will warn about.

  Site       {0}
  Dashboard  {1}

Try a client that lists AES first, then one that lists ChaCha20 first:

  {2}
  {2} --tls13-ciphers TLS_CHACHA20_POLY1305_SHA256:TLS_AES_128_GCM_SHA256

Ctrl-C stops it.

)",
                         site, url("http", *sockets.metrics), curl)
                 .c_str(),
             stdout);
  std::fflush(stdout);
}

Result<int> run_demo(DemoOptions options) {
  net::Loop loop;
  CertificateFolder folder;
  if (auto created = folder.create(); !created) return tl::unexpected(created.error());
  server::Lifecycle lifecycle(loop, /*source=*/std::nullopt);
  // The demo ends with its terminal, unless it runs under nohup.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) std::signal(SIGHUP, [](int) { std::raise(SIGTERM); });

  std::string dashboard_url;
  server::WebServer backend(
      loop, [&](const http::Request& request) { return server::demo_reply(request, dashboard_url); });
  if (options.to.empty()) {
    const auto socket = listen_on_loopback(0);
    if (!socket) return tl::unexpected(socket.error());
    backend.listen(*socket);
    options.to = (*socket)->to_string();
  }

  server::Inheritance bound;
  if (options.metrics.empty()) {
    auto socket = listen_on_loopback(kUsualMetricsPort);
    if (!socket) socket = listen_on_loopback(0);
    if (!socket) return tl::unexpected(socket.error());
    options.metrics = (*socket)->to_string();
    bound.sockets.streams.push_back(std::move(*socket));
  }

  return serve(loop, lifecycle, load(options, folder.path()), std::move(bound), [&] {
    dashboard_url = url("http", *lifecycle.sockets().metrics);
    print_guide(lifecycle.sockets());
  });
}

}  // namespace

int demo(const DemoOptions& options) {
  const Result<int> status = run_demo(options);
  if (!status) log::error(status.error());
  return status.value_or(kFailure);
}

}  // namespace twostep::cli

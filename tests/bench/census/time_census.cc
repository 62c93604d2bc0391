// Times the table of clients beside the server's part of the same handshakes: time_census CONFIGURATION
//
// Whole handshakes run in memory between the table's calls, so that it finds the caches as it would in a
// server.

#include <algorithm>
#include <vector>

#include <fmt/core.h>
#include <openssl/ssl.h>

#include "census/census.h"
#include "config/load.h"
#include "config/tls_settings.h"
#include "tls/server/handshake.h"

namespace twostep {
namespace {

constexpr int kHandshakes = 20'000;
constexpr std::string_view kBrowser =
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36";

struct Costs {
  Duration handshake{};  // Without the table.
  Duration table{};
};

template <typename Work>
Duration time_of(Work work) {
  const Instant start = Clock::now();
  work();
  return Clock::now() - start;
}

class Bench {
 public:
  explicit Bench(const config::Listener& listener) : rulebook_(std::make_shared<census::Rulebook>(listener)) {
    tls::ServerOptions options = listener.tls->server_options(listener.alpn);
    options.certificates = std::make_shared<tls::CertificateStore>(listener.tls->certificates->credentials);
    context_ = tls::ServerContext::create(std::move(options)).value();
    SSL_CTX_set_grease_enabled(client_context_.get(), 1);
  }

  /// One connection with one request. Each `variant` is another kind.
  Costs connect(int variant) {
    const bssl::UniquePtr<SSL> client = make_client(variant);
    Costs costs;
    census::KindId kind = 0;
    tls::ServerHandshake server(*context_, metrics_, WallClock::now(), [] {});
    server.observe([&](const tls::Hearing& hearing) {
      costs.table = time_of([&] { kind = table_->count(rulebook_, hearing, WallClock::now()); });
    });
    Buffer in;
    Buffer out;
    for (auto status = tls::HandshakeStatus::kNeedInput; status != tls::HandshakeStatus::kDone;) {
      if (status == tls::HandshakeStatus::kFailed) throw std::runtime_error(server.failure());
      exchange(client.get(), out, in);
      costs.handshake += time_of([&] { status = server.advance(in, out, WallClock::now()); });
    }
    costs.handshake -= costs.table;
    costs.table += time_of([&] {
      table_->note_user_agent(kind, kBrowser);
      table_->count_bytes(kind, 0, 1024);
    });
    return costs;
  }

 private:
  bssl::UniquePtr<SSL> make_client(int variant) const {
    bssl::UniquePtr<SSL> client(SSL_new(client_context_.get()));
    const std::string protocols = fmt::format("\x02h2\x08{:08}", variant);
    SSL_set_alpn_protos(client.get(), as_bytes(protocols).data(), static_cast<unsigned>(protocols.size()));
    SSL_set_tlsext_host_name(client.get(), "localhost");
    SSL_set_bio(client.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_connect_state(client.get());
    return client;
  }

  static void exchange(SSL* client, Buffer& received, Buffer& sent) {
    BIO_write(SSL_get_rbio(client), received.bytes().data(), static_cast<int>(received.size()));
    received.consume(received.size());
    SSL_do_handshake(client);
    const uint8_t* data = nullptr;
    size_t size = 0;
    BIO_mem_contents(SSL_get_wbio(client), &data, &size);
    sent.append(Bytes(data, size));
    BIO_reset(SSL_get_wbio(client));
  }

  census::Census census_;
  std::shared_ptr<census::Table> table_ = census_.table_of(0);
  std::shared_ptr<const census::Rulebook> rulebook_;
  std::shared_ptr<const tls::ServerContext> context_;
  metrics::Registry registry_;
  tls::ListenerMetrics metrics_{registry_, "bench"};
  bssl::UniquePtr<SSL_CTX> client_context_{SSL_CTX_new(TLS_method())};
};

void measure(const config::Listener& listener, std::string_view traffic, int kinds) {
  Bench bench(listener);
  Costs sum;
  for (int index = 0; index < kHandshakes; ++index) {
    const Costs costs = bench.connect(index % kinds);
    sum.handshake += costs.handshake;
    sum.table += costs.table;
  }
  const auto microseconds = [](Duration all) { return 1e6 * to_seconds(all) / kHandshakes; };
  fmt::print("{:<22} handshake {:6.1f} us, table {:4.2f} us, {:.2f}%\n", traffic, microseconds(sum.handshake),
             microseconds(sum.table), 100 * to_seconds(sum.table) / to_seconds(sum.handshake));
}

}  // namespace
}  // namespace twostep

// NOLINTNEXTLINE(bugprone-exception-escape): that is how it reports a failed handshake.
int main(int argc, char** argv) {
  using namespace twostep;
  const auto config = argc == 2 ? config::load_file(argv[1]).config : nullptr;
  if (!config || !config->listeners.front().tls) {
    fmt::print(stderr, "usage: time_census FILE, a valid configuration whose first listener has TLS\n");
    return 2;
  }
  measure(config->listeners.front(), "100 kinds", 100);
  measure(config->listeners.front(), "every hello a new kind", kHandshakes);
}

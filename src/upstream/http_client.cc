#include "upstream/http_client.h"

#include "http/url.h"
#include "net/resolver.h"
#include "net/timer.h"
#include "upstream/connection_pool.h"

namespace twostep::upstream {
namespace {

constexpr http::Limits kAnswerLimits{.header_bytes = 16 << 10, .header_count = 256};

}  // namespace

struct HttpClient::Destination {
  /// Blocks.
  static Result<Destination> find(const std::string& text, const tls::ClientOptions& tls);

  http::Url url;
  std::shared_ptr<const Settings> settings;
  std::vector<Endpoint> addresses;
};

Result<HttpClient::Destination> HttpClient::Destination::find(const std::string& text,
                                                              const tls::ClientOptions& tls) {
  const auto url = http::Url::parse(text);
  if (!url) return fail("its address is malformed");
  const auto addresses = net::resolve(url->host, url->port);
  if (!addresses || addresses->empty()) {
    return fail("its name does not resolve: {}", addresses ? "no address" : addresses.error());
  }
  config::Upstream upstream{.servers = {{.address = config::HostName{url->host, url->port}}}};
  if (url->secure) upstream.tls = config::UpstreamTls{.options = tls};
  return Settings::make(upstream, kAnswerLimits).map([&](const std::shared_ptr<const Settings>& settings) {
    return Destination{*url, settings, *addresses};
  });
}

class HttpClient::Call final : public net::Retirable, Carrier::Handler {
 public:
  Call(HttpClient& client, Request request, Done done)
      : loop_(client.loop_),
        request_(std::move(request)),
        done_(std::move(done)),
        deadline_(loop_, [this] { finish(fail("no answer within {} s", request_.deadline.count())); }) {
    deadline_.start(request_.deadline);
    lookup_ = net::offload(
        loop_, client.resolvers_,
        [url = request_.url, tls = request_.tls] { return Destination::find(url, tls); },
        [this](Result<Destination> found) {
          if (!found) return finish(tl::unexpected(found.error()));
          destination_ = std::move(*found);
          connect();
        });
  }

  void stop() {
    lookup_.cancel();
    deadline_.stop();
    hang_up();
  }

 private:
  void connect() {
    const auto& [url, settings, addresses] = destination_;
    const Endpoint& address = addresses[(request_.first_address + tries_++) % addresses.size()];
    pool_.emplace(loop_, nullptr, settings, Server{&settings->servers.front(), address});
    // A silent address leaves time for the next.
    carrier_ = &pool_->open(
        *this, {.connect_timeout = Duration(request_.deadline) / (addresses.size() > 1 ? 3 : 1)}, {});
  }

  void on_connected() override {
    http::Request head;
    head.method = request_.method;
    head.target = destination_.url.target;
    head.authority = destination_.url.authority;
    head.headers = request_.headers;
    head.headers.add("Connection", "close");
    head.has_body = !request_.body.empty();
    if (head.has_body) head.content_length = request_.body.size();
    carrier_->send_head(head);
    if (!head.has_body) return;
    carrier_->send_body(as_bytes(request_.body));
    carrier_->send_end({});
  }

  void write_head(http::Response& response) override { answer_.head = response; }

  void write_body(Bytes data) override {
    if (answer_.body.size() + data.size() > request_.largest_answer)
      return finish(fail("its answer is too long"));
    answer_.body += as_text(data);
  }

  void write_end(http::Headers&) override { finish(std::move(answer_)); }
  size_t response_room() const override { return net::Stream::kLargestRead; }
  void on_backend_drained() override {}

  void on_backend_error(const BackendError& error) override {
    if (error.fault == Fault::kMalformed) return finish(fail("its answer is malformed: {}", error.text));
    if (!never_connected(error.fault) || tries_ == destination_.addresses.size()) {
      return finish(fail("the connection failed: {}", error.text));
    }
    hang_up();
    connect();
  }

  void hang_up() {
    if (carrier_ != nullptr) std::exchange(carrier_, nullptr)->release();
    pool_.reset();
  }

  void finish(Result<Answer> outcome) {
    stop();
    done_(std::move(outcome));
  }

  net::Loop& loop_;
  const Request request_;
  const Done done_;
  net::Timer deadline_;
  net::Pending lookup_;
  Destination destination_;
  size_t tries_ = 0;
  std::optional<ConnectionPool> pool_;
  Carrier* carrier_ = nullptr;
  Answer answer_;
};

net::Pending HttpClient::send(Request request, Done done) {
  // The handle may be dropped by `done`, from inside the call.
  const auto cancel = [&loop = loop_](Call* call) {
    call->stop();
    loop.retire(std::unique_ptr<Call>(call));
  };
  return net::Pending(std::shared_ptr<Call>(new Call(*this, std::move(request), std::move(done)), cancel));
}

}  // namespace twostep::upstream

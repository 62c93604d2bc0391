#include "server/certificates/ocsp_fetch.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <openssl/base64.h>

#include "net/resolver.h"
#include "tls/cert/ocsp.h"

namespace twostep::server {
namespace {

constexpr std::chrono::seconds kDeadline(10);
constexpr ssize_t kMaxHeadSize = 16 << 10;
constexpr uint16_t kHttpPort = 80;
/// RFC 5019 §5.
constexpr size_t kLongestGetUrl = 255;

std::string to_url_encoded_base64(const std::string& der) {
  size_t room = 0;
  EVP_EncodedLength(&room, der.size());
  std::string base64(room, '\0');
  base64.resize(EVP_EncodeBlock(reinterpret_cast<uint8_t*>(base64.data()), as_bytes(der).data(), der.size()));
  // `evhttp_encode_uri` returns memory from libevent's allocator, which has no public `free`.
  std::string encoded;
  for (const char c : base64) {
    encoded +=
        c == '+' || c == '/' || c == '=' ? fmt::format("%{:02X}", static_cast<int>(c)) : std::string(1, c);
  }
  return encoded;
}

}  // namespace

OcspQuery OcspQuery::preferred(const std::string& responder, const std::string& der) {
  std::string url = responder + (responder.ends_with('/') ? "" : "/") + to_url_encoded_base64(der);
  // After a query or a fragment, the request would not be part of the path.
  if (url.size() > kLongestGetUrl || responder.find_first_of("?#") != std::string::npos) {
    return post(responder, der);
  }
  return {.method = Method::kGet, .url = std::move(url)};
}

OcspQuery OcspQuery::post(const std::string& responder, const std::string& der) {
  return {.method = Method::kPost, .url = responder, .body = der};
}

void OcspFetch::Close::operator()(evhttp_connection* connection) const { evhttp_connection_free(connection); }

OcspFetch::OcspFetch(net::Loop& loop, Background& resolver, OcspQuery query, unsigned attempt, Done done)
    : loop_(loop),
      query_(std::move(query)),
      attempt_(attempt),
      result_(fail("no answer within {} s", kDeadline.count())),
      end_(loop, [this, report = std::move(done)] {
        alive_.reset();
        connection_.reset();
        report(result_);
      }) {
  end_.start(kDeadline);
  resolve(resolver);
}

void OcspFetch::resolve(Background& resolver) {
  const std::unique_ptr<evhttp_uri, decltype(&evhttp_uri_free)> uri(evhttp_uri_parse(query_.url.c_str()),
                                                                    evhttp_uri_free);
  const char* written_host = uri == nullptr ? nullptr : evhttp_uri_get_host(uri.get());
  if (written_host == nullptr) return finish(fail("its address is malformed"));

  std::string name = written_host;
  const int written_port = evhttp_uri_get_port(uri.get());
  const uint16_t port = written_port < 0 ? kHttpPort : static_cast<uint16_t>(written_port);
  host_ = port == kHttpPort ? name : fmt::format("{}:{}", name, port);
  target_ = evhttp_uri_get_path(uri.get());
  if (target_.empty()) target_ = "/";
  if (const char* query = evhttp_uri_get_query(uri.get())) target_.append("?").append(query);
  if (name.starts_with('[')) name = name.substr(1, name.size() - 2);

  const bool queued = resolver.submit([name, port, mailbox = loop_.mailbox(), alive = std::weak_ptr(alive_)] {
    mailbox->post([alive, addresses = net::resolve(name, port)] {
      if (const auto fetch = alive.lock()) (*fetch)->send(addresses);
    });
  });
  if (!queued) finish(fail("too many names are waiting for DNS"));
}

void OcspFetch::send(const Result<std::vector<Endpoint>>& addresses) {
  if (!addresses || addresses->empty()) {
    return finish(fail("its name does not resolve: {}", addresses ? "no address" : addresses.error()));
  }
  const Endpoint& address = (*addresses)[attempt_ % addresses->size()];
  connection_.reset(
      evhttp_connection_base_new(loop_.base(), nullptr, address.ip.to_string().c_str(), address.port));
  if (connection_ == nullptr) return finish(fail("cannot make a connection"));
  evhttp_connection_set_max_headers_size(connection_.get(), kMaxHeadSize);
  evhttp_connection_set_max_body_size(connection_.get(), tls::kMaxOcspResponse);
  // Those limits miss a chunk's size line.
  const auto on_input = [](evbuffer* input, const evbuffer_cb_info*, void* self) {
    if (evbuffer_get_length(input) <= kMaxHeadSize + tls::kMaxOcspResponse) return;
    static_cast<OcspFetch*>(self)->finish(fail("its answer is too long"));
  };
  bufferevent* stream = evhttp_connection_get_bufferevent(connection_.get());
  evbuffer_add_cb(bufferevent_get_input(stream), on_input, this);

  evhttp_request* request = evhttp_request_new(
      [](evhttp_request* response, void* self) { static_cast<OcspFetch*>(self)->receive(response); }, this);
  evkeyvalq* headers = evhttp_request_get_output_headers(request);
  evhttp_add_header(headers, "Host", host_.c_str());
  evhttp_add_header(headers, "Connection", "close");
  const bool is_post = query_.method == OcspQuery::Method::kPost;
  if (is_post) {
    evhttp_add_header(headers, "Content-Type", "application/ocsp-request");
    evbuffer_add(evhttp_request_get_output_buffer(request), query_.body.data(), query_.body.size());
  }
  const evhttp_cmd_type method = is_post ? EVHTTP_REQ_POST : EVHTTP_REQ_GET;
  if (evhttp_make_request(connection_.get(), request, method, target_.c_str()) != 0) {
    return finish(fail("cannot connect to {}", address.to_string()));
  }
  // libevent 2.1 would let an upgraded binary inherit the socket.
  const evutil_socket_t fd = bufferevent_getfd(stream);
  if (fd >= 0) evutil_make_socket_closeonexec(fd);
}

void OcspFetch::receive(evhttp_request* response) {
  const int status = response == nullptr ? 0 : evhttp_request_get_response_code(response);
  if (status == 0) return finish(fail("the connection failed, or the answer was malformed or too long"));
  if (status != HTTP_OK) return finish(fail("it answered with HTTP status {}", status));
  evbuffer* input = evhttp_request_get_input_buffer(response);
  std::string body(evbuffer_get_length(input), '\0');
  evbuffer_remove(input, body.data(), body.size());
  finish(std::move(body));
}

void OcspFetch::finish(Result<std::string> result) {
  result_ = std::move(result);
  end_.start(Duration::zero());
}

}  // namespace twostep::server

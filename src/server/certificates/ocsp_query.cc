#include "server/certificates/ocsp_query.h"

#include "http/percent_encoding.h"
#include "tls/base64.h"
#include "tls/cert/ocsp.h"

namespace twostep::server {
namespace {

/// RFC 5019 §5.
constexpr size_t kLongestGetUrl = 255;

}  // namespace

upstream::HttpClient::Request ocsp_post(const tls::Credential& credential) {
  upstream::HttpClient::Request request{.method = "POST",
                                        .url = credential.responder(),
                                        .body = tls::make_ocsp_request(credential),
                                        .largest_answer = tls::kMaxOcspResponse};
  request.headers.add("Content-Type", "application/ocsp-request");
  return request;
}

upstream::HttpClient::Request ocsp_get_or_post(const tls::Credential& credential) {
  const std::string& responder = credential.responder();
  std::string url = responder + (responder.ends_with('/') ? "" : "/");
  http::percent_encode(url, tls::base64(as_bytes(tls::make_ocsp_request(credential))), http::is_unreserved);
  // After a query or a fragment, the request would not be part of the path.
  if (url.size() > kLongestGetUrl || responder.find_first_of("?#") != std::string::npos)
    return ocsp_post(credential);
  return {.url = std::move(url), .largest_answer = tls::kMaxOcspResponse};
}

}  // namespace twostep::server

#include "server/certificates/ocsp_query.h"

#include "tls/base64.h"
#include "tls/cert/ocsp.h"

namespace twostep::server {
namespace {

/// RFC 5019 §5.
constexpr size_t kLongestGetUrl = 255;

std::string url_encoded(std::string_view base64) {
  std::string encoded;
  for (const char c : base64) {
    encoded += is_alphanumeric(c) ? std::string(1, c) : fmt::format("%{:02X}", static_cast<int>(c));
  }
  return encoded;
}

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
  std::string url = responder + (responder.ends_with('/') ? "" : "/") +
                    url_encoded(tls::base64(as_bytes(tls::make_ocsp_request(credential))));
  // After a query or a fragment, the request would not be part of the path.
  if (url.size() > kLongestGetUrl || responder.find_first_of("?#") != std::string::npos)
    return ocsp_post(credential);
  return {.url = std::move(url), .largest_answer = tls::kMaxOcspResponse};
}

}  // namespace twostep::server

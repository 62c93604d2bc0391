#pragma once

#include "tls/cert/credential.h"
#include "upstream/http_client.h"

// An OCSP request in its two HTTP forms (RFC 6960 §A.1).
namespace twostep::server {

upstream::HttpClient::Request ocsp_post(const tls::Credential& credential);

/// A GET, which caches can answer, if the URL has room for the request; otherwise a POST.
upstream::HttpClient::Request ocsp_get_or_post(const tls::Credential& credential);

}  // namespace twostep::server

#pragma once

#include <functional>
#include <string>

#include "base/background.h"
#include "http/message.h"
#include "net/pending.h"
#include "tls/client/options.h"

namespace twostep::upstream {

/// Makes requests of twostep's own, each on a new HTTP/1.1 connection.
class HttpClient {
 public:
  struct Request {
    std::string method = "GET";
    std::string url;
    http::Headers headers;
    std::string body;
    tls::ClientOptions tls;  // For an https URL.
    size_t largest_answer = 0;
    std::chrono::seconds deadline{10};  // For all of it.
    /// Addresses are tried in turn until one connects. A retry raises this, so as to start with another.
    size_t first_address = 0;
  };

  struct Answer {
    http::Response head;
    std::string body;
  };

  using Done = std::function<void(Result<Answer>)>;

  /// At most `most_requests` may be waiting for DNS.
  HttpClient(net::Loop& loop, size_t most_requests)
      : loop_(loop), resolvers_(kResolverThreads, most_requests) {}

  /// Calls `done` once. A failure is told in words that follow the URL in a message.
  net::Pending send(Request request, Done done);

 private:
  static constexpr size_t kResolverThreads = 2;

  struct Destination;
  class Call;

  net::Loop& loop_;
  Background resolvers_;
};

}  // namespace twostep::upstream

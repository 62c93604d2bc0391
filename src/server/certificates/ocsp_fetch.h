#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/background.h"
#include "base/result.h"
#include "net/loop.h"
#include "net/timer.h"

struct evhttp_connection;
struct evhttp_request;

namespace twostep::server {

/// An OCSP request in one of its two HTTP forms (RFC 6960 §A.1).
struct OcspQuery {
  enum class Method : uint8_t { kGet, kPost };

  /// A GET, which caches can answer, if the URL has room for the request `der`; otherwise a POST.
  static OcspQuery preferred(const std::string& responder, const std::string& der);
  static OcspQuery post(const std::string& responder, const std::string& der);

  Method method;
  std::string url;
  std::string body;
};

/// One HTTP exchange with an OCSP responder. Destruction cancels it.
class OcspFetch : public net::Retirable {
 public:
  /// Called once, on the loop, with the response's body. It may retire the fetch.
  using Done = std::function<void(const Result<std::string>&)>;

  /// `attempt` counts earlier failures, so that each of the responder's addresses gets its turn.
  OcspFetch(net::Loop& loop, Background& resolver, OcspQuery query, unsigned attempt, Done done);

 private:
  struct Close {
    void operator()(evhttp_connection* connection) const;
  };

  void resolve(Background& resolver);
  void send(const Result<std::vector<Endpoint>>& addresses);
  void receive(evhttp_request* response);
  void finish(Result<std::string> result);

  net::Loop& loop_;
  const OcspQuery query_;
  const unsigned attempt_;
  std::string host_;
  std::string target_;
  Result<std::string> result_;
  net::Timer end_;  // Reports `result_`: at the deadline, or sooner from outside libevent's callbacks.
  std::unique_ptr<evhttp_connection, Close> connection_;
  std::shared_ptr<OcspFetch*> alive_ = std::make_shared<OcspFetch*>(this);
};

}  // namespace twostep::server

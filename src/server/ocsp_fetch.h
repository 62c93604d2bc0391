#pragma once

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

/// One HTTP exchange with an OCSP responder (RFC 6960 §A.1). Destruction cancels it.
class OcspFetch : public net::Retirable {
 public:
  /// Called once, on the loop, with the response's body. It may retire the fetch.
  using Done = std::function<void(const Result<std::string>&)>;

  /// `attempt` counts earlier failures, so that each of the responder's addresses gets its turn.
  OcspFetch(net::Loop& loop, Background& resolver, const std::string& url, std::string request,
            unsigned attempt, Done done);

 private:
  struct Close {
    void operator()(evhttp_connection* connection) const;
  };

  void resolve(Background& resolver, const std::string& url);
  void send(const Result<std::vector<Endpoint>>& addresses);
  void receive(evhttp_request* response);
  void finish(Result<std::string> result);

  net::Loop& loop_;
  const std::string request_;
  const unsigned attempt_;
  std::string host_;
  std::string target_;
  Result<std::string> result_;
  net::Timer end_;  // Reports `result_`: at the deadline, or sooner from outside libevent's callbacks.
  std::unique_ptr<evhttp_connection, Close> connection_;
  std::shared_ptr<OcspFetch*> alive_ = std::make_shared<OcspFetch*>(this);
};

}  // namespace twostep::server

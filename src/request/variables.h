#pragma once

#include <string>
#include <string_view>

#include "config/template.h"
#include "request/access_log.h"

namespace twostep::request {

/// Reads the variables of one request, or of a connection in tcp mode.
class Variables {
 public:
  /// `request` is null in tcp mode.
  Variables(const net::Peer& peer, const AccessRecord& record, const http::Request* request)
      : peer_(peer), record_(record), request_(request) {}

  /// Any bytes; empty if it is not known. The view lasts until the next call.
  std::string_view operator[](const config::Variable& variable);

 private:
  std::string_view of_session(config::Variable::Kind kind) const;

  const net::Peer& peer_;
  const AccessRecord& record_;
  const http::Request* request_;
  std::string made_;
};

}  // namespace twostep::request

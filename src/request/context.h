#pragma once

#include <memory>
#include <optional>

#include "request/access_log.h"
#include "request/connection.h"
#include "request/frontend.h"
#include "request/identity.h"

namespace twostep::request {

/// What auth services have given a request that they let through.
struct Grant {
  size_t held_bytes() const { return fields.held_bytes() + cookies.held_bytes(); }

  http::Headers fields;   // For the backend.
  http::Headers cookies;  // For the client.
};

/// All that is known of one request. Steps, responders and the log work from this alone.
struct Context {
  explicit Context(Connection& client);

  /// Takes the request, and finds who made it.
  void receive(http::Request&& received);

  /// Copies those fields into the record. It must come before any step.
  void keep_fields(const config::Kept& kept);

  /// For a request that could not be read.
  void receive_unreadable(http::Version version);

  /// Counts a refusal of the request because of that limit.
  void note_refusal(std::string_view limit) const {
    services().warden().refusals().note(limit, record.client);
  }

  /// Notes how long the response took, which is whole, under the connection's cipher.
  void time_response() const;

  /// Counts and logs the request, which is over.
  void conclude();

  /// The size of what the client chose and is not among the request's fields.
  size_t text_bytes() const;

  const net::Peer& peer() const { return connection.peer(); }
  WorkerServices& services() const { return frontend->services(); }
  Instant now() const { return services().loop().now(); }
  const config::Timeouts& timeouts() const {
    return route != nullptr ? route->timeouts : frontend->listener().timeouts;
  }

  Connection& connection;
  const std::shared_ptr<Frontend> frontend;  // The one that it began on, even after a reload.
  http::Request request;                     // As the responder will get it. Steps change it.
  AccessRecord record;                       // Has the host and target as they were received.
  Requester requester;
  Grant grant;
  const config::Route* route = nullptr;  // Null if none matched.
  uint64_t max_body = UINT64_MAX;
};

}  // namespace twostep::request

#include "upstream/logins.h"

#include <algorithm>

namespace twostep::proxy {

bool logs_connection_in(const http::Headers& headers) {
  for (const http::Field field : headers) {
    if (!field.is("authorization")) continue;
    for (const std::string_view scheme : {"ntlm", "nego", "kerberos"}) {
      if (equals_ignoring_case(field.value.substr(0, scheme.size()), scheme)) return true;
    }
  }
  return false;
}

void Logins::note_answer(uint16_t status) { challenged_ = status == 401; }

void Logins::add(const std::shared_ptr<Backend>& backend) {
  std::erase_if(backends_, [&](const std::weak_ptr<Backend>& earlier) {
    return earlier.expired() || earlier.lock()->upstream() == backend->upstream();
  });
  backends_.push_back(backend);
}

std::shared_ptr<Backend> Logins::find(const config::Upstream& upstream) const {
  for (const auto& candidate : backends_) {
    auto backend = candidate.lock();
    if (backend && backend->upstream().get() == &upstream) return backend;
  }
  return nullptr;
}

void Logins::end(const Origin& client) {
  for (const auto& candidate : backends_) {
    if (const auto backend = candidate.lock()) backend->close_connections_of(client);
  }
}

}  // namespace twostep::proxy

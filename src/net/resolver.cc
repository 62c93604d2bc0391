#include "net/resolver.h"

#include <netdb.h>

#include <cstring>
#include <memory>
#include <set>

namespace twostep::net {

Result<std::vector<Endpoint>> resolve(const std::string& name, uint16_t port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(name.c_str(), std::to_string(port).c_str(), &hints, &first)) {
    return fail("{}", gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> answers(first, freeaddrinfo);

  std::set<Endpoint> endpoints;
  for (const addrinfo* answer = first; answer != nullptr; answer = answer->ai_next) {
    NativeAddress address;
    address.size = answer->ai_addrlen;
    std::memcpy(address.get(), answer->ai_addr, address.size);
    if (const auto endpoint = address.endpoint()) endpoints.insert(*endpoint);
  }
  return std::vector(endpoints.begin(), endpoints.end());
}

}  // namespace twostep::net

#include "net/resolver.h"

#include <netdb.h>

#include <cerrno>
#include <cstring>
#include <memory>
#include <set>

#include "base/text.h"
#include "net/socket.h"

namespace twostep::net {

Result<std::vector<Endpoint>> resolve(const std::string& name, uint16_t port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  errno = 0;
  if (const int error = getaddrinfo(name.c_str(), std::to_string(port).c_str(), &hints, &first)) {
    // Without a descriptor to ask with, the resolver may give either of these too.
    if (lack_of(errno) != Lack::kNothing) return fail("{}", error_text(errno));
    if (error == EAI_NONAME || error == EAI_NODATA) return {};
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

#pragma once

#include <string>
#include <vector>

#include "base/address.h"

namespace twostep::net {

/// Every address of `name`, sorted, from the system's resolver. Blocks, so never call it on a loop.
/// There are none if the resolver says that the name has none, and it is a failure if it cannot say.
Result<std::vector<Endpoint>> resolve(const std::string& name, uint16_t port);

}  // namespace twostep::net

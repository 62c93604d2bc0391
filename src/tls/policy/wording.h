#pragma once

#include <string>

#include "tls/policy/selection.h"

// A selection in an operator's words. They hold no text of the client's.
namespace twostep::tls {

/// Why `offer` got its suite under `terms`, or was refused.
std::string why(const Offer& offer, const Terms& terms, const Selection& selection);

/// What would avoid the failure; empty if there is nothing to do. A change to the configuration that it names
/// has been tried on the offer.
std::string remedy_for(const Offer& offer, const Terms& terms, Failure failure);

}  // namespace twostep::tls

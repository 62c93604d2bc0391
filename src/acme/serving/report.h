#pragma once

#include <memory>
#include <span>

#include "base/json.h"
#include "base/time.h"
#include "metrics/registry.h"

namespace twostep::acme {

class Inventory;

void report(const Inventory& inventory, WallTime now, metrics::Registry& scrape);

/// The body of /acme.json.
Json describe(std::span<const std::shared_ptr<Inventory>> inventories);

}  // namespace twostep::acme

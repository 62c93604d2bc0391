#pragma once

#include <functional>

#include "config/load.h"
#include "net/loop.h"
#include "server/process/lifecycle.h"

namespace twostep::cli {

/// What `run` and `demo` share: starts `server`, calls `on_start`, and runs the loop until the server has
/// stopped. Returns the exit status.
int serve(
    net::Loop& loop, server::Lifecycle& lifecycle, config::Loaded loaded, server::Inheritance inheritance,
    const std::function<void()>& on_start = [] {});

}  // namespace twostep::cli

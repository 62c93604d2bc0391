#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

// What a server asks of the operating system as a whole process.
namespace twostep::server {

/// Puts /dev/null in place of any standard stream that is closed, or else the log would be written to
/// whatever took its number next.
void fill_standard_streams();

/// Raises the soft limit on open files to the hard one.
void raise_descriptor_limit();

/// Keeps malloc from raising its thresholds after it has seen large blocks. It could then hold on to tens of
/// megabytes at the top of each worker's heap, where `malloc_trim` does not reach.
void fix_malloc_thresholds();

/// Takes the user's identity and groups for good, in every thread. Does nothing if it is ours already.
Result<> become_user(const std::string& name);

/// Sends lines such as "READY=1" to systemd, if it listens. The protocol is that of sd_notify(3).
void notify_supervisor(std::string_view state);

}  // namespace twostep::server

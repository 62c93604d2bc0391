#pragma once

namespace twostep::cli {

/// `twostep speed --rsa`. Returns the exit status.
int speed_of_rsa(bool as_json);

}  // namespace twostep::cli

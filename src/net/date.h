#pragma once

#include <string_view>

namespace twostep::net {

/// The time now, as a Date field has it (RFC 9110 §5.6.7). It lasts until this thread's next call.
std::string_view http_date();

}  // namespace twostep::net

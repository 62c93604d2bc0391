#pragma once

#include <string>
#include <string_view>

#include "config/config.h"

// `log.redact_query`, because applications put tokens in URLs.
namespace twostep::request {

/// `query` with the values of those parameters replaced. With `all`, nothing of it is left.
std::string redact_query(std::string_view query, const config::Redaction& redaction);

/// The same for the query of a target or a URL, and for any fragment.
std::string redact_url(std::string_view url, const config::Redaction& redaction);

}  // namespace twostep::request

#pragma once

#include <string>

#include "config/template.h"

namespace twostep::request {

struct Context;

/// The template with the request's values in it. The result is a valid field value, and for a URL template a
/// URL.
std::string expand(const config::Template& pattern, const Context& context);

}  // namespace twostep::request

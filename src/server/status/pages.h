#pragma once

#include <string_view>

// The files in pages/, which the build joins and compiles in.
namespace twostep::server {

extern const std::string_view kDashboardPage;

/// With places to fill, written {{name}}.
extern const std::string_view kDemoPage;

}  // namespace twostep::server

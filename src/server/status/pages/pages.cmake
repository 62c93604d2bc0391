# Makes each page self-contained, and writes the definitions for server/status/pages.h to `output`.
function(twostep_compile_pages output)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  foreach(file style.css dashboard.js dashboard.html demo.html)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${file})
    file(READ ${folder}/${file} text)
    string(MAKE_C_IDENTIFIER ${file} name)
    string(CONFIGURE "${text}" ${name} @ONLY)
  endforeach()
  file(CONFIGURE OUTPUT ${output} @ONLY CONTENT [[
#include "server/status/pages.h"

const std::string_view twostep::server::kDashboardPage = R"page(@dashboard_html@)page";
const std::string_view twostep::server::kDemoPage = R"page(@demo_html@)page";
]])
endfunction()

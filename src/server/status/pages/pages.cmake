# Sets `variable` to the files that follow it, joined, with each @name@ in them replaced.
function(twostep_join_files variable)
  set(joined "")
  foreach(file ${ARGN})
    set(path ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${file})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} text)
    string(APPEND joined "${text}")
  endforeach()
  string(CONFIGURE "${joined}" joined @ONLY)
  set(${variable} "${joined}" PARENT_SCOPE)
endfunction()

# Makes each page self-contained, and writes the definitions for server/status/pages.h to `output`.
function(twostep_compile_pages output)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/dashboard)
  file(GLOB panels RELATIVE ${folder} CONFIGURE_DEPENDS ${folder}/panels/*.js)
  set(scripts format.js stats.js server.js elements.js patch.js ${panels} main.js)
  list(TRANSFORM scripts PREPEND dashboard/)

  twostep_join_files(common_style style.css)
  twostep_join_files(dashboard_style dashboard/style.css)
  twostep_join_files(dashboard_script ${scripts})
  twostep_join_files(dashboard dashboard/page.html)
  twostep_join_files(demo demo.html)
  file(CONFIGURE OUTPUT ${output} @ONLY CONTENT [[
#include "server/status/pages.h"

const std::string_view twostep::server::kDashboardPage = R"page(@dashboard@)page";
const std::string_view twostep::server::kDemoPage = R"page(@demo@)page";
]])
endfunction()

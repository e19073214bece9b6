find_package(GTest REQUIRED)
find_package(simdjson REQUIRED)
# The benchmark runs in the lab too.
add_subdirectory(${PROJECT_SOURCE_DIR}/bench ${PROJECT_BINARY_DIR}/bench)

if(NOT WEIR_SANITIZE)
  add_compile_options(-O0 -U_FORTIFY_SOURCE)
endif()

file(GLOB lab_sources CONFIGURE_DEPENDS lab/*.cpp)
add_library(weir_lab STATIC ${lab_sources})
weir_unite(weir_lab)
target_link_libraries(weir_lab PUBLIC weir_base GTest::gtest OpenSSL::SSL simdjson::simdjson)
# The one file that knows where the checkout is, so that a compiler cache serves all others anywhere.
set_source_files_properties(lab/lab.cpp PROPERTIES COMPILE_DEFINITIONS
  "WEIR_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";WEIR_BINARY=\"${PROJECT_BINARY_DIR}/weir\"")

add_library(weir_test_main OBJECT lab/programs/test_main.cpp)
target_link_libraries(weir_test_main PUBLIC weir_lab)

add_executable(in-lab lab/programs/in_lab.cpp)
target_link_libraries(in-lab PRIVATE weir_lab)

add_executable(weir-demo lab/programs/demo.cpp)
target_link_libraries(weir-demo PRIVATE weir_lab)
add_test(NAME demo COMMAND weir-demo)

function(weir_test name)
  add_test(NAME ${name} COMMAND ${ARGN} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 1800)
endfunction()

foreach(folder base sandbox policy audit logtools dns proxy netns-setup launcher app)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources)
    string(REPLACE "-setup" "" name ${folder})
    add_executable(${name}_tests ${sources})
    weir_unite(${name}_tests)
    target_link_libraries(${name}_tests PRIVATE weir_${name} weir_test_main)
    weir_test(${name} ${name}_tests)
  endif()
endforeach()
pkg_check_modules(brotlienc REQUIRED IMPORTED_TARGET libbrotlienc)
target_link_libraries(proxy_tests PRIVATE PkgConfig::brotlienc)
# Both write logs and read them back.
target_link_libraries(audit_tests PRIVATE weir_logtools)
target_sources(logtools_tests PRIVATE audit/fixture.cpp)

# Each folder of e2e/ is a suite that drives the weir binary. Root runs it as an ordinary user,
# and as itself only where weir does something else for root.
execute_process(COMMAND id -u OUTPUT_VARIABLE user_id OUTPUT_STRIP_TRAILING_WHITESPACE)
file(GLOB areas CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/e2e e2e/*)
# These take minutes under a sanitizer, and other suites go through the same code there.
if(WEIR_SANITIZE)
  list(REMOVE_ITEM areas bounds everyday kubernetes)
endif()
foreach(area ${areas})
  file(GLOB sources CONFIGURE_DEPENDS e2e/${area}/*.cpp)
  if(sources)
    add_executable(e2e_${area} ${sources})
    weir_unite(e2e_${area})
    target_link_libraries(e2e_${area} PRIVATE weir_test_main)
    add_dependencies(e2e_${area} weir)
    if(NOT user_id EQUAL 0 OR area STREQUAL deploy OR (area STREQUAL launcher AND NOT WEIR_SANITIZE))
      weir_test(e2e_${area} e2e_${area})
    elseif(area STREQUAL launcher)
      weir_test(e2e_${area} e2e_${area} --gtest_filter=*AsRoot*:Limits*/AsItIs:Probe.Proves*)
    endif()
    if(user_id EQUAL 0)
      weir_test(e2e_${area}_unprivileged e2e_${area} --unprivileged)
    endif()
  endif()
endforeach()
target_link_libraries(e2e_inspection PRIVATE PkgConfig::nghttp2)
target_sources(e2e_credentials PRIVATE e2e/inspection/fixture.cpp)

include(package/targets.cmake)
include(fuzz/targets.cmake)
include(deploy/targets.cmake)

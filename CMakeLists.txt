cmake_minimum_required(VERSION 3.25)
project(weir VERSION 0.1.0 LANGUAGES CXX)

option(WEIR_TESTS "Build the test suites" ON)
set(WEIR_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/toolchain.cmake)
include(cmake/libraries.cmake)
include(cmake/unity.cmake)

# One library for each folder. A folder links only to those that it may use.
function(weir_folder name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${name} STATIC ${sources})
  weir_unite(${name})
  target_link_libraries(${name} PUBLIC ${ARGN})
  include(${folder}/generate.cmake OPTIONAL)
endfunction()

weir_folder(weir_base base fmt::fmt spdlog::spdlog Boost::headers Threads::Threads)
weir_folder(weir_policy policy weir_base yaml-cpp PkgConfig::idn2 PkgConfig::psl OpenSSL::Crypto)
weir_folder(weir_audit audit weir_policy ZLIB::ZLIB)
weir_folder(weir_dns dns weir_audit PkgConfig::cares)
weir_folder(weir_proxy proxy weir_dns OpenSSL::SSL PkgConfig::nghttp2)
weir_folder(weir_netns netns-setup weir_base)
weir_folder(weir_launcher launcher weir_netns weir_audit PkgConfig::seccomp)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(weir ${cli_sources})
weir_unite(weir)
include(cmake/static.cmake)
target_link_libraries(weir PRIVATE weir_proxy weir_launcher)
include(cli/generate.cmake)
include(cmake/install.cmake)

if(WEIR_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

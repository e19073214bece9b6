# Links the libraries from their archives. Loading seventeen shared ones takes a quarter of the time
# of `weir run -- true`. A distribution that wants to update them apart from weir sets WEIR_SHARED_LIBRARIES.
option(WEIR_SHARED_LIBRARIES "Link weir to shared libraries only" OFF)
option(WEIR_STATIC "Also build weir-static, which has the C library linked in too" OFF)
if(WEIR_SANITIZE OR WEIR_SHARED_LIBRARIES)
  return()
endif()

add_library(weir_fmt_and_spdlog OBJECT ${CMAKE_CURRENT_LIST_DIR}/static/fmt_and_spdlog.cpp)
target_link_libraries(weir_fmt_and_spdlog PRIVATE spdlog::spdlog)

# In the order in which they need each other. Ours go by file, since a target brings its shared libraries.
set(archives $<TARGET_OBJECTS:weir_fmt_and_spdlog>)
foreach(folder app proxy dns launcher logtools audit netns policy sandbox base)
  list(APPEND archives $<TARGET_FILE:weir_${folder}>)
endforeach()
foreach(name boost_url yaml-cpp psl idn2 unistring cares hiredis nghttp2 seccomp ssl crypto minizip z zstd
             brotlidec brotlicommon ncursesw tinfo yaml)
  find_library(${name}_archive NAMES lib${name}.a lib${name}_static.a REQUIRED)
  list(APPEND archives ${${name}_archive})
endforeach()

# Coming first, they leave the shared libraries unneeded.
add_dependencies(weir weir_fmt_and_spdlog)
target_link_libraries(weir PRIVATE ${archives})
target_link_options(weir PRIVATE -static-libstdc++ -static-libgcc -Wl,--gc-sections,-z,noexecstack)

if(WEIR_STATIC)
  add_executable(weir-static $<TARGET_OBJECTS:weir>)
  add_dependencies(weir-static weir)
  target_link_libraries(weir-static PRIVATE ${archives})
  target_link_options(weir-static PRIVATE -static-pie -s -Wl,--gc-sections,-z,noexecstack)
  set_target_properties(weir-static PROPERTIES LINKER_LANGUAGE CXX)
endif()

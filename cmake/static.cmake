# weir-static: the objects of the ordinary build, linked once more against archives alone.
set(archives "")
# In the order in which they need each other.
foreach(name yaml-cpp psl idn2 unistring cares nghttp2 seccomp ssl crypto z)
  find_library(${name}_archive NAMES lib${name}.a lib${name}_static.a REQUIRED)
  list(APPEND archives ${${name}_archive})
endforeach()
# Some distributions' OpenSSL compresses with it.
find_library(zstd_archive libzstd.a)
if(zstd_archive)
  list(APPEND archives ${zstd_archive})
endif()

add_executable(weir-static ${CMAKE_CURRENT_LIST_DIR}/static/fmt_and_spdlog.cpp $<TARGET_OBJECTS:weir>)
target_compile_definitions(weir-static PRIVATE $<TARGET_PROPERTY:spdlog::spdlog,INTERFACE_COMPILE_DEFINITIONS>)
# By file, since the targets would bring their shared libraries along.
foreach(folder proxy dns launcher audit netns policy base)
  add_dependencies(weir-static weir_${folder})
  target_link_libraries(weir-static PRIVATE $<TARGET_FILE:weir_${folder}>)
endforeach()
add_dependencies(weir-static weir)
target_link_libraries(weir-static PRIVATE ${archives})
target_link_options(weir-static PRIVATE -static-pie -s -Wl,--gc-sections,-z,noexecstack)

find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS url)
find_package(OpenSSL 3 REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)

find_package(PkgConfig REQUIRED)
pkg_check_modules(minizip REQUIRED IMPORTED_TARGET minizip)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)
foreach(library brotlidec cares idn2 nghttp2 psl seccomp zstd)
  pkg_check_modules(${library} REQUIRED IMPORTED_TARGET lib${library})
endforeach()
# Its flags are left out: they would put a read.h and an alloc.h on every file's include path.
pkg_check_modules(hiredis REQUIRED hiredis)
# Its flags are left out: they would lower _XOPEN_SOURCE for every file of the library that uses it.
pkg_check_modules(ncursesw REQUIRED ncursesw)

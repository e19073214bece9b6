# The suite of ./dev test-deploy, which takes root and Podman.
file(GLOB deploy_sources CONFIGURE_DEPENDS deploy/*.cpp)
add_executable(deploy_tests EXCLUDE_FROM_ALL ${deploy_sources} e2e/deploy/fixture.cpp)
target_link_libraries(deploy_tests PRIVATE weir_test_main)

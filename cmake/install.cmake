include(GNUInstallDirs)
set(share ${CMAKE_INSTALL_DATADIR})

add_custom_command(TARGET weir POST_BUILD COMMAND weir man >weir.1 BYPRODUCTS weir.1)

install(TARGETS weir)
install(FILES ${PROJECT_BINARY_DIR}/weir.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES packaging/completions/weir.bash DESTINATION ${share}/bash-completion/completions RENAME weir)
install(FILES packaging/completions/weir.zsh DESTINATION ${share}/zsh/site-functions RENAME _weir)
install(FILES packaging/completions/weir.fish DESTINATION ${share}/fish/vendor_completions.d)
install(FILES packaging/systemd/weir.service DESTINATION lib/systemd/system)
# Not into /etc/apparmor.d, where AppArmor 3 would fail on it at each boot.
install(FILES packaging/apparmor/weir DESTINATION ${share}/weir/apparmor)
install(FILES config/example.yaml config/policy.schema.json config/record.schema.json DESTINATION ${share}/weir)
install(FILES packaging/monitoring/alerts.yaml packaging/monitoring/dashboard.json DESTINATION ${share}/weir/monitoring)
install(FILES README.md SECURITY.md CONTRIBUTING.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
# The manual links to config/.
install(DIRECTORY docs config DESTINATION ${CMAKE_INSTALL_DOCDIR})

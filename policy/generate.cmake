# Builds config/presets/NAME.txt into the binary.
file(GLOB preset_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/config/presets/*.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${preset_files})
set(presets "")
foreach(preset_file ${preset_files})
  get_filename_component(preset ${preset_file} NAME_WE)
  file(READ ${preset_file} preset_text)
  string(APPEND presets "{\"${preset}\", R\"preset(${preset_text})preset\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/presets.inc CONTENT "@presets@" @ONLY)

target_link_libraries(weir_policy PRIVATE simdjson::simdjson)

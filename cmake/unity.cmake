# Compiles the sources of each folder as one unit, which takes under half the time, as the headers are
# read once. So a name in an unnamed namespace must be unique within its folder.
option(WEIR_UNITY "Compile each folder as one unit" ON)
if(WEIR_UNITY)
  # g++ takes an included source for a header, in which a private type as a member would be a fault.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()

function(weir_unite target)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    get_filename_component(folder ${source} DIRECTORY)
    get_filename_component(group ${folder} NAME)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${WEIR_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

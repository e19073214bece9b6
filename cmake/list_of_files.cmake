# Writes generated/OUTPUT, with a DECLARATION for each of the further arguments, which are files, and a
# function HEAD that returns an ENTRY for each. NAME in either stands for the file's stem.
function(weir_list_files output head declaration entry)
  set(declarations "")
  set(entries "")
  foreach(path ${ARGN})
    get_filename_component(name ${path} NAME_WE)
    string(REPLACE NAME ${name} text "${declaration}")
    string(APPEND declarations "${text};\n")
    string(REPLACE NAME ${name} text "${entry}")
    string(APPEND entries "${text}, ")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${output}
       CONTENT "${declarations}${head} { return {${entries}}; }\n")
endfunction()

# Joins the files of page/ into one page, and writes that to OUTPUT as a C string.
set(folder ${CMAKE_CURRENT_LIST_DIR}/page)

# The modules become one, so their imports go and their top-level names must all differ. Only
# main.js runs anything as it loads, and it comes last.
file(GLOB modules ${folder}/*.js)
list(REMOVE_ITEM modules ${folder}/main.js)
foreach(module ${modules} ${folder}/main.js)
  file(READ ${module} text)
  string(REGEX REPLACE "\nimport [^;]*;" "" text "${text}")
  string(APPEND SCRIPT "\n${text}")
endforeach()

# The page's security policy lets only this script run, and names it by its hash in base64.
string(SHA256 hash "${SCRIPT}")
set(digits ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
foreach(bit RANGE 0 255 6)
  math(EXPR start "${bit} / 4")
  string(SUBSTRING "${hash}0" ${start} 2 byte)
  math(EXPR value "0x${byte} >> (2 - ${bit} % 4) & 63")
  string(SUBSTRING ${digits} ${value} 1 digit)
  string(APPEND SCRIPT_HASH ${digit})
endforeach()

file(READ ${folder}/style.css STYLE)
configure_file(${folder}/index.html ${OUTPUT}.html @ONLY)
file(READ ${OUTPUT}.html page HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes ${page})
file(WRITE ${OUTPUT} "const unsigned char vb_page_template[] = {${bytes}0};\n")

cmake_minimum_required(VERSION 3.20.6...3.28 FATAL_ERROR)

project(KSTMixer)

set(EXTENSION_CONTRIBUTORS "The KSTMixer contributors")
set(EXTENSION_DESCRIPTION "Live estimation of a colon's deformation from a colonoscope's tracked shape.")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")

# Empty until the project has a public URL; see docs/development.md. The ExtensionsIndex reads
# these with a regular expression, so each must be a literal string on one line.
set(EXTENSION_HOMEPAGE "")
set(EXTENSION_ICONURL "")
set(EXTENSION_SCREENSHOTURLS "")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(KSTMixer)

# Slicer's macro leaves out files above the calling directory, so these are listed here.
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" KSTMixerLib/*.py)
file(GLOB_RECURSE resources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" Resources/*)
list(FILTER scripts EXCLUDE REGEX "^KSTMixerLib/(extension|standalone)/")
list(FILTER scripts EXCLUDE REGEX "^KSTMixerLib/cli/demo\\.py$")
slicerMacroBuildScriptedModule(NAME KSTMixerLib SCRIPTS ${scripts} RESOURCES ${resources})

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})

# Only FlatBuffers' headers are used, so the command loads no further library.
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/table.h REQUIRED)

shapewright_layer(convert shapewright_api)
target_include_directories(shapewright_convert SYSTEM PRIVATE ${FLATBUFFERS_INCLUDE_DIR})

// Types in the text form: `float32[batch, ?, seq - 1]`, `sequence<int64[]>`, `map<string, float32>`.
#pragma once

#include "engine/formats/text/text_scanner.h"

namespace shapewright {

Annotation parse_type(Scanner& in, int depth = 0);

std::string print_type(const Annotation& annotation, bool with_unparsed);

}  // namespace shapewright

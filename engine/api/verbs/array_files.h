// A run's inputs and outputs in NumPy's files. The members of a sequence `s` are the arrays `s[0]`, `s[1]`,
// ...; an empty sequence or optional has no array.
#pragma once

#include "engine/formats/files/file_format.h"
#include "engine/ir/graph.h"
#include "engine/ops/concrete/named_datum.h"

namespace shapewright {

/// Each source is `FILE.npz`, `NAME=FILE.npy`, or `FILE.npy` for a graph with one input.
std::vector<NamedDatum> read_inputs(std::span<const std::string> sources, const Region& graph);
/// The file that such a source names.
std::string file_of(const std::string& source, const Region& graph);

/// An archive, or one array if `path` ends in `.npy`.
FileFormat array_format(const std::string& path);
void write_outputs(const std::string& path, std::span<const NamedDatum> outputs);

}  // namespace shapewright

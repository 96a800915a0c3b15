// Chooses the view that the options ask for, and the part of the graph or the run that it shows.
#pragma once

#include "engine/report/steps/story.h"
#include "shapewright/dump.h"

namespace shapewright::dump {

/// Both throw Error for a name that names nothing. `model` is annotated, and `path` is that of its file.
std::string graph_view(const sw::DumpOptions& options, const Model& model);
std::string story_view(const sw::DumpOptions& options, Story& story, const sw::Report& report,
                       const std::string& path);

}  // namespace shapewright::dump

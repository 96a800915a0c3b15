// The report as one page that needs nothing else: the files of page/, and the story as tables of JSON.
#pragma once

#include "engine/report/steps/story.h"
#include "shapewright/report.h"

namespace shapewright::dump {

/// `path` is the model's. `place` is where the page opens, as page/app.js spells it: `step/12`, `tensor/7`,
/// or nothing.
std::string report_html(const Story& story, const sw::Report& report, const std::string& path,
                        const std::string& place = "");

}  // namespace shapewright::dump

#include <fmt/format.h>

#include <algorithm>

#include "engine/ir/error.h"
#include "engine/report/views.h"

namespace shapewright::dump {
namespace {

constexpr size_t kMostWithCare = 300;
constexpr std::string_view kHead = R"(digraph shapewright {
graph [fontname="Helvetica,Arial,sans-serif" fontsize=12 bgcolor=white
       pad=0.15 nodesep=0.3 ranksep=0.22 labeljust=l]
node [fontname="Helvetica,Arial,sans-serif" fontsize=10 shape=box
      style="rounded,filled" margin="0.14,0.06" height=0.3]
edge [fontname="Helvetica,Arial,sans-serif" fontsize=10 color="#8c959f" fontcolor="#0550ae" arrowsize=0.6]
)";
constexpr std::string_view kPlain = R"(color="#afb8c1" fillcolor="#f6f8fa")";
constexpr std::string_view kShape = R"(color="#d4a72c" fillcolor="#fff8c5")";
constexpr std::string_view kCentre = R"(color="#0969da" fillcolor="#ddf4ff" penwidth=2)";
constexpr std::string_view kPort = R"(color="#54aeff" fillcolor="#ddf4ff")";
constexpr std::string_view kOutside = R"(shape=plaintext style=solid margin="0.04,0.02" fontcolor="#57606a")";
constexpr std::string_view kFrame = R"(style=rounded color="#afb8c1")";
/// By Mark.
constexpr std::array<std::string_view, 5> kMarks{
    kPlain, R"(color="#cf222e" fillcolor="#ffebe9")",
    R"(color="#cf222e" fillcolor="#fffafa" style="rounded,filled,dashed")",
    R"(color="#1a7f37" fillcolor="#dafbe1")", kCentre};

/// Text for an HTML label, in lines. Graphviz reads `\N` and its kin even there, and refuses a huge label.
std::string escaped(std::string_view text, size_t width = 56) {
  constexpr size_t kMostLines = 6;
  std::string label;
  size_t column = 0;
  size_t lines = 1;
  for (const char c : text) {
    const bool starts_character = (static_cast<unsigned char>(c) & 0xC0) != 0x80;
    if (starts_character && column >= (c == ' ' || c == '/' ? width - 12 : width)) {
      if (++lines > kMostLines) return label + "...";
      label += "<br/>";
      column = 0;
    }
    column += starts_character;
    const bool is_markup = std::string_view("&<>\"]").find(c) != std::string_view::npos;
    label += c == '\\' ? "\\\\" : is_markup ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return label.empty() ? " " : label;
}

std::string faint(const std::string& text) {
  return "<font color=\"#57606a\" point-size=\"9\">" + escaped(text) + "</font>";
}

/// The constant operands and the attributes, or a slice's cuts.
Phrase details_of(const NodeView& node) {
  Phrase details = slice_notation(node);
  if (!details.empty()) return details;
  if (node.is("Constant") && node.outputs.size() == 1 && !node.outputs[0]->value.empty())
    return node.outputs[0]->value;
  if (std::ranges::any_of(node.inputs, [](const TensorView* input) { return input && input->is_constant; })) {
    add_each(details << "(", node.inputs, [&](const TensorView* input) {
      if (!input || !input->is_constant) {
        details << (input ? "•" : "_");
      } else {
        details << (input->value.empty() ? phrase_of(input->type) : input->value);
      }
    });
  }
  const bool is_call = !details.empty();
  for (const AttributeView& attribute : node.attributes)
    details << (details.empty() ? "" : ", ") << printable(attribute.name) << "=" << attribute.text;
  return details << (is_call ? ")" : "");
}

std::string label_of(const NodeView& node) {
  std::string label = "<b>" + escaped(printable(full_op(node))) + "</b>";
  if (const Phrase details = details_of(node); !details.empty()) label += "<br/>" + escaped(text_of(details));
  // Exporters name a result after its node, and one of the two names is enough then.
  if (!node.name.empty() && (node.outputs.empty() || !node.outputs[0]->name.starts_with(node.name)))
    label += "<br/>" + faint("node " + printable(node.name));
  if (node.outputs.size() == 1) label += "<br/>" + faint(printable(node.outputs[0]->name));
  return label;
}

class DotWriter {
 public:
  Dot finish() && {
    // Curved edges and a full search take Graphviz half a minute on a thousand boxes, and these a second.
    const char* effort = boxes_ > kMostWithCare ? "graph [splines=line nslimit=0.5 mclimit=0.2]\n" : "";
    return {std::string(kHead) + effort + text_ + "}\n", boxes_};
  }

  void open_frame(const std::string& label) {
    text_ += fmt::format("subgraph cluster_{} {{\ngraph [{} label=<{}>]\n", frames_++, kFrame, label);
  }
  void close_frame() { text_ += "}\n"; }

  void add_graph(const RegionView& graph, const TensorIds& centre) {
    add_region(graph, centre);
    connect();
  }

  void add_picture(const std::string& title, const Picture& picture) {
    open_frame(title + (picture.left_out == 0 ? "" : fmt::format(" (and {} more nodes)", picture.left_out)));
    for (const auto& [node, mark] : picture.nodes) add_node(*node, kMarks[static_cast<size_t>(mark)]);
    if (picture.nodes.empty()) add_box("nothing", kOutside);
    connect();
    close_frame();
  }

 private:
  struct Source {
    size_t box;
    const TensorView* tensor;
    bool is_named;  // the box shows the tensor's name
    bool is_read = false;
  };
  struct Read {
    size_t box;
    const TensorView* tensor;
  };

  size_t add_box(const std::string& label, std::string_view style) {
    text_ += fmt::format("n{} [{} label=<{}>]\n", boxes_, style, label);
    return boxes_++;
  }

  void add_source(size_t box, const TensorView* tensor, bool is_named) {
    if (places_.emplace(tensor->id, sources_.size()).second) sources_.push_back({box, tensor, is_named});
  }

  size_t add_node(const NodeView& node, std::string_view style) {
    const size_t box = add_box(label_of(node), style);
    for (const TensorView* output : node.outputs) add_source(box, output, node.outputs.size() == 1);
    for (const TensorView* input : node.inputs) {
      if (input && (!input->is_constant || places_.contains(input->id))) reads_.push_back({box, input});
    }
    return box;
  }

  /// Gives the boxes of the region's outputs.
  std::vector<size_t> add_region(const RegionView& region, const TensorIds& centre) {
    for (const TensorView* input : region.inputs)
      add_source(add_box(escaped(printable(input->name)), centre.contains(input->id) ? kCentre : kPort),
                 input, true);
    for (const NodeView* node : region.nodes) {
      std::vector<size_t> exits;
      if (!node->regions.empty()) open_frame("<b>" + escaped(printable(full_op(*node))) + "</b>");
      for (const RegionView& inner : node->regions) {
        open_frame(escaped(printable(inner.name)));
        std::ranges::copy(add_region(inner, centre), std::back_inserter(exits));
        close_frame();
      }
      const size_t box = add_node(*node, makes_any(*node, centre) ? kCentre
                                         : node->is_shape         ? kShape
                                                                  : kPlain);
      for (const size_t exit : exits) links_.emplace_back(exit, box);
      if (!node->regions.empty()) close_frame();
    }
    std::vector<size_t> exits;
    for (const TensorView* output : region.outputs) {
      exits.push_back(add_box("return " + escaped(printable(output->name)), kPort));
      reads_.push_back({exits.back(), output});
    }
    return exits;
  }

  void add_edge(Source& source, size_t to) {
    const TensorView& tensor = *source.tensor;
    std::string label = escaped(" " + text_of(phrase_of(tensor.type)));
    if (!source.is_named) label = faint(" " + printable(tensor.name)) + "<br/>" + label;
    if (!tensor.value.empty())
      label += "<br/><font color=\"#9a6700\">" + escaped(" = " + text_of(tensor.value)) + "</font>";
    text_ += fmt::format("n{} -> n{} [label=<{}>]\n", source.box, to, label);
    source.is_read = true;
  }

  /// Edges come after all boxes, because Graphviz puts a box in the frame that first mentions it. A tensor
  /// with an end outside the picture gets a stub there, so that its shape shows.
  void connect() {
    for (const auto& [box, tensor] : reads_) {
      if (!places_.contains(tensor->id))
        add_source(add_box(escaped(printable(tensor->name)), kOutside), tensor, true);
      add_edge(sources_[places_.at(tensor->id)], box);
    }
    for (Source& source : sources_) {
      if (!source.is_read) add_edge(source, add_box(" ", R"(shape=point style=invis height=0.02)"));
    }
    for (const auto& [from, to] : links_) text_ += fmt::format("n{} -> n{} [style=dashed]\n", from, to);
    places_.clear();
    sources_.clear();
    reads_.clear();
    links_.clear();
  }

  std::string text_;
  size_t boxes_ = 0;
  size_t frames_ = 0;
  std::vector<Source> sources_;
  std::unordered_map<uint32_t, size_t> places_;  // in `sources_`, by tensor id
  std::vector<Read> reads_;
  std::vector<std::pair<size_t, size_t>> links_;  // from a region's output to its node
};

std::string title_of(const StepView& view) {
  constexpr size_t kMostClaims = 4;
  constexpr size_t kWidth = 120;
  const Step& step = *view.step;
  const std::string end = "<br align=\"left\"/>";
  std::string title =
      fmt::format("<b>step {}: {}</b> ({}){}", view.number, escaped(step.name), step.standing(), end);
  for (const Claim& claim : std::span(view.claims).first(std::min(view.claims.size(), kMostClaims))) {
    std::string line = claim_text(claim);
    for (const GivenFact& fact : claim.facts)
      line += (&fact == claim.facts.data() ? ", given " : " and ") + visible(to_string(fact.condition));
    title += "<font point-size=\"10\" color=\"#57606a\">" + escaped(line, kWidth) + "</font>" + end;
  }
  return title;
}

}  // namespace

Dot graph_dot(std::span<const RegionView> graphs, const TensorIds& centre) {
  DotWriter writer;
  writer.add_graph(graphs.front(), centre);
  for (const RegionView& function : graphs.subspan(1)) {
    writer.open_frame("function <b>" + escaped(printable(function.name)) + "</b>");
    writer.add_graph(function, centre);
    writer.close_frame();
  }
  return std::move(writer).finish();
}

Dot steps_dot(std::span<const StepView* const> steps) {
  DotWriter writer;
  for (const StepView* view : steps) {
    writer.open_frame(title_of(*view));
    // Graphviz fills a frame from the right.
    writer.add_picture("after", view->picture_after);
    writer.add_picture("before", view->picture_before);
    writer.close_frame();
  }
  return std::move(writer).finish();
}

}  // namespace shapewright::dump

// The activation functions that have attributes, or that a recurrent op may name.
#pragma once

#include <string_view>

namespace shapewright::eval {

/// A function of an element and up to two attributes.
using Curve = double (*)(double x, double alpha, double beta);

struct Activation {
  std::string_view name;
  Curve curve;
  // The attributes with their defaults. The name of one that the function lacks is empty.
  std::string_view alpha_name = {};
  float alpha = 0;
  std::string_view beta_name = {};
  float beta = 0;

  double operator()(double x) const { return curve(x, alpha, beta); }
};

/// Ignores case. CannotRun if there is none of that name.
Activation find_activation(std::string_view name);

}  // namespace shapewright::eval

// The activation functions that have attributes, or that a recurrent op may name.
#pragma once

#include "engine/ops/context.h"

namespace shapewright::eval {

struct Activation {
  std::string_view name;
  double (*curve)(double x, double alpha, double beta);
  // The attributes with their defaults. The name of one that the function lacks is empty.
  std::string_view alpha_name = {};
  float alpha = 0;
  std::string_view beta_name = {};
  float beta = 0;

  double operator()(double x) const { return curve(x, alpha, beta); }
};

/// Ignores case. CannotRun if there is none of that name.
Activation find_activation(std::string_view name);
/// The function that the node is named for, with the node's attributes in place of the defaults.
Activation activation_of(const OpContext& op);

}  // namespace shapewright::eval
